//! Runs a whole file as the engine's `*-opt` tool does.

use anyhow::{Result, ensure};
use passwalk::engine::protocol::{OptJob, PassCall};
use passwalk::passes;

use super::compiler::Compiler;
use super::ffi::{self, string_ref};
use super::{iree, tensorflow};

/// Sets the options of the whole tool that a call reads.
pub fn set_tool_options(call: &PassCall) -> Result<()> {
    if iree::is_engine() {
        return iree::adopt_flags(call);
    }
    ensure!(!passes::iree::is_meant(call), "only the iree engine takes iree-compile's flags");
    call.tool_options.iter().try_for_each(|(name, value)| tensorflow::set_tool_option(name, value))
}

/// Returns whether the tool would succeed. It is an error if the engine lacks a pass.
pub fn run(compiler: &Compiler, job: &OptJob) -> Result<bool> {
    for call in &job.calls {
        // SAFETY: the name outlives the call.
        let is_known = unsafe { ffi::passwalkHasPass(string_ref(&call.name)) };
        ensure!(is_known, "it has no pass or flag '{}'", call.name);
        set_tool_options(call)?;
    }
    if job.merges_streams {
        rustix::stdio::dup2_stderr(std::io::stdout())?;
    }
    let flags = job.calls.iter().filter(|_| job.pipeline.is_none());
    let flags: Vec<_> = flags.map(|call| [&call.name, &call.options].map(string_ref)).collect();
    let raw = ffi::OptJob {
        name: string_ref(&job.name),
        text: string_ref(&job.text),
        case_marker: string_ref(job.case_marker.as_deref().unwrap_or_default()),
        pipeline: string_ref(job.pipeline.as_deref().unwrap_or_default()),
        flags: flags.as_ptr(),
        flag_count: flags.len(),
        expectations: job.expectations as _,
        allow_unregistered: job.settings.allow_unregistered,
        implicit_module: !job.settings.no_implicit_module,
        verifier: !job.settings.no_verifier,
        threads: !job.settings.no_threads,
        prints_module: job.prints_module,
        print: ffi::PrintFlags::new(job.print, !job.settings.no_verifier),
    };
    // SAFETY: every flag is a registered pass, and the strings outlive the call. The contexts
    // that it makes and frees are its own, so no IR of ours is in them.
    Ok(unsafe { ffi::passwalkRunOpt(compiler.dialects.to_raw(), &raw) })
}
