//! One pass of a pipeline, as an engine can build it.

use super::Engine;
use super::protocol::PassCall;

/// How the name starts of the step that follows the passes inside an adaptor.
const END: &str = "end-of-";

/// The engine builds the pass from `call` and `part`. Its text might not: a pipeline can hold
/// passes that have no name, and arguments that do not print.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PassStep {
    pub engine: Engine,
    pub call: PassCall,
    pub part: usize,
    /// How many passes `call` has, if it is a named pipeline.
    pub pipeline_length: Option<usize>,
    /// This pass alone, with its whole nesting.
    pub alone: PassCall,
}

impl PassStep {
    /// The step in which an adaptor ends, once the passes inside it are steps of their own.
    pub fn end_of(adaptor: &PassCall) -> PassCall {
        PassCall {
            name: format!("{END}{}", adaptor.name),
            options: String::new(),
            ..adaptor.clone()
        }
    }

    /// Whether a pipeline must name it. The end of an adaptor does nothing outside that adaptor.
    pub fn is_run(call: &PassCall) -> bool {
        !call.name.starts_with(END)
    }

    /// What a dump after it is called.
    pub fn dump_name(&self) -> &str {
        self.alone.name.strip_prefix(END).unwrap_or(&self.alone.name)
    }

    /// How many passes the named pipeline has, if these passes start with all of it.
    pub fn whole_pipeline<'a>(mut passes: impl Iterator<Item = &'a Self>) -> Option<usize> {
        let first = passes.next().filter(|first| first.part == 0)?;
        let length = first.pipeline_length?;
        let is_next =
            |part| passes.next().is_some_and(|pass| pass.call == first.call && pass.part == part);
        (1..length).all(is_next).then_some(length)
    }

    /// The passes as a pipeline would name them. A named pipeline that is still whole keeps its name.
    pub fn calls(mut passes: &[Self]) -> Vec<PassCall> {
        let mut calls = Vec::new();
        while let Some(first) = passes.first() {
            let whole = Self::whole_pipeline(passes.iter());
            calls.push(if whole.is_some() { &first.call } else { &first.alone }.clone());
            passes = &passes[whole.unwrap_or(1)..];
        }
        calls.retain(Self::is_run);
        calls
    }
}
