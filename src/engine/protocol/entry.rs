//! The function that is run, and the names of what it takes and gives.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::numerics::{Element, TensorType};

/// In the place of a signature's name, this asks for all that a model has.
pub const ALL_SIGNATURES: &str = "*";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EntryPoint {
    pub name: String,
    pub inputs: Vec<Parameter>,
    pub results: Vec<Parameter>,
    /// The signature that it is exported under.
    pub signature: Option<String>,
    /// Whether an importer chose the order of its inputs, so that the user cannot know it.
    pub is_order_arbitrary: bool,
    pub other_signatures: Vec<EntryPoint>,
}

/// An input or a result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    /// The model's name for it, or else one made from its position, such as `arg0` or `result1`.
    pub name: String,
    /// Whether the name is the model's. Only then is the position not the user's own choice.
    pub is_named: bool,
    /// `None` unless it is a tensor or a memref.
    pub tensor: Option<TensorType>,
}

impl EntryPoint {
    /// Lowering drops names and keeps the order, so an earlier state still has the right ones.
    /// A model's variables may have been added behind them.
    pub fn with_names_of(mut self, earlier: &Self) -> Self {
        let sides = [(&mut self.inputs, &earlier.inputs), (&mut self.results, &earlier.results)];
        for (parameters, named) in sides.into_iter().filter(|(new, old)| new.len() >= old.len()) {
            // It also leaves bare integers where values were quantized or unsigned.
            let types = parameters.iter_mut().zip(named);
            for (new, old) in
                types.flat_map(|(new, old)| new.tensor.as_mut().zip(old.tensor.as_ref()))
            {
                let stored = Element::of_mlir(&old.element);
                if stored.is_some_and(|stored| stored.mlir().trim_start_matches('u') == new.element)
                {
                    new.element = old.element.clone();
                }
            }
            for (parameter, old) in parameters.iter_mut().zip(named).filter(|pair| pair.1.is_named)
            {
                (parameter.name, parameter.is_named) = (old.name.clone(), true);
            }
        }
        Self { is_order_arbitrary: earlier.is_order_arbitrary, ..self }
    }

    pub fn has_unknown_sizes(&self) -> bool {
        self.inputs.iter().flat_map(|input| &input.tensor).any(|tensor| tensor.sizes().is_none())
    }
}

impl Parameter {
    /// A graph's tensor `x:0` also goes by the name of its node.
    pub fn answers_to(&self, name: &str) -> bool {
        self.name == name || self.name.strip_suffix(":0") == Some(name)
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.name)?;
        self.tensor.iter().try_for_each(|tensor| write!(formatter, ": {tensor}"))
    }
}
