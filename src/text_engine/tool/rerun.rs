//! Runs passes again on another text, for what the dumps do not tell.

use anyhow::Result;

use super::Tool;
use super::run::Module;
use crate::engine::protocol::PassCall;
use crate::engine::{Launcher, PassStep};
use crate::text_engine::module::{TextModule, tagged};

const WITH_LOCATIONS: &str = "--mlir-print-debuginfo";

impl Tool {
    /// What these passes make of a module, with locations. `None` if they fail.
    pub fn rerun(
        &self,
        launcher: &Launcher,
        module: &Module,
        calls: &[PassCall],
    ) -> Result<Option<Vec<u8>>> {
        let flags = [WITH_LOCATIONS, "--verify-each=false"].map(Into::into);
        let (finished, result) = self.result_of(launcher, module, calls, &flags, calls.len())?;
        Ok(finished.death.is_none().then_some(result))
    }

    /// The texts before and after the script's last pass, if each op of `before` has a location of its own.
    pub fn rerun_tagged(
        &self,
        launcher: &Launcher,
        module: &Module,
        script: &[PassStep],
        before: &TextModule,
    ) -> Result<Option<[Vec<u8>; 2]>> {
        let Some((last, earlier)) = script.split_last().filter(|it| PassStep::is_run(&it.0.alone))
        else {
            return Ok(None);
        };
        let (calls, text) = (std::slice::from_ref(&last.alone), tagged(before));
        if let Some(after) = self.rerun(launcher, &module.with_text(launcher, &text)?, calls)? {
            return Ok(Some([text, after]));
        }
        // Some dialects cannot read their own syntax once it has locations.
        let flags = [WITH_LOCATIONS, "--mlir-print-op-generic"].map(Into::into);
        let Ok(generic) = self.print(launcher, module, earlier, &flags) else { return Ok(None) };
        let start = module.with_text(launcher, &tagged(&TextModule::new(generic)))?;
        let texts = self.rerun(launcher, &start, &[])?.zip(self.rerun(launcher, &start, calls)?);
        Ok(texts.map(Into::into))
    }
}
