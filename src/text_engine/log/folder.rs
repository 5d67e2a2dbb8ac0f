//! The dumps of a folder, in the order that their names give.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use bstr::ByteSlice;
use regex::Regex;
use rustc_hash::FxHashMap;

use super::dump::{Dump, Place};
use super::header::{Header, Pass, When};
use super::prefix::Prefix;
use crate::files;

/// MLIR's tree has a folder for each level of nesting.
const DEEPEST: usize = 8;

/// How each writer names its files. `order` is numbers, and `hex` one in hexadecimal.
const NAMES: [&str; 7] = [
    r"^(?<hex>[0-9a-f]{8})\.(?:.*\.)?(?<pass>[^.]+)_(?<when>before|after)$",
    r"^(?<order>\d+)_mlir_bridge_(?<pass>.+)_(?<when>before|after)$",
    r"^.*\.(?<order>\d{4,})\..*\.(?<when>before|after)_(?<pass>.+)$",
    r"^.*?_(?<order>\d{4,})_(?<pass>.+)_(?<when>before|after)$",
    r"^jax_ir(?<order>\d+)_.*_(?<pass>[^_]+)$",
    r"^(?<tree>(?<order>\d+(?:_\d+)*))_(?<pass>.*)$",
    r"^.*\.(?<order>\d+)\.(?<pass>[^.]+)$",
];

pub struct Entry {
    pub path: PathBuf,
    /// Except in MLIR's tree, each folder is a run with a count of its own.
    run: Option<PathBuf>,
    order: Vec<i64>,
    pass: String,
    /// The place of the next dump from after that pass.
    end: usize,
    /// `None` if the name does not say.
    pub when: Option<When>,
}

pub fn has_dumps(folder: &Path) -> bool {
    list(folder).is_ok_and(|entries| !entries.is_empty())
}

/// The folder's dump files, in the order that they were written.
pub fn dump_files(folder: &Path) -> Result<Vec<PathBuf>> {
    Ok(list(folder)?.into_iter().map(|entry| entry.path).collect())
}

/// Files whose names give no order are not dumps.
pub fn list(folder: &Path) -> Result<Vec<Entry>> {
    let (mut entries, mut folders) = (Vec::new(), vec![(folder.to_owned(), 0)]);
    while let Some((folder, depth)) = folders.pop() {
        for found in std::fs::read_dir(&folder)
            .with_context(|| format!("cannot read {}", folder.display()))?
            .flatten()
        {
            let path = found.path();
            if found.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.extend((depth < DEEPEST).then_some((path, depth + 1)));
            } else if path.extension().is_some_and(|extension| extension == "mlir")
                && path.is_file()
            {
                entries.extend(Entry::named(path));
            }
        }
    }
    let key =
        |entry: &Entry| (entry.run.clone(), entry.order.clone(), entry.when != Some(When::Before));
    entries.sort_by_cached_key(|entry| (key(entry), entry.path.clone()));
    // TFLite counts a pass when it ends, so passes that begin inside each other share a number.
    let mut ends = FxHashMap::default();
    for (at, entry) in entries.iter_mut().enumerate().rev() {
        if entry.when == Some(When::After) {
            ends.insert(entry.pass.clone(), at);
        }
        entry.end = ends.get(&entry.pass).copied().unwrap_or(usize::MAX);
    }
    entries.sort_by_cached_key(|entry| (key(entry), Reverse(entry.end)));
    Ok(entries)
}

impl Entry {
    fn named(path: PathBuf) -> Option<Self> {
        static SHAPES: LazyLock<Vec<Regex>> =
            LazyLock::new(|| NAMES.iter().flat_map(|shape| Regex::new(shape)).collect());
        let stem = path.file_stem()?.to_str()?;
        let parts = SHAPES.iter().find_map(|shape| shape.captures(stem))?;
        let order = match parts.name("hex") {
            Some(hex) => vec![i64::from_str_radix(hex.as_str(), 16).ok()?],
            // A module that has had no dump yet counts as -1, without its sign.
            None => parts["order"]
                .split('_')
                .map(|number| Some(i64::from(number.parse::<u32>().ok()? as i32)))
                .collect::<Option<_>>()?,
        };
        let when = parts
            .name("when")
            .map(|when| if when.as_str() == "before" { When::Before } else { When::After });
        let run = path.parent().filter(|_| parts.name("tree").is_none()).map(Path::to_owned);
        Some(Self { run, order, pass: parts["pass"].into(), end: 0, when, path })
    }

    /// A header says more than a name. Returns whether it has one.
    pub fn read(&self) -> Result<(Dump, bool)> {
        let bytes = files::read(&self.path)?;
        let written = bytes.lines().next().and_then(Header::parse);
        let has_header = written.is_some();
        let header = written.unwrap_or_else(|| Header {
            when: self.when.unwrap_or(When::After),
            pass: Pass::parse(&self.pass),
            scope: None,
            prefix: Prefix::default(),
        });
        Ok((Dump::new(header, &bytes, Place::File(self.path.clone())), has_header))
    }
}
