//! Binds a plug-in to what TensorFlow's libraries hold but do not export, such as StableHLO's ops.
//!
//! The wheel's symbol tables still have those. In a copy of the plug-in, each such symbol becomes
//! one of its own with an absolute address, which the loader takes as it is.

use std::ffi::{CStr, OsStr, c_char};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::{null, null_mut};

use anyhow::{Result, ensure};
use libloading::os::unix::{Library, RTLD_NOW};
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSymbol, SymbolKind};
use passwalk::engine::TENSORFLOW;
use rustc_hash::FxHashMap;

/// The start of glibc's `link_map`.
#[repr(C)]
struct LoadedLibrary {
    base: u64,
    path: *const c_char,
}

/// The library's bytes with those symbols bound. `None` if it needs none, or in another engine.
pub fn bound(path: &Path) -> Result<Option<Vec<u8>>> {
    let names = TENSORFLOW.wheels.iter().flat_map(|wheel| wheel.libraries);
    let holders = Vec::from_iter(names.filter_map(|name| loaded(Path::new(name).file_name()?)));
    if holders.is_empty() {
        return Ok(None);
    }
    let bytes = std::fs::read(path)?;
    let file = ElfFile64::<Endianness>::parse(&*bytes)?;
    let Some((table, _)) = file.section_by_name(".dynsym").and_then(|table| table.file_range())
    else {
        return Ok(None);
    };
    let everything = Library::this();
    // SAFETY: the address is not used.
    let is_exported = |name: &str| unsafe { everything.get::<*const ()>(name) }.is_ok();
    let wanted = file.dynamic_symbols().filter(|symbol| symbol.is_undefined() && !symbol.is_weak());
    let wanted = wanted.filter_map(|symbol| Some((symbol.name().ok()?, symbol.index().0)));
    let mut missing: FxHashMap<&[u8], usize> = wanted
        .filter(|(name, _)| !is_exported(name))
        .map(|(name, at)| (name.as_bytes(), at))
        .collect();

    let mut copy = None;
    for (base, holder) in holders {
        if missing.is_empty() {
            break;
        }
        for symbol in ElfFile64::<Endianness>::parse(mapped(holder)?)?.symbols() {
            if symbol.is_definition()
                && matches!(symbol.kind(), SymbolKind::Text | SymbolKind::Data)
                && let Some(index) = missing.remove(symbol.name_bytes()?)
            {
                let entry = table as usize + index * size_of::<libc::Elf64_Sym>();
                make_absolute(
                    &mut copy.get_or_insert_with(|| bytes.clone())[entry..],
                    base + symbol.address(),
                );
            }
        }
    }
    Ok(copy)
}

/// `entry` starts with an `Elf64_Sym`: a name, a binding, a visibility, a section and a value.
fn make_absolute(entry: &mut [u8], address: u64) {
    const LOCAL: u8 = 0;
    const HIDDEN: u8 = 2;
    const ABSOLUTE: u16 = 0xfff1;
    entry[4..6].copy_from_slice(&[LOCAL, HIDDEN]);
    entry[6..8].copy_from_slice(&ABSOLUTE.to_ne_bytes());
    entry[8..16].copy_from_slice(&address.to_ne_bytes());
}

/// The address and the file of a library that the worker has loaded.
fn loaded(name: &OsStr) -> Option<(u64, &'static Path)> {
    // SAFETY: this runs no code of the library's, and the handle is never closed. So glibc's record
    // of it, with its path, lives on.
    unsafe {
        let handle = Library::open(Some(name), RTLD_NOW | libc::RTLD_NOLOAD).ok()?.into_raw();
        let mut record: *const LoadedLibrary = null();
        libc::dlinfo(handle, libc::RTLD_DI_LINKMAP, (&raw mut record).cast());
        let record = record.as_ref()?;
        Some((record.base, Path::new(OsStr::from_bytes(CStr::from_ptr(record.path).to_bytes()))))
    }
}

fn mapped(path: &Path) -> Result<&'static [u8]> {
    let file = File::open(path)?;
    let length = file.metadata()?.len() as usize;
    // SAFETY: the mapping is never removed, and the worker already relies on this file not changing.
    unsafe {
        let start =
            libc::mmap(null_mut(), length, libc::PROT_READ, libc::MAP_PRIVATE, file.as_raw_fd(), 0);
        ensure!(start != libc::MAP_FAILED, "cannot read {}", path.display());
        Ok(std::slice::from_raw_parts(start.cast(), length))
    }
}
