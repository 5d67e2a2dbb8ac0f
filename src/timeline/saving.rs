//! A walk's module as a file, and its steps as a reproducer.

use anyhow::{Result, ensure};

use super::{Route, Source, Walk};
use crate::engine::protocol::{PrintFlags, request};
use crate::export::{Format, Product};
use crate::input::{Form, reproducer};
use crate::text_engine::module::TEXT;

impl Walk {
    /// The module as it is, in text or in bytecode.
    pub fn save(&mut self, format: Format, flags: PrintFlags) -> Result<Product> {
        // A file with constants or regions left out would not be the module.
        let flags = PrintFlags {
            elide_elements_above: None,
            elide_resources_above: None,
            skip_regions: false,
            ..flags
        };
        let bytes = match format {
            Format::Bytecode => self.ask(request::Bytecode)?.into_vec(),
            _ => self.print(flags)?,
        };
        Ok(Product { bytes, header: None })
    }

    /// For a walk with no module: the input, with the passes up to a state.
    pub fn reproducer(&mut self, route: &Route, state: usize) -> Result<Product> {
        let (start, text) = self.text_for_one_tool(route, state)?;
        let calls = route.plan.calls(start..state);
        Ok(Product {
            bytes: reproducer(&text, &calls, route.source.settings, route.engine(state)),
            header: None,
        })
    }

    /// For a walk with no module: the state at which the engine of `state` took over, and its text.
    /// The input stays as it was written. Printed IR would be shorter, but it loses the order of
    /// uses and unknown properties, and some crashes with them.
    pub fn text_for_one_tool(&mut self, route: &Route, state: usize) -> Result<(usize, Vec<u8>)> {
        let Source { input, case, .. } = &route.source;
        ensure!(
            route.engine(state) != *TEXT,
            "this step is only text: add the pass to run it in an engine, which can then reproduce it"
        );
        ensure!(
            !route.is_not_a_pass(state),
            "{} is not a pass, so no reproducer can end with it",
            route.label(state)
        );
        let start = route.last_handover(state);
        if input.form == Form::Text && start == 0 {
            return Ok((0, input.bytes[case.bytes.clone()].to_vec()));
        }
        ensure!(self.load(&route.source, false).succeeded(), "the input does not parse");
        self.prepare(&route.plan)?;
        ensure!(self.advance(route, 1..=start).is_ok(), "an earlier step failed");
        Ok((start, self.print(PrintFlags { locations: true, ..PrintFlags::default() })?))
    }
}
