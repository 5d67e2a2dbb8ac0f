//! Finds the fields of a file that neither the IR nor its extras can carry.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use melior::ir::operation::OperationLike;
use serde::{Deserialize, Serialize};

use super::flatbuffer::Table;
use super::pairing::{OperatorPair, Pairing};
use super::schema::{
    self, buffer, metadata, model, operator, operator_code, quantization, signature, subgraph,
    tensor,
};
use crate::edge::module::Module;
use crate::edge::ops::text_of;
use crate::ir::entry::signature_names;
use crate::ir::functions::top_level;

const MOST_LISTED: usize = 5;
const SPARSE_TO_DENSE_OPTIONS: u8 = 50;

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Losses {
    /// Without these the model may give other results.
    pub of_results: BTreeSet<String>,
    pub others: BTreeSet<String>,
}

impl Losses {
    pub fn refuse(&self, is_for_running: bool) -> Result<()> {
        let others = self.others.iter().filter(|_| !is_for_running);
        let mut lost: Vec<String> = self.of_results.iter().chain(others).cloned().collect();
        if let Some(more @ 1..) = lost.len().checked_sub(MOST_LISTED) {
            lost.splice(MOST_LISTED.., [format!("and {more} more")]);
        }
        ensure!(
            lost.is_empty(),
            "the model cannot be {}, since passwalk would lose these parts of its file: {}",
            if is_for_running { "run" } else { "exported" },
            lost.join("; ")
        );
        Ok(())
    }

    pub fn check_model(&mut self, module: &Module, root: Table) {
        self.check_fields("Model", [root], model::KNOWN);
        self.check_fields("OperatorCode", root.tables(model::OPERATOR_CODES), operator_code::KNOWN);
        self.check_fields("SubGraph", root.tables(model::SUBGRAPHS), subgraph::KNOWN);
        self.check_fields("Buffer", root.tables(model::BUFFERS), buffer::KNOWN);
        self.check_fields("Metadata", root.tables(model::METADATA), metadata::KNOWN);
        self.check_fields("SignatureDef", root.tables(model::SIGNATURES), signature::KNOWN);
        if !root.vector::<i32>(model::METADATA_BUFFER).is_empty() {
            self.others.insert("Model.metadata_buffer".into());
        }
        let kept: Vec<String> = top_level(&module.root).flat_map(signature_names).collect();
        let keys =
            root.tables(model::SIGNATURES).into_iter().map(|table| table.string(signature::KEY));
        let lost = keys.filter(|key| !kept.contains(key));
        self.others.extend(lost.map(|key| format!("the signature '{key}'")));
    }

    pub fn check_subgraph(&mut self, graph: &Pairing) {
        self.check_fields("Tensor", graph.tensors.iter().copied(), tensor::KNOWN);
        for stored in &graph.tensors {
            let Some(parameters) = stored.table(tensor::QUANTIZATION) else { continue };
            self.check_fields("QuantizationParameters", [parameters], quantization::KNOWN);
            let name = stored.string(tensor::NAME);
            let details = parameters.number::<u8>(quantization::DETAILS_TYPE);
            if ![0, schema::BLOCKWISE_DETAILS].contains(&details) {
                self.of_results.insert(format!("QuantizationParameters.details of '{name}'"));
            }
            if parameters.vector::<i64>(quantization::ZERO_POINT).is_empty()
                && !parameters.vector::<f32>(quantization::SCALE).is_empty()
            {
                self.of_results.insert(format!("the scale of '{name}', which has no zero_point"));
            }
        }
        graph.operators.iter().for_each(|pair| self.check_operator(pair));
    }

    fn check_operator(&mut self, &OperatorPair { op, operator: stored }: &OperatorPair) {
        let name = text_of(op.name());
        self.check_fields("Operator", [stored], operator::KNOWN);
        let kind = stored.number::<u8>(operator::OPTIONS_TYPE);
        let options = stored.table(operator::OPTIONS);
        let known = kind.checked_sub(1).and_then(|at| schema::OPTION_COUNTS.get(usize::from(at)));
        let known = known.copied().unwrap_or(0).into();
        self.check_fields(&format!("the builtin_options of {name}"), options, known);

        let mut check = |field: &str, is_lost: bool| {
            self.of_results.extend(is_lost.then(|| format!("Operator.{field} of {name}")));
        };
        check(
            "builtin_options_2",
            stored.number::<u8>(operator::OPTIONS_2_TYPE) > schema::OPTIONS_2_KINDS,
        );
        check("mutating_variable_inputs", stored.bytes(operator::MUTATING_INPUTS).contains(&1));
        check(
            "custom_options",
            name != "tfl.custom" && !stored.bytes(operator::CUSTOM_OPTIONS).is_empty(),
        );
        check(
            "intermediates",
            !stored.vector::<i32>(operator::INTERMEDIATES).is_empty()
                && !op.has_attribute("input_to_input_intermediate"),
        );
        if kind == SPARSE_TO_DENSE_OPTIONS
            && options.is_some_and(|table| table.number::<u8>(0) != 0)
        {
            self.others.insert("SparseToDenseOptions.validate_indices".into());
        }
    }

    fn check_fields<'a>(
        &mut self,
        name: &str,
        tables: impl IntoIterator<Item = Table<'a>>,
        known: usize,
    ) {
        let fields = tables.into_iter().filter_map(|table| table.unknown_field(known));
        let describe =
            |field| format!("field {field} of {name}, which is newer than TensorFlow 2.21");
        self.of_results.extend(fields.map(describe));
    }
}
