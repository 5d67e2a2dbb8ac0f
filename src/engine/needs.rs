//! Reads which libraries a program or a library needs, and where the loader looks for them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use object::read::elf::FileHeader;
use object::{Endianness, ReadRef, elf};

/// What the dynamic loader reads in a file.
#[derive(Default)]
pub struct Needs {
    /// The name by which other files ask for it.
    pub own_name: Option<PathBuf>,
    pub libraries: Vec<PathBuf>,
    /// Searched before `LD_LIBRARY_PATH`, also for the libraries of its libraries.
    pub rpath: Vec<PathBuf>,
    /// Searched after that.
    pub runpath: Vec<PathBuf>,
}

impl Needs {
    /// `None` unless it is a whole 64-bit ELF file. `origin` is the folder that it is in.
    pub fn of<'a>(file: impl ReadRef<'a>, origin: &Path) -> Option<Self> {
        let header = elf::FileHeader64::<Endianness>::parse(file).ok()?;
        let endian = header.endian().ok()?;
        let table = header.sections(endian, file).ok()?.dynamic_table(endian, file).ok()?;
        let strings = |tag| {
            let entries = table.iter().filter(move |entry| entry.tag == tag);
            entries.filter_map(|entry| table.string(entry).ok())
        };
        let origin = origin.as_os_str().as_bytes();
        let path_of = |text: &[u8]| {
            OsStr::from_bytes(&text.replace("${ORIGIN}", origin).replace("$ORIGIN", origin)).into()
        };
        let folders =
            |tag| strings(tag).flat_map(|list| list.split_str(":")).map(path_of).collect();
        Some(Self {
            own_name: strings(elf::DT_SONAME).map(path_of).next(),
            libraries: strings(elf::DT_NEEDED).map(path_of).collect(),
            rpath: folders(elf::DT_RPATH),
            runpath: folders(elf::DT_RUNPATH),
        })
    }
}
