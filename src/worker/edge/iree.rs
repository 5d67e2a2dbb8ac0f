//! IREE's compiler session, which has its back ends and its flags.

use std::ffi::{CString, c_char, c_int};
use std::sync::Mutex;

use anyhow::{Result, bail, ensure};
use passwalk::engine::protocol::PassCall;
use passwalk::passes::iree::is_only_for_compile;
use passwalk::sync::lock;

use super::optional::c_function;

type Options = Vec<(String, String)>;

/// The process's own copies of these lists can only grow. Only iree-opt's pipelines read them.
const DEVICE_LISTS: [&str; 2] = ["iree-hal-target-device", "iree-hal-target-backends"];

/// The flags that the session was started with, if it has started.
static SESSION_FLAGS: Mutex<Option<Options>> = Mutex::new(None);
static PROCESS_DEVICES: Mutex<Options> = Mutex::new(Vec::new());

pub fn is_engine() -> bool {
    // SAFETY: the function is only looked up.
    let find = || anyhow::Ok(unsafe { c_function!(passwalkIreeBeginSession()) });
    find().is_ok()
}

/// Puts the call's flags in force, and no others.
pub fn adopt_flags(call: &PassCall) -> Result<()> {
    let mut current = lock(&SESSION_FLAGS);
    if current.as_ref() != Some(&call.tool_options) {
        *current = None;
        start_session(&call.tool_options)?;
        *current = Some(call.tool_options.clone());
    }
    if !(call.name.starts_with("iree-") && call.name.ends_with("-pipeline")) {
        return Ok(());
    }
    if let Some((name, _)) = call.tool_options.iter().find(|flag| is_only_for_compile(&flag.0)) {
        bail!("only the pipeline iree-compile reads --{name}");
    }
    if !call.name.starts_with("iree-hal-") && call.name != "iree-transformation-pipeline" {
        return Ok(());
    }
    let mut devices = call.tool_options.clone();
    devices.retain(|(name, _)| DEVICE_LISTS.contains(&name.as_str()));
    let mut given = lock(&PROCESS_DEVICES);
    if *given != devices {
        ensure!(
            given.is_empty(),
            "IREE keeps the first devices that this pipeline was given: start passwalk again, or use iree-compile"
        );
        devices.iter().try_for_each(|(name, value)| set_flag(name, value, true).map(drop))?;
        *given = devices;
    }
    Ok(())
}

fn start_session(flags: &Options) -> Result<()> {
    // SAFETY: the signature is the glue's.
    unsafe { c_function!(passwalkIreeBeginSession())() };
    let (mut from, mut to, mut mode) = ("start", "end", "std");
    for (name, value) in flags {
        match name.as_str() {
            "compile-from" => from = value,
            "compile-to" => to = value,
            "compile-mode" => mode = value,
            _ => {
                let is_for_session = set_flag(name, value, false)?;
                let is_for_process =
                    !DEVICE_LISTS.contains(&name.as_str()) && set_flag(name, value, true)?;
                ensure!(is_for_session || is_for_process, "--{name} cannot be '{value}'");
            }
        }
    }
    let modes = ["std", "hal-executable", "precompile"];
    let Some(kind) = modes.iter().position(|known| *known == mode) else {
        bail!("--compile-mode is one of: {}", modes.join(", "))
    };
    let (from, to) = (CString::new(from)?, CString::new(to)?);
    // SAFETY: the signature is the glue's, a session has begun, and the strings outlive the call.
    let is_active = unsafe {
        c_function!(passwalkIreeActivate(*const c_char, *const c_char, c_int) -> bool)(
            from.as_ptr(),
            to.as_ptr(),
            kind as c_int,
        )
    };
    ensure!(is_active, "IREE cannot start with these flags");
    Ok(())
}

/// Returns whether the session, or else the process, has the flag and takes the value.
fn set_flag(name: &str, value: &str, is_for_process: bool) -> Result<bool> {
    let flag = CString::new(format!("--{name}={value}"))?;
    // SAFETY: the signature is the glue's, a session has begun, and the string outlives the call.
    Ok(unsafe {
        c_function!(passwalkIreeSetFlag(*const c_char, bool) -> bool)(flag.as_ptr(), is_for_process)
    })
}
