//! iree-compile's flags, which look just like passes.

use anyhow::{Result, bail};

use crate::engine::protocol::PassCall;

/// The pipeline of the `iree` engine that stands for all of iree-compile's passes.
pub const COMPILE: &str = "iree-compile";

const FLAGS: &str = include_str!("iree_flags.txt");
/// Parts of the names of the flags that name a program, or code for the compiler to run.
const STARTING: [&str; 4] = ["-linker-path", "-use-ptxas", "-executables-with", "-link-bitcode"];
/// The ends of the names of the flags that write files.
const WRITING: [&str; 8] = [
    "-to",
    "-output-file",
    "-output-path",
    "-statistics-file",
    "-source-listing",
    "-export-parameters",
    "-splat-parameters",
    "-dump-dispatch-graph",
];

/// Whether the flag takes a value. `None` if iree-compile has no such flag.
pub fn takes_value(name: &str) -> Option<bool> {
    listed(FLAGS, name)
}

pub fn is_flag(name: &str) -> bool {
    takes_value(name).is_some()
}

pub fn flag_names<'a>() -> impl Iterator<Item = &'a str> {
    FLAGS.lines().filter(|line| line.starts_with("iree-")).map(|line| line.trim_end_matches('='))
}

/// Whether iree-compile has the flag and iree-opt lacks it.
pub fn is_only_for_compile(name: &str) -> bool {
    FLAGS.split_once("\n\n").is_some_and(|(_, own)| listed(own, name).is_some())
}

/// Confinement would stop what these flags do, but only once the run had got that far.
pub fn check_allowed(name: &str) -> Result<()> {
    if STARTING.iter().any(|part| name.contains(part)) {
        bail!("leave out --{name}: the iree engine starts no program and loads no code");
    }
    if name != "compile-to" && WRITING.iter().any(|end| name.ends_with(end)) {
        bail!("leave out --{name}: a pass may write no files here, and `export` saves any step");
    }
    Ok(())
}

/// Whether only IREE can run the call.
pub fn is_meant(call: &PassCall) -> bool {
    call.name == COMPILE || call.tool_options.iter().any(|(name, _)| is_flag(name))
}

fn listed(flags: &str, name: &str) -> Option<bool> {
    flags.lines().filter(|line| !line.is_empty()).find_map(|line| {
        match line.strip_prefix(name)? {
            "" => Some(false),
            "=" => Some(true),
            _ => None,
        }
    })
}
