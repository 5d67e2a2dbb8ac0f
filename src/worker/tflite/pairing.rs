//! Pairs a module's ops and values with the operators and tensors of its file.
//!
//! TensorFlow's importer and exporter both keep the order of the operators.

use melior::ir::operation::OperationLike;
use melior::ir::{Value, ValueLike};
use rustc_hash::FxHashSet;

use super::flatbuffer::Table;
use super::schema::{operator, subgraph};
use crate::edge::editing::{Op, definer};
use crate::edge::module::Module;
use crate::edge::ops::{blocks_of, text_of};
use crate::ir::functions::{ops_of, string, top_level};

pub const STATS: &str = "quantfork.stats";

/// A function and its subgraph.
pub struct Pairing<'a, 'file> {
    pub name: String,
    pub function: Op<'a>,
    pub subgraph: Table<'file>,
    pub tensors: Vec<Table<'file>>,
    pub operators: Vec<OperatorPair<'a, 'file>>,
    /// The results of operators, then the constants.
    pub values: Vec<ValuePair<'a>>,
}

pub struct OperatorPair<'a, 'file> {
    pub op: Op<'a>,
    pub operator: Table<'file>,
}

pub struct ValuePair<'a> {
    pub value: Value<'static, 'a>,
    pub definer: Op<'a>,
    /// The tensor's index in the subgraph.
    pub tensor: usize,
}

pub fn function_named<'a>(module: &'a Module, name: &str) -> Option<Op<'a>> {
    top_level(&module.root).find(|&op| string(op, "sym_name").is_some_and(|symbol| symbol == name))
}

/// Whether an op gives a tensor and is no operator.
pub fn is_constant(name: &str) -> bool {
    const OTHERS: [&str; 6] = [
        "arith.constant",
        "stablehlo.constant",
        "tf.Const",
        "tfl.external_const",
        "tfl.no_value",
        "vhlo.constant_v1",
    ];
    name.starts_with("tfl.pseudo_") || OTHERS.contains(&name)
}

impl<'a, 'file> Pairing<'a, 'file> {
    /// `None` if they do not have as many operators.
    pub fn new(function: Op<'a>, graph: Table<'file>) -> Option<Self> {
        let is_operator = |op: &Op| {
            let name = text_of(op.name());
            !is_constant(&name) && name != STATS
        };
        let mut ops: Vec<Op> = ops_of(blocks_of(function).next()?).filter(is_operator).collect();
        let terminator = ops.pop()?;
        let (tensors, operators) =
            (graph.tables(subgraph::TENSORS), graph.tables(subgraph::OPERATORS));
        if ops.len() != operators.len() {
            return None;
        }

        let (mut results, mut operands) = (Vec::new(), Vec::new());
        let pair = |(op, operator): (Op<'a>, Table<'file>)| {
            results.extend(op.results().map(Value::from).zip(operator.vector(operator::OUTPUTS)));
            let op = without_control_node(op);
            operands.extend(op.operands().zip(operator.vector(operator::INPUTS)));
            OperatorPair { op, operator }
        };
        let operators = ops.into_iter().zip(operators).map(pair).collect();
        operands.extend(terminator.operands().zip(graph.vector::<i32>(subgraph::OUTPUTS)));

        let mut seen = FxHashSet::default();
        let values = results.into_iter().chain(operands).filter_map(|(value, index)| {
            let stats = definer(value).filter(|op| text_of(op.name()) == STATS);
            let value = stats.and_then(|stats| stats.operand(0).ok()).unwrap_or(value);
            let tensor = usize::try_from(index).ok().filter(|&index| index < tensors.len())?;
            let pair = ValuePair { value, definer: definer(value)?, tensor };
            seen.insert(value.to_raw().ptr).then_some(pair)
        });
        let (name, values) = (string(function, "sym_name")?, values.collect());
        Some(Self { name, function, subgraph: graph, tensors, operators, values })
    }

    pub fn tensors_of(&self, table: Table, field: usize) -> Vec<Table<'file>> {
        let indexes = table.vector::<u32>(field).into_iter();
        indexes.filter_map(|index| self.tensors.get(index as usize).copied()).collect()
    }
}

fn without_control_node(op: Op) -> Op {
    let body = blocks_of(op).next().filter(|_| text_of(op.name()) == "tfl.control_node");
    body.and_then(|body| ops_of(body).next()).unwrap_or(op)
}
