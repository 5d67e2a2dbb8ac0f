//! Keeps passes from changing files outside the scratch folder, starting programs or using the network.
//!
//! Filtering pass options would not do: some passes write a file with no option given.
//! Landlock judges paths, and seccomp refuses the system calls that Landlock does not see.

mod syscalls;

use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::{Child, Command};

use anyhow::{Context, Result, ensure};
use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetStatus, Scope, path_beneath_rules,
};
use rustix::process::{Resource, Rlimit};

const UNCONFINED: &str = "PASSWALK_UNCONFINED";

pub fn confine_worker(scratch: &Path) -> Result<()> {
    forgo_core_files()?;
    if is_lifted() {
        return Ok(());
    }
    restrict_paths(Some(scratch), AccessFs::Execute.into())?;
    syscalls::filter_worker().with_context(|| no_seccomp(Some(scratch)))
}

/// Takes away the scratch folder too, for passes that the user did not choose.
/// It holds even where the rest is lifted.
pub fn seal_worker() -> Result<()> {
    restrict_paths(None, AccessFs::Execute.into())?;
    // Any other worker has had its filter since it started.
    if is_lifted() {
        syscalls::filter_worker().with_context(|| no_seccomp(None))?;
    }
    Ok(())
}

/// A tool may start others, as a script does. With no folder, it is sealed.
pub(super) fn spawn_confined(command: &mut Command, scratch: Option<&Path>) -> Result<Child> {
    // The rules bind a thread and what that starts, so the thread is one that then ends.
    let start = || {
        forgo_core_files()?;
        if scratch.is_none() || !is_lifted() {
            restrict_paths(scratch, BitFlags::EMPTY)?;
            syscalls::filter_programs().with_context(|| no_seccomp(scratch))?;
        }
        command.spawn().with_context(|| format!("cannot start {}", command.get_program().display()))
    };
    std::thread::scope(|scope| crate::sync::joined(scope.spawn(start)))
}

/// Rules that forbid starting programs, for a program to take on once it has started.
/// `None` if the kernel has no Landlock, which [`spawn_confined`] has then reported.
pub(super) fn rules_against_programs() -> Result<Option<OwnedFd>> {
    Ok(Ruleset::default().handle_access(AccessFs::Execute)?.create()?.into())
}

/// The kernel would write a core file into the user's folder.
fn forgo_core_files() -> Result<()> {
    Ok(rustix::process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?)
}

/// Whether the user lets passes write anywhere.
pub fn is_lifted() -> bool {
    std::env::var_os(UNCONFINED).is_some_and(|value| value == "1")
}

fn restrict_paths(scratch: Option<&Path>, denied: BitFlags<AccessFs>) -> Result<()> {
    let writing = AccessFs::from_write(ABI::V3);
    let status = Ruleset::default()
        .handle_access(writing | denied)?
        .handle_access(AccessNet::from_all(ABI::V4))?
        .scope(Scope::from_all(ABI::V6))?
        .create()?
        .add_rules(path_beneath_rules(
            scratch.into_iter().chain([Path::new("/dev/null")]),
            writing,
        ))?
        .restrict_self()?;
    ensure!(
        status.ruleset != RulesetStatus::NotEnforced,
        "this kernel has no Landlock (Linux 5.13 or later), so passes could write anywhere{}",
        way_out(scratch)
    );
    Ok(())
}

fn no_seccomp(scratch: Option<&Path>) -> String {
    format!("cannot install a seccomp filter, so passes could use the network{}", way_out(scratch))
}

/// A sealed process has no scratch folder, and no way out.
fn way_out(scratch: Option<&Path>) -> String {
    scratch.map(|_| format!(". If you trust the input, set {UNCONFINED}=1")).unwrap_or_default()
}
