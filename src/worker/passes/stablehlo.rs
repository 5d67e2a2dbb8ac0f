//! Reads the types and attributes of StableHLO ops from their text, as the worker has no C API for them.

use melior::ir::operation::OperationLike;
use melior::ir::{Value, ValueLike};
use passwalk::numerics::TensorType;

use crate::edge::editing::Op;

/// A tensor type with every size known.
pub struct Shaped {
    pub sizes: Vec<i64>,
    pub element: String,
}

impl Shaped {
    pub fn of(value: Value) -> Option<Self> {
        let TensorType { shape, element } = TensorType::parse(&value.r#type().to_string())?;
        let sizes = shape?.into_iter().map(|size| i64::try_from(size?).ok()).collect::<Option<_>>();
        Some(Self { sizes: sizes?, element })
    }

    pub fn count(&self) -> i64 {
        self.sizes.iter().product()
    }
}

pub fn tensor(sizes: &[i64], element: &str) -> String {
    format!("tensor<{}{element}>", String::from_iter(sizes.iter().map(|size| format!("{size}x"))))
}

/// The integers in an attribute's text between two marks. Empty if the first is not there.
pub fn numbers(op: Op, attribute: &str, start: &str, end: &[char]) -> Vec<i64> {
    let text = op.attribute(attribute).map(|value| value.to_string()).unwrap_or_default();
    let list = text.split_once(start).and_then(|(_, rest)| rest.split(end).next());
    let words = list.unwrap_or_default().split(|c: char| c != '-' && !c.is_ascii_digit());
    words.flat_map(str::parse).collect()
}

pub fn array(op: Op, attribute: &str) -> Vec<i64> {
    numbers(op, attribute, ":", &['>'])
}
