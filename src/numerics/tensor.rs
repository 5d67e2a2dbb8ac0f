//! Tensors and their types, as they cross to a worker.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::numbers::{Numbers, is_float};

/// `None` for a size that is not known.
pub type Shape = Vec<Option<u64>>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TensorType {
    /// `None` if even the rank is not known.
    pub shape: Option<Shape>,
    /// The element type, in MLIR's syntax.
    pub element: String,
}

/// Dense and row-major.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tensor {
    pub shape: Vec<u64>,
    pub element: Element,
    #[serde(with = "serde_bytes")]
    pub data: Vec<u8>,
}

/// A row of [`ELEMENTS`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Element(usize);

/// The name in MLIR, the name in NumPy, and the number in TensorFlow.
const ELEMENTS: [(&str, &str, i32); 12] = [
    ("f32", "f4", 1),
    ("f64", "f8", 2),
    ("f16", "f2", 19),
    ("i1", "b1", 10),
    ("i8", "i1", 6),
    ("i16", "i2", 5),
    ("i32", "i4", 3),
    ("i64", "i8", 9),
    ("ui8", "u1", 4),
    ("ui16", "u2", 17),
    ("ui32", "u4", 22),
    ("ui64", "u8", 23),
];

impl Element {
    pub const SINGLE: Self = Self(0);

    /// A quantized type goes by the integers that store it.
    pub fn of_mlir(name: &str) -> Option<Self> {
        let stored =
            name.strip_prefix("!quant.uniform<").and_then(|rest| rest.split([':', '<']).next());
        let name = stored.map_or(name.into(), |stored| stored.replace('u', "ui"));
        ELEMENTS.iter().position(|row| row.0 == name).map(Self)
    }

    /// `code` is NumPy's, such as `f4`, without the byte order.
    pub fn of_numpy(code: &str) -> Option<Self> {
        ELEMENTS.iter().position(|row| row.1 == code).map(Self)
    }

    pub fn mlir(self) -> &'static str {
        ELEMENTS[self.0].0
    }

    pub fn numpy(self) -> &'static str {
        ELEMENTS[self.0].1
    }

    pub fn tensorflow(self) -> i32 {
        ELEMENTS[self.0].2
    }

    pub fn is_float(self) -> bool {
        is_float(self.mlir())
    }

    pub fn bytes(self) -> usize {
        usize::from(self.numpy().as_bytes()[1] - b'0')
    }
}

impl TensorType {
    /// A tensor or a memref without a layout. `None` for any other type.
    pub fn parse(mlir: &str) -> Option<Self> {
        if let Some(tensor) = Self::of_torch(mlir) {
            return Some(tensor);
        }
        let mut rest =
            mlir.strip_prefix("tensor<").or(mlir.strip_prefix("memref<"))?.strip_suffix('>')?;
        if let Some(element) = rest.strip_prefix("*x") {
            return Some(Self { shape: None, element: element.into() });
        }
        let mut shape = Shape::new();
        while rest.starts_with(|c: char| c == '?' || c.is_ascii_digit()) {
            let (size, after) = rest.split_once('x')?;
            shape.push(size.parse().ok());
            rest = after;
        }
        Some(Self { shape: Some(shape), element: rest.into() })
    }

    /// The tensor that a type such as `!torch.vtensor<[?,4],si64>` is lowered to.
    pub fn of_torch(mlir: &str) -> Option<Self> {
        let inside = mlir.strip_prefix("!torch.vtensor<[")?.strip_suffix('>')?;
        let (sizes, element) = inside.split_once("],")?;
        let shape = sizes.split_terminator(',').map(|size| size.trim().parse().ok()).collect();
        let element = element
            .trim()
            .strip_prefix("si")
            .map_or(element.trim().into(), |bits| format!("i{bits}"));
        Some(Self { shape: Some(shape), element })
    }

    /// `None` unless every size is known.
    pub fn sizes(&self) -> Option<Vec<u64>> {
        self.shape.as_ref()?.iter().copied().collect()
    }

    pub fn count(&self) -> Option<u64> {
        self.shape.as_ref()?.iter().try_fold(1u64, |count, &size| count.checked_mul(size?))
    }

    /// Whether the other's shape is this one's, or a more exact one.
    pub fn admits(&self, other: &Self) -> bool {
        self.shape.as_ref().is_none_or(|shape| {
            let fits = |other: &Shape| {
                shape.len() == other.len()
                    && shape.iter().zip(other).all(|(size, other)| size.is_none() || size == other)
            };
            other.shape.as_ref().is_some_and(fits)
        })
    }
}

impl Tensor {
    /// An integer type drops fractions and high bits.
    pub fn of_values(
        shape: Vec<u64>,
        element: Element,
        values: impl IntoIterator<Item = f64>,
    ) -> Self {
        let (mut data, width) = (Vec::new(), element.bytes());
        for value in values {
            let word = match (element.is_float(), width) {
                (true, 2) => half::f16::from_f64(value).to_bits().into(),
                (true, 4) => (value as f32).to_bits().into(),
                (true, _) => value.to_bits(),
                (false, _) => value as i128 as u64,
            };
            data.extend_from_slice(&word.to_le_bytes()[..width]);
        }
        Self { shape, element, data }
    }

    pub fn values(&self) -> impl Iterator<Item = f64> {
        let count = self.data.len() / self.element.bytes();
        let numbers = Numbers::new(&self.data, self.element.mlir(), count as u64);
        numbers.into_iter().flat_map(move |numbers| (0..count).map(move |at| numbers.get(at)))
    }

    /// Quick for the types that a model's layers have.
    pub fn singles(&self) -> Cow<'_, [f32]> {
        match self.element.mlir() {
            "f32" if let Ok(same) = bytemuck::try_cast_slice(&self.data) => Cow::Borrowed(same),
            "i8" => self.data.iter().map(|&byte| f32::from(byte as i8)).collect(),
            _ => self.values().map(|value| value as f32).collect(),
        }
    }

    /// Where each element of a strided array is, in row-major order.
    pub fn offsets(shape: &[u64], strides: &[i64]) -> impl Iterator<Item = i64> {
        (0..shape.iter().product()).map(move |mut index: u64| {
            let mut offset = 0;
            for axis in shape.iter().zip(strides).rev() {
                offset += (index % axis.0) as i64 * axis.1;
                index /= axis.0;
            }
            offset
        })
    }

    pub fn tensor_type(&self) -> TensorType {
        TensorType {
            shape: Some(self.shape.iter().copied().map(Some).collect()),
            element: self.element.mlir().into(),
        }
    }
}

impl fmt::Display for TensorType {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let size = |size: &Option<u64>| size.map_or("?x".into(), |size| format!("{size}x"));
        let sizes: String =
            self.shape.as_ref().map_or("*x".into(), |shape| shape.iter().map(size).collect());
        write!(formatter, "tensor<{sizes}{}>", self.element)
    }
}
