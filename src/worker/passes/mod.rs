//! Turns a call from a pipeline into the single passes that it stands for.

pub mod added;
mod fourier;
mod index_width;
mod initializers;
mod linalg_ext;
mod quant_casts;
mod quantizer_limits;
pub mod splice;
mod stablehlo;
mod stablehlo_bounds;
mod stablehlo_forms;
pub mod state;
pub mod unset_variables;

use anyhow::{Result, anyhow, bail};
use passwalk::engine::protocol::{ExpandedPass, Expansion, PassCall};

use crate::edge::compiler::{Compiler, Pass};
use crate::edge::opt::set_tool_options;

const MODULE: &str = "builtin.module";

/// The pass objects, each with its whole nesting below the module.
pub fn build(compiler: &Compiler, call: &PassCall) -> Result<Vec<Pass>> {
    set_tool_options(call)?;
    let anchor = call.nesting.last().map_or(MODULE, String::as_str);
    let mut passes =
        compiler.build(anchor, &call.name, &call.options).map_err(|error| anyhow!(error))?;
    let is_single = !compiler.is_pipeline(&call.name);
    for pass in &mut passes {
        match (call.nesting.is_empty(), pass.nesting.first()) {
            // Nested for the user here, it would find no such op and silently do nothing.
            (false, Some(needed)) if is_single && (needed == MODULE || anchor == "func.func") => {
                bail!("it runs on '{needed}', so it cannot be nested under '{anchor}'")
            }
            // A pass over an interface, such as any kind of function.
            (true, None) if !compiler.runs_on_modules(pass) => pass.nesting.push("any".into()),
            _ => {}
        }
        pass.nesting.splice(..0, call.nesting.iter().cloned());
    }
    Ok(passes)
}

pub fn expand(compiler: &Compiler, call: &PassCall) -> Result<Expansion> {
    let describe = |pass: &Pass| {
        let text = pass.text();
        let default_text = default_text(compiler, text.split('{').next().unwrap_or_default());
        ExpandedPass { nesting: pass.nesting.clone(), text, default_text }
    };
    let passes = build(compiler, call)?.iter().map(describe).collect();
    Ok(Expansion { is_pipeline: compiler.is_pipeline(&call.name), passes })
}

/// Empty unless `name` is a registered pass.
pub fn default_text(compiler: &Compiler, name: &str) -> String {
    let passes = (!compiler.is_pipeline(name)).then(|| compiler.build("any", name, "").ok());
    passes.flatten().and_then(|passes| passes.first().map(Pass::text)).unwrap_or_default()
}
