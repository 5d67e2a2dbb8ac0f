//! Reads what a program or a library needs, and whether a linker has finished it.

use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;
use object::{ReadCache, elf};

use crate::engine::Needs;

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
    let real = path.canonicalize().ok()?;
    Needs::of(&ReadCache::new(File::open(path).ok()?), real.parent()?)
}

pub fn start_of(path: &Path, length: usize) -> Vec<u8> {
    let mut start = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(length as u64).read_to_end(&mut start));
    start
}
