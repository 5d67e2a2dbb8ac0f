//! Describes the module as a graph.

use melior::ir::attribute::ArrayAttribute;
use melior::ir::operation::OperationLike;
use melior::ir::{Attribute, AttributeLike, Type, TypeLike, Value, ValueLike};
use passwalk::engine::protocol::{Bytes, Elements, Flow, Node, Text, Wire};
use passwalk::numerics::TensorType;
use rustc_hash::FxHashMap;

use crate::edge::constant::Constant;
use crate::edge::editing::Op;
use crate::edge::module::Module;
use crate::edge::ops::{address_of, arguments_of, blocks_of, text_of};
use crate::ir::locations::Origins;
use crate::ir::{describe, entry, locations};
use crate::session::Session;

/// The ops and the values, in the order of a flow's nodes and wires.
pub fn numbered(module: &Module) -> (Vec<Op<'_>>, Vec<Value<'static, '_>>) {
    let mut ops = Vec::new();
    module.for_each_op(|op| ops.push(op));
    let values = ops.iter().flat_map(|&op| values_of(op)).collect();
    (ops, values)
}

fn values_of(op: Op<'_>) -> impl Iterator<Item = Value<'static, '_>> {
    let results = (0..op.result_count()).filter_map(move |at| Some(op.result(at).ok()?.into()));
    results.chain(blocks_of(op).flat_map(arguments_of))
}

pub fn describe(session: &mut Session) -> Flow {
    let (ops, values) = numbered(&session.module);
    let nodes: FxHashMap<_, _> = ops.iter().map(|&op| address_of(op)).zip(0..).collect();
    let wires: FxHashMap<_, _> = values.iter().map(|value| value.to_raw().ptr).zip(0..).collect();
    let (mut writer, mut origins) = (Writer::default(), Origins::default());
    for (owner, (&op, record)) in ops.iter().zip(&session.census.ops).enumerate() {
        let first = writer.flow.wires.len();
        for value in values_of(op) {
            let type_index = writer.type_index(value.r#type());
            writer.flow.wires.push(Wire { owner, type_index });
        }
        let held = ["value", "layerStats"].into_iter().find_map(|name| op.attribute(name).ok());
        let elements = held.and_then(Constant::new).map(|constant| {
            let is_few = constant.length() as u64 <= Elements::FEW;
            Elements {
                digest: constant.has_bytes().then(|| session.constants.remember(constant)),
                type_index: writer.type_index(constant.attribute().r#type()),
                data: Bytes::from(if is_few { constant.bytes().into_owned() } else { Vec::new() }),
            }
        });
        let plain = op
            .attributes()
            .filter(|(_, attribute)| !attribute.is_elements() && !attribute.is_type());
        let attributes = plain
            .map(|(name, attribute)| {
                (writer.flow.texts.add(&text_of(name)), writer.attribute(attribute))
            })
            .collect();
        let Flow { texts, wires: all, .. } = &mut writer.flow;
        let node = Node {
            id: record.id,
            name: texts.add(&text_of(op.name())),
            origin: origins.of(op.name(), op.location(), texts),
            location_names: locations::names(op.location())
                .iter()
                .map(|name| texts.add(name))
                .collect(),
            parent: op.parent_operation().map(|parent| nodes[&address_of(parent)]),
            operands: op
                .operands()
                .filter_map(|value| wires.get(&value.to_raw().ptr))
                .copied()
                .collect(),
            results: first..first + op.result_count(),
            arguments: first + op.result_count()..all.len(),
            attributes,
            elements,
        };
        writer.flow.nodes.push(node);
    }
    writer.flow.tell_layers_apart();
    let entry = entry::entry_point(&session.module).ok().map(|entry| nodes[&address_of(entry)]);
    Flow { entry: entry.zip(entry::describe_entry(&session.module).ok()), ..writer.flow }
}

/// Prints each type and each attribute once: one with a scale for each channel is slow to print.
#[derive(Default)]
struct Writer {
    flow: Flow,
    types: FxHashMap<usize, usize>,
    attributes: FxHashMap<usize, Text>,
}

impl Writer {
    fn type_index(&mut self, value_type: Type) -> usize {
        *self.types.entry(value_type.to_raw().ptr.addr()).or_insert_with(|| {
            let text = value_type.to_string();
            let scalar = |element| TensorType { shape: Some(Vec::new()), element };
            self.flow.types.push(TensorType::parse(&text).unwrap_or_else(|| scalar(text)));
            self.flow.types.len() - 1
        })
    }

    fn attribute(&mut self, attribute: Attribute<'static>) -> Text {
        *self.attributes.entry(attribute.to_raw().ptr.addr()).or_insert_with(|| {
            let is_array = ArrayAttribute::try_from(attribute).is_ok();
            self.flow.texts.add(&if is_array {
                attribute.to_string()
            } else {
                describe::attribute(attribute)
            })
        })
    }
}
