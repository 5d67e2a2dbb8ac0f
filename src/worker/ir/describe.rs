//! Short texts for an op's types and attributes.

use melior::ir::operation::OperationLike;
use melior::ir::{Attribute, AttributeLike, Value, ValueLike};
use passwalk::text::shortened;

use crate::edge::constant::Constant;
use crate::edge::editing::Op;
use crate::edge::ops::text_of;

const MOST_ELEMENTS: i64 = 8;
/// Per-axis quantized types and serialized attributes run to megabytes.
const LONGEST: usize = 120;

pub fn short(text: impl ToString) -> String {
    shortened(&text.to_string(), LONGEST).into_owned()
}

pub fn attribute(attribute: Attribute<'static>) -> String {
    match Constant::new(attribute).is_some_and(|constant| constant.length() > MOST_ELEMENTS) {
        true => short(format!("dense<…> : {}", attribute.r#type())),
        false => short(attribute),
    }
}

pub fn attributes(op: Op) -> Vec<(String, String)> {
    op.attributes().map(|(name, value)| (text_of(name), attribute(value))).collect()
}

pub struct OpTypes {
    pub operands: Vec<String>,
    pub results: Vec<String>,
}

pub fn types(op: Op) -> OpTypes {
    let text = |value: Value| short(value.r#type());
    OpTypes {
        operands: op.operands().map(text).collect(),
        results: op.results().map(Value::from).map(text).collect(),
    }
}
