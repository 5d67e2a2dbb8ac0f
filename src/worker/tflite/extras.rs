//! What a file says that has no place in the IR. It travels as one attribute of the module.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result, ensure};
use serde::{Deserialize, Serialize};

use super::constants;
use super::flatbuffer::{Data, Patch, Table};
use super::losses::Losses;
use super::pairing::Pairing;
use super::schema::{
    self, blockwise, model, operator, operator_code, quantization, subgraph, tensor,
};
use crate::edge::editing::mutable;
use crate::edge::module::Module;

const ATTRIBUTE: &str = "passwalk.tflite_extras";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Extras {
    pub losses: Losses,
    pub has_outside_buffers: bool,
    pub has_debug_metadata: bool,
    /// The versions above 1, by builtin code or custom name.
    pub versions: BTreeMap<String, i32>,
    /// Each subgraph's extras, keyed by the name of its function.
    pub subgraphs: BTreeMap<String, SubgraphExtras>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SubgraphExtras {
    pub name: String,
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    /// Each tensor's extras, keyed by its name.
    pub tensors: BTreeMap<String, TensorExtras>,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TensorExtras {
    /// The shape that it has until it is resized, if an unknown size is not 1.
    initial_shape: Option<Vec<i32>>,
    range: Option<RecordedRange>,
    is_variable: bool,
    pub scales_name: Option<String>,
    /// Those of the operator whose first output it is.
    pub intermediate_names: Vec<String>,
}

/// The range beside a tensor's scale. All are the bits of floats, since JSON has no infinity.
#[derive(PartialEq, Serialize, Deserialize)]
struct RecordedRange {
    min: Vec<u32>,
    max: Vec<u32>,
    scale: Vec<u32>,
}

impl Extras {
    pub fn of(module: &Module) -> Result<Self> {
        let Some(bytes) = constants::bytes_in(module.top(), ATTRIBUTE) else {
            return Ok(Self::default());
        };
        serde_json::from_slice(&bytes)
            .with_context(|| format!("the attribute {ATTRIBUTE} is damaged"))
    }

    pub fn attach(&self, module: &Module) -> Result<()> {
        let attribute = constants::of_bytes(module.context, &serde_json::to_vec(self)?);
        mutable(module.top()).set_attribute(ATTRIBUTE, attribute);
        Ok(())
    }

    pub fn read_versions(&mut self, root: Table) {
        for code in root.tables(model::OPERATOR_CODES).into_iter().filter(|&code| version(code) > 1)
        {
            let highest = self.versions.entry(code_name(code)).or_default();
            *highest = version(code).max(*highest);
        }
    }

    /// The exporter works out a version from what it knows, which leaves out custom ops and extras.
    pub fn restore_versions(&self, root: Table, patch: &mut Patch) {
        for (slot, code) in
            root.references(model::OPERATOR_CODES).zip(root.tables(model::OPERATOR_CODES))
        {
            let Some(&wanted) =
                self.versions.get(&code_name(code)).filter(|&&wanted| wanted > version(code))
            else {
                continue;
            };
            let mut fields = vec![
                (
                    operator_code::OLD_BUILTIN,
                    Data::scalar(code.number::<i8>(operator_code::OLD_BUILTIN)),
                ),
                (operator_code::VERSION, Data::scalar(wanted)),
                (operator_code::BUILTIN, Data::scalar(schema::builtin_code(code))),
            ];
            let custom = Some(code.bytes(operator_code::CUSTOM)).filter(|name| !name.is_empty());
            fields.extend(custom.map(|name| (operator_code::CUSTOM, Data::String(name.into()))));
            patch.set_at(slot, Data::Table(fields));
        }
    }
}

fn version(code: Table) -> i32 {
    code.scalar(operator_code::VERSION).unwrap_or(1)
}

fn code_name(code: Table) -> String {
    format!("{}:{}", schema::builtin_code(code), code.string(operator_code::CUSTOM))
}

impl SubgraphExtras {
    pub fn read(graph: &Pairing) -> Self {
        let names = |table: Table, field| -> Vec<String> {
            graph
                .tensors_of(table, field)
                .iter()
                .map(|stored| stored.string(tensor::NAME))
                .collect()
        };
        let read =
            |&stored: &Table| (stored.string(tensor::NAME), TensorExtras::read(stored, graph));
        let mut tensors: BTreeMap<_, _> = graph.tensors.iter().map(read).collect();
        for pair in &graph.operators {
            let output = names(pair.operator, operator::OUTPUTS).into_iter().next();
            if let Some(extras) = output.and_then(|name| tensors.get_mut(&name)) {
                extras.intermediate_names = names(pair.operator, operator::INTERMEDIATES);
            }
        }
        tensors.retain(|name, extras| !name.is_empty() && *extras != TensorExtras::default());
        Self {
            name: graph.subgraph.string(subgraph::NAME),
            inputs: names(graph.subgraph, subgraph::INPUTS),
            outputs: names(graph.subgraph, subgraph::OUTPUTS),
            tensors,
        }
    }
}

impl TensorExtras {
    fn read(stored: Table, graph: &Pairing) -> Self {
        let [shape, signature] =
            [tensor::SHAPE, tensor::SHAPE_SIGNATURE].map(|field| stored.vector::<i32>(field));
        let is_resized =
            shape.iter().zip(&signature).any(|(&size, &declared)| declared < 0 && size != 1);
        let parameters = stored.table(tensor::QUANTIZATION);
        let range = parameters.map(|parameters| RecordedRange {
            min: parameters.vector(quantization::MIN),
            max: parameters.vector(quantization::MAX),
            scale: parameters.vector(quantization::SCALE),
        });
        let scales = blockwise_details(stored).and_then(|details| {
            graph.tensors.get(details.number::<u32>(blockwise::SCALES) as usize)
        });
        Self {
            initial_shape: is_resized.then_some(shape),
            range: range.filter(|range| !range.min.is_empty() && !range.scale.is_empty()),
            is_variable: stored.number::<u8>(tensor::IS_VARIABLE) != 0,
            scales_name: scales.map(|scales| scales.string(tensor::NAME)),
            intermediate_names: Vec::new(),
        }
    }

    /// Leaves out what no longer fits the tensor, which passes may have changed.
    pub fn restore(&self, name: &str, written: Table, patch: &mut Patch) -> Result<()> {
        ensure!(
            !self.is_variable || written.number::<u8>(tensor::IS_VARIABLE) != 0,
            "a pass has made a constant of the variable tensor '{name}', so Tensor.is_variable would be lost"
        );
        let signature = written.vector::<i32>(tensor::SHAPE_SIGNATURE);
        let fits = |shape: &&Vec<i32>| {
            shape.len() == signature.len()
                && shape
                    .iter()
                    .zip(&signature)
                    .all(|(&size, &declared)| declared < 0 || size == declared)
        };
        if let Some(shape) = self.initial_shape.as_ref().filter(fits) {
            patch.set(written, tensor::SHAPE, Data::vector(shape))?;
        }
        if let (Some(range), Some(parameters)) = (&self.range, written.table(tensor::QUANTIZATION))
            && parameters.vector::<u32>(quantization::SCALE) == range.scale
        {
            let fields = vec![
                (quantization::MIN, Data::vector(&range.min)),
                (quantization::MAX, Data::vector(&range.max)),
                (quantization::SCALE, Data::vector(&range.scale)),
                (
                    quantization::ZERO_POINT,
                    Data::vector(&parameters.vector::<i64>(quantization::ZERO_POINT)),
                ),
                (
                    quantization::DIMENSION,
                    Data::scalar(parameters.number::<i32>(quantization::DIMENSION)),
                ),
            ];
            patch.set(written, tensor::QUANTIZATION, Data::Table(fields))?;
        }
        Ok(())
    }
}

pub fn blockwise_details(stored: Table) -> Option<Table> {
    let parameters = stored.table(tensor::QUANTIZATION)?;
    let is_blockwise =
        parameters.number::<u8>(quantization::DETAILS_TYPE) == schema::BLOCKWISE_DETAILS;
    parameters.table(quantization::DETAILS).filter(|_| is_blockwise)
}
