//! The options of operators that TensorFlow's ops have no attribute for.

use anyhow::Result;
use melior::Context;
use melior::ir::attribute::IntegerAttribute;
use melior::ir::operation::OperationLike;
use melior::ir::r#type::IntegerType;

use super::flatbuffer::{Data, Patch};
use super::pairing::OperatorPair;
use super::schema::operator;
use crate::edge::editing::mutable;

/// The last field of a table of options, which is one byte.
struct LastOption {
    /// The table's number in the union `BuiltinOptions`.
    kind: u8,
    attribute: &'static str,
    default: u8,
    /// How many bytes each field before it has.
    sizes: &'static [usize],
}

const BIAS_TYPE: &str = "passwalk.quantized_bias_type";
const POWER_OF_TWO: &str = "passwalk.pot_scale_int16";

/// Those of Conv2D, FullyConnected, TransposeConv, Add and Sub.
const CARRIED: [LastOption; 5] = [
    LastOption { kind: 1, attribute: BIAS_TYPE, default: 0, sizes: &[1, 4, 4, 1, 4, 4] },
    LastOption { kind: 8, attribute: BIAS_TYPE, default: 0, sizes: &[1, 1, 1, 1] },
    LastOption { kind: 49, attribute: BIAS_TYPE, default: 0, sizes: &[1, 4, 4, 1] },
    LastOption { kind: 11, attribute: POWER_OF_TWO, default: 1, sizes: &[1] },
    LastOption { kind: 28, attribute: POWER_OF_TWO, default: 1, sizes: &[1] },
];

fn last_option(pair: &OperatorPair) -> Option<&'static LastOption> {
    CARRIED.iter().find(|option| option.kind == pair.operator.number::<u8>(operator::OPTIONS_TYPE))
}

pub fn import(context: &'static Context, pair: &OperatorPair) -> Option<()> {
    let option = last_option(pair)?;
    let value: u8 = pair.operator.table(operator::OPTIONS)?.scalar(option.sizes.len())?;
    let attribute = IntegerAttribute::new(IntegerType::new(context, 32).into(), value.into());
    (value != option.default)
        .then(|| mutable(pair.op).set_attribute(option.attribute, attribute.into()))
}

pub fn restore(pair: &OperatorPair, patch: &mut Patch) -> Result<()> {
    let Some(option) = last_option(pair) else { return Ok(()) };
    let value = pair.op.attribute(option.attribute).and_then(IntegerAttribute::try_from);
    let (Ok(value), Some(written)) = (value, pair.operator.table(operator::OPTIONS)) else {
        return Ok(());
    };
    let copy = |(field, &size): (usize, &usize)| {
        Some((field, Data::Scalar(written.file[written.slot(field)?..][..size].to_vec())))
    };
    let mut fields: Vec<_> = option.sizes.iter().enumerate().filter_map(copy).collect();
    fields.push((option.sizes.len(), Data::scalar(value.value() as u8)));
    patch.set(pair.operator, operator::OPTIONS, Data::Table(fields))
}
