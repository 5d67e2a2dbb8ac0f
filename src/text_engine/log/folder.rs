//! The dumps of a folder, in the order that their names give.
//!
//! A folder may hold several runs, each with a count of its own.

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
use super::quantizer::{self, Pairing};
use crate::files;

/// MLIR's tree has a folder for each level of nesting.
const DEEPEST: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Writer {
    Tflite,
    Bridge,
    DataDumper,
    Quantizer,
    Jax,
    Tree,
    IreePhases,
}

/// How each writer names its files. `order` is numbers, and `hex` one in hexadecimal. The count
/// starts again for each `run`, and the steps are listed under their `group`.
const NAMES: [(Writer, &str); 7] = [
    (Writer::Tflite, r"^(?<hex>[0-9a-f]{8})\.(?:.*\.)?(?<pass>[^.]+)_(?<when>before|after)$"),
    (Writer::Bridge, r"^(?<order>\d+)_(?<group>mlir_bridge)_(?<pass>.+)_(?<when>before|after)$"),
    (
        Writer::DataDumper,
        r"^(?<run>.*)\.(?<order>\d{4,})\.(?<group>.*)\.(?<when>before|after)_(?<pass>.+)$",
    ),
    (
        Writer::Quantizer,
        r"^(?<group>(?<run>.*?))_(?<order>\d{4,})_(?<pass>.+)_(?<when>before|after)$",
    ),
    (Writer::Jax, r"^jax_ir(?<order>\d+)_(?<group>.*)_(?<pass>[^_]+)$"),
    (Writer::Tree, r"^(?<order>\d+(?:_\d+)*)_(?<pass>.*)$"),
    (Writer::IreePhases, r"^(?<group>(?<run>.*))\.(?<order>\d+)\.(?<pass>[^.]+)$"),
];

/// The files that share a count.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Run {
    /// `None` in MLIR's tree, whose folders share their counts.
    pub folder: Option<PathBuf>,
    pub writer: Writer,
    pub name: String,
}

#[derive(Clone)]
pub struct Entry {
    pub path: PathBuf,
    pub run: Run,
    pub group: String,
    pub order: Vec<i64>,
    pub pass: String,
    /// `None` if the name does not say.
    pub when: Option<When>,
    pub pairing: Pairing,
    /// Whether only the times of the files put its run after the one before.
    pub is_placed_by_time: bool,
    /// The place of the next dump from after that pass.
    pub end: usize,
}

pub fn has_dumps(folder: &Path) -> bool {
    find(folder).is_ok_and(|entries| !entries.is_empty())
}

/// The folder's dump files, in the order that they were written.
pub fn dump_files(folder: &Path) -> Result<Vec<PathBuf>> {
    Ok(list(folder)?.iter().flat_map(Entry::files).collect())
}

pub fn list(folder: &Path) -> Result<Vec<Entry>> {
    let mut entries = quantizer::paired(find(folder)?);
    let ranks = place_runs(&mut entries);
    let key =
        |entry: &Entry| (ranks[&entry.run], entry.order.clone(), entry.when != Some(When::Before));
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
    // The quantizer's last pass may have left no dump because it never ended.
    if let Some(last) = entries.last_mut().filter(|last| last.pairing == Pairing::With(None)) {
        last.pairing = Pairing::None;
    }
    if entries.iter().all(|entry| entry.group == entries[0].group) {
        entries.iter_mut().for_each(|entry| entry.group.clear());
    }
    Ok(entries)
}

/// Files whose names give no order are not dumps.
fn find(folder: &Path) -> Result<Vec<Entry>> {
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
    Ok(entries)
}

/// The place of each run. The quantizer's stages have a known order, which survives copying.
/// Other runs in one folder go by the time of their first file.
fn place_runs(entries: &mut [Entry]) -> FxHashMap<Run, usize> {
    let family = |run: &Run| match quantizer::stage(run) {
        Some(_) => Run { name: String::new(), ..run.clone() },
        None => run.clone(),
    };
    let mut starts = FxHashMap::default();
    for entry in entries.iter().filter(|entry| entry.run.writer != Writer::Tree) {
        let time = entry.path.metadata().and_then(|file| file.modified()).ok();
        let start = starts.entry(family(&entry.run)).or_insert(time);
        *start = time.min(*start);
    }
    let mut runs: Vec<Run> = entries.iter().map(|entry| entry.run.clone()).collect();
    runs.sort_unstable();
    runs.dedup();
    runs.sort_by_cached_key(|run| {
        let start = starts.get(&family(run)).copied();
        (run.folder.clone(), start, family(run), quantizer::stage(run))
    });
    let ranks: FxHashMap<Run, usize> = runs.iter().cloned().zip(0..).collect();
    for entry in entries {
        let before = ranks[&entry.run].checked_sub(1).map(|rank| &runs[rank]);
        entry.is_placed_by_time = before.is_some_and(|before| {
            before.folder == entry.run.folder && family(before) != family(&entry.run)
        });
    }
    ranks
}

impl Entry {
    fn named(path: PathBuf) -> Option<Self> {
        static SHAPES: LazyLock<Vec<(Writer, Regex)>> = LazyLock::new(|| {
            NAMES.iter().filter_map(|&(by, shape)| Some((by, Regex::new(shape).ok()?))).collect()
        });
        let stem = path.file_stem()?.to_str()?;
        let (writer, parts) =
            SHAPES.iter().find_map(|(writer, shape)| Some((*writer, shape.captures(stem)?)))?;
        let order = match parts.name("hex") {
            Some(hex) => vec![i64::from_str_radix(hex.as_str(), 16).ok()?],
            // A module that has had no dump yet counts as -1, without its sign.
            None => parts["order"]
                .split('_')
                .map(|number| Some(i64::from(number.parse::<u32>().ok()? as i32)))
                .collect::<Option<_>>()?,
        };
        let part = |name| parts.name(name).map_or("", |part| part.as_str()).to_owned();
        let when = parts
            .name("when")
            .map(|when| if when.as_str() == "before" { When::Before } else { When::After });
        let folder = path.parent().filter(|_| writer != Writer::Tree).map(Path::to_owned);
        Some(Self {
            run: Run { folder, writer, name: part("run") },
            group: part("group"),
            order,
            pass: part("pass"),
            when,
            pairing: Pairing::None,
            is_placed_by_time: false,
            end: 0,
            path,
        })
    }

    pub fn files(&self) -> Vec<PathBuf> {
        match &self.pairing {
            Pairing::With(Some(after)) => vec![self.path.clone(), after.clone()],
            _ => vec![self.path.clone()],
        }
    }

    /// Whether it is of another program than the entry before it, or may be.
    pub fn starts_anew(&self, before: &Self) -> bool {
        match (before.run.writer, self.run.writer) {
            (Writer::Quantizer, Writer::Quantizer) => before.run.folder != self.run.folder,
            // JAX counts through all its modules, and one function may give several of one name.
            (Writer::Jax, Writer::Jax) => before.group != self.group || before.pass == self.pass,
            _ => before.run != self.run,
        }
    }

    /// Its dumps, and whether they have headers. A header says more than a name.
    pub fn read(&self) -> Result<(Vec<Dump>, bool)> {
        let bytes = files::read(&self.path)?;
        let written = bytes.lines().next().and_then(Header::parse);
        let has_header = written.is_some();
        if has_header && self.run.writer == Writer::Quantizer {
            return Ok((quantizer::dumps(self, &bytes)?, true));
        }
        let header = written.unwrap_or_else(|| Header {
            when: self.when.unwrap_or(When::After),
            pass: Pass::parse(&self.pass),
            scope: None,
            prefix: Prefix::default(),
        });
        let dump = Dump::new(header, &bytes, Place::File(self.path.clone()));
        Ok((quantizer::with_end(self, dump)?, has_header))
    }
}
