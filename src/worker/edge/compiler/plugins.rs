//! Loads a plug-in as mlir-opt does. TensorFlow's libraries lack MLIR's own loader.
//!
//! A plug-in is the user's code, so nothing here can make it sound. The worker is confined, and
//! passwalk has checked which MLIR the file was built for.

use std::ffi::{CStr, CString, OsStr, OsString, c_char, c_int, c_void};
use std::path::Path;
use std::ptr::null_mut;

use anyhow::{Result, anyhow, ensure};
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};

use super::{Compiler, unexported};
use crate::edge::optional::c_function;

/// `MLIR_PLUGIN_API_VERSION`
const API_VERSION: u32 = 1;

/// `PassPluginLibraryInfo` and `DialectPluginLibraryInfo`, which differ only in their callbacks.
#[repr(C)]
struct Info<Callback> {
    api_version: u32,
    name: *const c_char,
    version: *const c_char,
    register: Option<Callback>,
}

/// Calls whichever of the two entry points it has. It may also register passes as it loads.
pub fn load(compiler: &Compiler, needed: &[OsString], plugin: &OsStr) -> Result<()> {
    for path in needed {
        let name = Path::new(path).file_name();
        // SAFETY: this only asks whether the worker has such a library already, and runs no code.
        if unsafe { Library::open(name, RTLD_NOW | libc::RTLD_NOLOAD) }.is_err() {
            open(path, libc::RTLD_LAZY)?;
        }
    }
    // A symbol that the engine lacks is then an error now, and not a crash in the middle of a pass.
    let library = open(plugin, RTLD_NOW)?;
    // SAFETY: the types are those of MLIR's headers, the C API's registry is a pointer to MLIR's,
    // and the library is never unloaded.
    unsafe {
        let dialects = "mlirGetDialectPluginInfo";
        if let Some(register) = callback::<unsafe extern "C" fn(*mut c_void)>(library, dialects)? {
            register(compiler.dialects.to_raw().ptr);
        }
        let passes = "mlirGetPassPluginInfo";
        if let Some(register) = callback::<unsafe extern "C" fn()>(library, passes)? {
            register();
        }
    }
    Ok(())
}

/// Its symbols are global, as MLIR's type IDs must be the same in all libraries.
fn open(path: &OsStr, binding: c_int) -> Result<&'static Library> {
    let folder = tempfile::tempdir()?;
    let copy = folder.path().join(Path::new(path).file_name().unwrap_or_default());
    let path = match unexported::bound(path.as_ref())? {
        Some(bytes) => std::fs::write(&copy, bytes).map(|()| copy.as_os_str())?,
        None => path,
    };
    // SAFETY: see the top of this file.
    let opened = unsafe { Library::open(Some(path), binding | RTLD_GLOBAL) };
    opened.map(|library| &*Box::leak(library.into())).map_err(|error| {
        let reason = anyhow!(error).root_cause().to_string();
        match reason.split_once("undefined symbol: ") {
            Some((_, symbol)) => anyhow!(
                "it uses {}, which neither it nor the engine defines",
                demangled(symbol).unwrap_or_else(|_| symbol.into())
            ),
            None => anyhow!(reason),
        }
    })
}

/// # Safety
/// `entry` must return an [`Info`] with such a callback, if the library has it.
unsafe fn callback<Callback>(library: &Library, entry: &str) -> Result<Option<Callback>> {
    // SAFETY: the caller answers for the type.
    let info = unsafe {
        let Ok(get) = library.get::<unsafe extern "C" fn() -> Info<Callback>>(entry) else {
            return Ok(None);
        };
        get()
    };
    ensure!(
        info.api_version == API_VERSION,
        "it is for version {} of MLIR's plug-in interface, and the engine has version {API_VERSION}",
        info.api_version
    );
    ensure!(info.register.is_some(), "its {entry} gives no function to call");
    Ok(info.register)
}

fn demangled(symbol: &str) -> Result<String> {
    let symbol = CString::new(symbol)?;
    // SAFETY: that is the C++ ABI's signature. It returns a new string or null, and these few
    // bytes are never freed.
    unsafe {
        let demangle = c_function!(
            __cxa_demangle(*const c_char, *mut c_char, *mut usize, *mut c_int) -> *const c_char
        );
        let name = demangle(symbol.as_ptr(), null_mut(), null_mut(), null_mut());
        ensure!(!name.is_null(), "it is not a name of C++");
        Ok(CStr::from_ptr(name).to_string_lossy().into_owned())
    }
}
