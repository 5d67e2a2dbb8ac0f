//! Reads what a program or a library needs, and whether a linker has finished it.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use object::read::elf::FileHeader;
use object::{Endianness, ReadCache, elf};

/// What the dynamic loader reads in a file.
#[derive(Default)]
pub struct Needs {
    pub libraries: Vec<PathBuf>,
    /// Searched before `LD_LIBRARY_PATH`, also for the libraries of its libraries.
    pub rpath: Vec<PathBuf>,
    /// Searched after that.
    pub runpath: Vec<PathBuf>,
}

/// A linker writes a file's header last, and a copy gets its table of sections last.
pub fn is_whole(path: &Path) -> bool {
    let start = start_of(path, elf::ELFMAG.len());
    let is_blank = start.iter().all(|&byte| byte == 0);
    match start == elf::ELFMAG {
        true => needs(path).is_some(),
        // Data may start with zeros.
        false => !start.is_empty() && !(is_blank && (is_program(path) || is_library(path))),
    }
}

/// Whether its name is that of something that is started, and not of a library or of data.
pub fn is_program(path: &Path) -> bool {
    path.extension().is_none_or(|ending| ending == "sh" || ending == "py")
}

fn is_library(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_bytes().split_str(".").any(|part| part == b"so"))
}

/// `None` unless it is a whole ELF file.
pub fn needs(path: &Path) -> Option<Needs> {
    let file = &ReadCache::new(File::open(path).ok()?);
    let header = elf::FileHeader64::<Endianness>::parse(file).ok()?;
    let endian = header.endian().ok()?;
    let table = header.sections(endian, file).ok()?.dynamic_table(endian, file).ok()?;
    let strings = |tag| {
        let entries = table.iter().filter(move |entry| entry.tag == tag);
        entries.filter_map(|entry| table.string(entry).ok())
    };
    let real = path.canonicalize().ok()?;
    let origin = real.parent()?.as_os_str().as_bytes();
    let path_of = |text: &[u8]| {
        OsStr::from_bytes(&text.replace("${ORIGIN}", origin).replace("$ORIGIN", origin)).into()
    };
    let folders = |tag| strings(tag).flat_map(|list| list.split_str(":")).map(path_of).collect();
    Some(Needs {
        libraries: strings(elf::DT_NEEDED).map(path_of).collect(),
        rpath: folders(elf::DT_RPATH),
        runpath: folders(elf::DT_RUNPATH),
    })
}

pub fn start_of(path: &Path, length: usize) -> Vec<u8> {
    let mut start = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(length as u64).read_to_end(&mut start));
    start
}
