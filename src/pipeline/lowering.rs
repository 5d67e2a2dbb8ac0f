//! The steps that an export adds.

use anyhow::Result;

use super::{Plan, Recipe, Stage, Step};
use crate::engine::protocol::{Inventory, Target};
use crate::engine::{Engines, MLIR};
use crate::export::{self, ExportStep, Format};
use crate::passes::Flags;

/// The stage of the `cpu` recipe in which `index` gets its width.
const LLVM_STAGE: &str = "to the LLVM dialect";
const SET_WIDTH: &str = "passwalk-set-index-width-";
const RESIZE: &str = "passwalk-resize-index-casts";

impl Plan {
    /// The steps that a module still needs before it can be exported.
    pub fn lowering(engines: &Engines, format: Format, module: &Inventory) -> Result<Self> {
        module.ensure_values()?;
        let has = |prefix: &str| module.ops.keys().any(|op| op.starts_with(prefix));
        let is_ready = match format {
            Format::Graphdef => {
                has("tf_executor.") && !has("tf_saved_model.") && !module.is_saved_model
            }
            // Nothing here lowers TFLite's ops, and the export says so best.
            _ if has("tfl.") => true,
            _ => module.ops.keys().all(|op| op.starts_with("llvm.") || op == "builtin.module"),
        };
        match format.recipe().filter(|_| !is_ready) {
            Some(name) => {
                Self::continuing(engines, format.engine(), &Recipe::built_in(name)?, module)
            }
            None => Ok(Self::default()),
        }
    }

    /// The same for an export's own target. A module that is partly lowered has its index width.
    pub fn lowering_for(
        engines: &Engines,
        export: &ExportStep,
        module: &Inventory,
    ) -> Result<Self> {
        let plan = Self::lowering(engines, export.lowered_as(), module)?;
        let has_width = module.ops.keys().any(|op| op.starts_with("llvm."));
        if has_width { Ok(plan) } else { plan.for_target(engines, &export.target) }
    }

    /// Makes the `cpu` recipe's steps lower `index` to the width of the target's pointers.
    /// Passes that the user has listed are left as they are.
    pub fn for_target(mut self, engines: &Engines, target: &Target) -> Result<Self> {
        let is_in_stage = |step: &Step| step.stage.as_deref() == Some(LLVM_STAGE);
        // These may be left from an export for another target.
        self.steps.retain(|step| {
            !(is_in_stage(step) && (step.name().starts_with(SET_WIDTH) || step.name() == RESIZE))
        });
        let converts = |step: &Step| {
            is_in_stage(step)
                && step.is_enabled
                && step.action.engine() == &MLIR
                && step.name() == "convert-to-llvm"
        };
        let Some(conversion) =
            self.steps.iter().position(converts).filter(|_| target.triple.is_some())
        else {
            return Ok(self);
        };
        let bits = export::check_target(engines, target)?;
        if bits == 64 {
            return Ok(self);
        }
        let steps = |pipeline: &str| {
            let mut flags = Flags::default();
            flags.add_pipeline(pipeline)?;
            let stages = Recipe::of_flags(&flags).stages.into_iter();
            let named = stages.map(|stage| Stage { name: Some(LLVM_STAGE.into()), ..stage });
            anyhow::Ok(Self::of_stages(engines, &MLIR, &Vec::from_iter(named))?.steps)
        };
        // Only its dynamic form reads the data layout.
        let options =
            self.steps[conversion].options().unwrap_or_default().replace("dynamic=true", "");
        let options = format!("{options} dynamic=true");
        let dynamic = steps(&format!("convert-to-llvm{{{}}},{RESIZE}", options.trim()))?;
        self.steps.splice(conversion..=conversion, dynamic);
        let start = self.steps.iter().position(is_in_stage).unwrap_or(conversion);
        self.steps.splice(start..start, steps(&format!("{SET_WIDTH}{bits}"))?);
        Ok(self)
    }
}
