//! Works out how C can call each public function, by MLIR's `_mlir_ciface_` convention.

use rustc_hash::FxHashSet;

use super::c_types::{CType, Signature, is_signed, scalar};
use crate::engine::protocol::{EntryPoint, Extension, Function};
use crate::numerics::Element;

const PREFIX: &str = "_mlir_ciface_";

pub struct Interface<'a> {
    pub entries: Vec<Entry<'a>>,
    /// Public functions with a type that C does not have.
    pub uncallable: Vec<&'a Function>,
    /// Functions that the module calls and does not define.
    pub imports: Vec<&'a Function>,
    /// In order, the functions that the object must keep to itself.
    pub hidden: Vec<String>,
}

pub struct Entry<'a> {
    pub function: &'a Function,
    pub symbol: String,
    pub signature: Signature,
}

impl<'a> Interface<'a> {
    pub fn of(functions: &'a [Function]) -> Self {
        let mut interface =
            Self { entries: vec![], uncallable: vec![], imports: vec![], hidden: vec![] };
        let mut taken: FxHashSet<String> =
            functions.iter().map(|function| function.name.clone()).collect();
        for function in functions {
            let name = function.name.as_str();
            if !function.has_body {
                interface.imports.push(function);
                continue;
            }
            // A model's `main` would clash with that of the program that it is linked into.
            let is_models_main = name == "main" && !is_c_main(function);
            if !name.starts_with(PREFIX) && (!function.is_public || is_models_main) {
                interface.hidden.push(name.into());
            }
            if !function.is_public || name.starts_with(PREFIX) {
                continue;
            }
            // Its memrefs were flattened before we saw them, so its wrapper's types are unknown.
            let is_opaque =
                function.source_types.is_none() && taken.contains(&format!("{PREFIX}{name}"));
            let Some(signature) = Signature::of(function).filter(|_| !is_opaque) else {
                interface.uncallable.push(function);
                continue;
            };
            let mut symbol =
                format!("{PREFIX}{}", name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
            // Ours replaces the wrapper that a pipeline made, which does not separate the results.
            let replaces = function.has_wrapper && symbol[PREFIX.len()..] == *name;
            while !replaces && !taken.insert(symbol.clone()) {
                symbol.push('_');
            }
            interface.entries.push(Entry { function, symbol, signature });
        }
        interface.hidden.sort();
        interface
    }

    /// The entry that a model's function became. Lowering may have renamed it to `main`.
    pub fn position_of(&self, model: &EntryPoint) -> Option<usize> {
        let find = |name: &str| self.entries.iter().position(|entry| entry.function.name == name);
        find(&model.name).or_else(|| find("main")).filter(|&at| {
            let Signature { inputs, results, .. } = &self.entries[at].signature;
            // A model's state comes after its own inputs and results.
            inputs.len() >= model.inputs.len() && results.len() >= model.results.len()
        })
    }

    /// Lowering makes integers signless, and C would then read a model's 200 as -56.
    pub fn restore_signs(&mut self, model: &EntryPoint) {
        let Some(at) = self.position_of(model) else { return };
        let Signature { inputs, results, .. } = &mut self.entries[at].signature;
        let inputs = inputs.iter_mut().zip(&model.inputs);
        for (c_type, parameter) in inputs.chain(results.iter_mut().zip(&model.results)) {
            let stored = parameter.tensor.as_ref().and_then(|ty| Element::of_mlir(&ty.element));
            if let CType::MemRef { element, .. } = c_type
                && let Some(written) = stored.and_then(|stored| scalar(stored.mlir()))
                && written.strip_prefix('u') == Some(element)
            {
                *element = written;
            }
        }
    }

    /// C may rely on the whole register of a small integer that it is handed, by a return or a call.
    pub fn extensions(&self) -> Vec<Extension> {
        let signs = |types: &[CType]| -> Vec<Option<bool>> {
            let sign = |c_type: &CType| match c_type {
                CType::Scalar(name) => vec![is_signed(name)],
                _ => vec![None; c_type.width()],
            };
            types.iter().flat_map(sign).collect()
        };
        let returning = self.entries.iter().filter(|entry| !entry.signature.returns_by_pointer());
        let returns = returning.flat_map(|entry| {
            [&entry.function.name, &entry.symbol].map(|name| Extension {
                function: name.clone(),
                inputs: Vec::new(),
                results: signs(&entry.signature.results),
            })
        });
        let calls = self.imports.iter().filter_map(|function| {
            let inputs = signs(&Signature::of(function)?.inputs);
            Some(Extension { function: function.name.clone(), inputs, results: Vec::new() })
        });
        returns.chain(calls).collect()
    }
}

fn is_c_main(function: &Function) -> bool {
    let takes_argv =
        function.llvm_inputs.is_empty() || function.llvm_inputs == ["i32", "!llvm.ptr"];
    takes_argv && function.llvm_result.as_ref().is_none_or(|result| result == "i32")
}
