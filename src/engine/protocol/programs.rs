//! Exported programs, and what is measured as they run.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::Bytes;
use crate::numerics::scheme::Scheme;
use crate::numerics::{Element, Tensor, TensorType};

/// A tensor for each input of the entry function.
pub type Sample = Vec<Tensor>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Program {
    pub runtime: Runtime,
    /// Only LiteRT has a choice.
    pub kernels: Kernels,
    /// Whether it writes to variables, so that each call depends on those before it.
    pub is_stateful: bool,
    /// What the runtime's export made.
    pub code: Bytes,
    pub inputs: Vec<Port>,
    pub results: Vec<Port>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Runtime {
    Xla,
    /// With no signature, the first subgraph is called by position.
    Tflite(Option<SignatureCall>),
    /// Machine code, which is called by this symbol.
    Native(String),
}

/// A signature of a TFLite model, and its names in the order of the program's ports.
#[derive(Clone, Serialize, Deserialize)]
pub struct SignatureCall {
    pub key: String,
    pub inputs: Vec<String>,
    pub results: Vec<String>,
}

/// Whose code LiteRT runs a layer with.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum,
)]
pub enum Kernels {
    /// XNNPACK wherever it has the op, as LiteRT does by default
    #[default]
    Xnnpack,
    /// Only LiteRT's own kernels
    #[value(alias = "builtin")]
    BuiltIn,
}

/// What LiteRT does with a TFLite model, besides running it.
#[derive(Serialize, Deserialize)]
pub enum LitertJob {
    /// Reads it and finds each op's kernel.
    Load(Bytes, Kernels),
    /// Has the kernels of that model prepare, with these for the first size and the others where they are unknown.
    Allocate {
        batch: u64,
        size: u64,
    },
    OpenCalibrator(Bytes),
    Observe(Sample),
    /// The model with the ranges that the calibrator has seen.
    Calibrated,
    /// A model with ranges, with activations of 16 bits and weights of 8.
    Quantize16x8 {
        model: Bytes,
        is_per_channel: bool,
    },
}

impl Kernels {
    pub fn other(self) -> Self {
        if self == Self::Xnnpack { Self::BuiltIn } else { Self::Xnnpack }
    }
}

impl std::fmt::Display for Kernels {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(if *self == Self::Xnnpack { "XNNPACK" } else { "the built-in kernels" })
    }
}

impl Program {
    pub fn is_tflite(&self) -> bool {
        matches!(self.runtime, Runtime::Tflite(_))
    }

    /// The same program on LiteRT's other kernels.
    pub fn with_other_kernels(&self) -> Option<Self> {
        self.is_tflite().then(|| Self { kernels: self.kernels.other(), ..self.clone() })
    }
}

/// An input or a result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Port {
    pub element: Element,
    pub rank: usize,
    pub scheme: Option<Scheme>,
}

/// The lowest and the highest finite value seen, and how many others there were.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Extent {
    pub range: [f32; 2],
    pub not_finite: u64,
}

impl Port {
    /// `None` for a type that a .npy file cannot hold.
    pub fn of(tensor: &TensorType) -> Option<Self> {
        Some(Self {
            element: Element::of_mlir(&tensor.element)?,
            rank: tensor.shape.as_ref().map_or(0, Vec::len),
            scheme: Scheme::parse(&tensor.element),
        })
    }

    /// Real values, as this port stores them.
    pub fn encode<'a>(&self, real: &'a Tensor) -> Cow<'a, Tensor> {
        if real.element == self.element {
            return Cow::Borrowed(real);
        }
        let mut values: Vec<f64> = real.values().collect();
        if let Some(scheme) = &self.scheme {
            for (run, slot) in scheme.grain.runs(&real.shape) {
                values[run].iter_mut().for_each(|value| *value = scheme.store(*value, slot).0);
            }
        }
        Cow::Owned(Tensor::of_values(real.shape.clone(), self.element, values))
    }

    /// What this port stores, as real values.
    pub fn decode(&self, stored: Tensor) -> Tensor {
        let Some(scheme) = self.scheme.as_ref().filter(|_| stored.element == self.element) else {
            return stored;
        };
        let mut values = stored.singles().into_owned();
        for (run, slot) in scheme.grain.runs(&stored.shape) {
            let (scale, zero_point) = scheme.slot(slot);
            let (scale, zero_point) = (scale as f32, zero_point as f32);
            values[run].iter_mut().for_each(|value| *value = (*value - zero_point) * scale);
        }
        let data = values.into_iter().map(f32::to_le_bytes).collect::<Vec<_>>().into_flattened();
        Tensor { shape: stored.shape, element: Element::SINGLE, data }
    }
}

impl Extent {
    pub const EMPTY: Self = Self { range: [f32::INFINITY, f32::NEG_INFINITY], not_finite: 0 };

    pub fn add(&mut self, other: Self) {
        self.range = [self.range[0].min(other.range[0]), self.range[1].max(other.range[1])];
        self.not_finite += other.not_finite;
    }
}
