//! Keeps passes from writing outside the scratch folder, starting programs or using the network.
//!
//! Filtering pass options would not do: some passes write a file with no option given.

use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::{Child, Command};

use anyhow::{Context, Result, ensure};
use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetStatus, path_beneath_rules,
};
use rustix::process::{Resource, Rlimit};

const UNCONFINED: &str = "PASSWALK_UNCONFINED";

pub fn confine_worker(scratch: &Path) -> Result<()> {
    forgo_core_files()?;
    restrict(Some(scratch), AccessFs::Execute.into())
}

/// For passes that the user did not choose. It holds even where the rest is lifted.
pub fn seal_worker() -> Result<()> {
    restrict(None, AccessFs::Execute.into())
}

/// A tool may start others, as a script does. With no folder, it is sealed.
pub(super) fn spawn_confined(command: &mut Command, scratch: Option<&Path>) -> Result<Child> {
    // Landlock binds a thread and what that starts, so the thread is one that then ends.
    let start = || {
        forgo_core_files()?;
        restrict(scratch, BitFlags::EMPTY)?;
        command.spawn().with_context(|| format!("cannot start {}", command.get_program().display()))
    };
    std::thread::scope(|scope| crate::sync::joined(scope.spawn(start)))
}

/// Rules that forbid starting programs, for a program to take on once it has started.
/// `None` if the kernel has no Landlock, which [`spawn_confined`] has then reported.
pub(super) fn rules_against_programs() -> Result<Option<OwnedFd>> {
    Ok(Ruleset::default().handle_access(AccessFs::Execute)?.create()?.into())
}

/// The kernel would write one into the user's folder.
fn forgo_core_files() -> Result<()> {
    Ok(rustix::process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?)
}

fn restrict(scratch: Option<&Path>, denied: BitFlags<AccessFs>) -> Result<()> {
    if scratch.is_some() && std::env::var_os(UNCONFINED).is_some_and(|value| value == "1") {
        return Ok(());
    }
    let writing = AccessFs::from_write(ABI::V3);
    let status = Ruleset::default()
        .handle_access(writing | denied)?
        .handle_access(AccessNet::from_all(ABI::V4))?
        .create()?
        .add_rules(path_beneath_rules(
            scratch.into_iter().chain([Path::new("/dev/null")]),
            writing,
        ))?
        .restrict_self()?;
    let way_out = if scratch.is_some() {
        format!(". If you trust the input, set {UNCONFINED}=1")
    } else {
        String::new()
    };
    ensure!(
        status.ruleset != RulesetStatus::NotEnforced,
        "this kernel has no Landlock (Linux 5.13 or later), so passes could write anywhere{way_out}"
    );
    Ok(())
}
