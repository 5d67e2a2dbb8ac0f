//! The files besides the input that results depend on, as they were at one time.

mod binary;
mod dependency;

use std::hash::Hash;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

pub use dependency::{Dependency, is_watchable};

use super::checkpoints::Shared;
use crate::sync::lock;

/// A file this small can be written twice within one tick of the clock, so its contents count too.
const MOST_HASHED_BYTES: u64 = 64 << 10;

/// Each dependency is looked at when it is first asked for, and stays so until [`Self::renewed`].
#[derive(Clone, Default)]
pub struct Build {
    known: Shared<FxHashMap<Dependency, Arc<Version>>>,
    /// How often the user has had everything run again.
    pub repeats: u64,
}

/// One version of a dependency's files.
#[derive(Clone)]
pub struct Version {
    /// It never comes back, not even if the files do.
    pub digest: u128,
    /// Some are only places where a file would be found first, if it were there.
    pub paths: Arc<[PathBuf]>,
    stamps: Vec<Option<Stamp>>,
    /// A file that has gone or is half written, for which the next version waits.
    pub awaited: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Stamp {
    inode: u64,
    length: u64,
    /// Unlike the time of modification, no build system can set this.
    changed: (i64, i64),
    contents: Option<u64>,
    is_executable: bool,
    is_whole: bool,
}

impl Build {
    pub fn version(&self, dependency: Dependency) -> Arc<Version> {
        let mut known = lock(&self.known);
        known.entry(dependency).or_insert_with_key(|new| Version::read(new, 0).into()).clone()
    }

    pub fn dependencies(&self) -> Vec<Dependency> {
        lock(&self.known).keys().cloned().collect()
    }

    /// The paths of every dependency that has been asked for.
    pub fn paths(&self) -> Vec<Arc<[PathBuf]>> {
        lock(&self.known).values().map(|version| version.paths.clone()).collect()
    }

    /// The files as they are now. A dependency that is being built keeps its old version.
    /// `being_written` has the real paths of the files that are known to be open for writing.
    pub fn renewed(&self, being_written: &[PathBuf]) -> Renewal {
        let (known, mut changes) = (lock(&self.known).clone(), Vec::new());
        let renew = |(dependency, old): (Dependency, Arc<Version>)| {
            let new = Version::read(&dependency, old.digest);
            let awaited = new.unfinished_since(&old, being_written).cloned();
            // Steps that ran while a file was away may have failed for that reason alone.
            let changed = new.change_since(&old).or(old.awaited.as_ref());
            let version = match changed.filter(|_| awaited.is_none()) {
                Some(path) => {
                    changes.push((dependency.clone(), path.clone()));
                    new
                }
                None => Version { awaited, ..Version::clone(&old) },
            };
            (dependency, Arc::new(version))
        };
        let known = Arc::new(FxHashMap::from_iter(known.into_iter().map(renew)).into());
        Renewal { build: Self { known, repeats: self.repeats }, changes }
    }

    /// A build with which no earlier result counts, and which waits for no file.
    pub fn repeated(&self) -> Self {
        let mut known = lock(&self.known).clone();
        for (dependency, version) in &mut known {
            *version = Version::read(dependency, version.digest).into();
        }
        Self { known: Arc::new(known.into()), repeats: self.repeats + 1 }
    }
}

pub struct Renewal {
    pub build: Build,
    /// Each dependency that has a new version, with one of its files that has changed.
    pub changes: Vec<(Dependency, PathBuf)>,
}

impl Version {
    pub fn has_files(&self) -> bool {
        self.stamps.iter().any(Option::is_some)
    }

    /// Whether its files are still as they were.
    pub fn is_current(&self) -> bool {
        self.files().all(|(path, stamp)| Stamp::of(path) == stamp)
    }

    fn read(dependency: &Dependency, last_digest: u128) -> Self {
        let paths = dependency.paths();
        let stamps = Vec::from_iter(paths.iter().map(|path| Stamp::of(path)));
        let mut hasher = Xxh3Default::new();
        (last_digest, &paths, &stamps).hash(&mut hasher);
        Self { digest: hasher.digest128(), paths: paths.into(), stamps, awaited: None }
    }

    fn files(&self) -> impl Iterator<Item = (&PathBuf, Option<Stamp>)> {
        self.paths.iter().zip(self.stamps.iter().copied())
    }

    fn stamp(&self, path: &Path) -> Option<Stamp> {
        self.files().find(|file| file.0 == path)?.1
    }

    fn change_since<'a>(&'a self, old: &'a Self) -> Option<&'a PathBuf> {
        let differing = |one: &'a Self, other: &Self| {
            Some(one.files().find(|&(path, stamp)| other.stamp(path) != stamp)?.0)
        };
        differing(self, old).or_else(|| differing(old, self))
    }

    fn unfinished_since(&self, old: &Self, being_written: &[PathBuf]) -> Option<&PathBuf> {
        let is_unfinished = |&(path, stamp): &(&PathBuf, Option<Stamp>)| match stamp {
            None => old.stamp(path).is_some(),
            Some(stamp) if old.stamp(path) == Some(stamp) => false,
            Some(stamp) => {
                // A linker makes its output executable last of all.
                let lacks_mode =
                    !stamp.is_executable && old.stamp(path).is_some_and(|old| old.is_executable);
                let is_open = path.canonicalize().is_ok_and(|real| being_written.contains(&real));
                !stamp.is_whole || is_open || (lacks_mode && binary::is_program(path))
            }
        };
        Some(self.files().find(is_unfinished)?.0)
    }
}

impl Stamp {
    /// `None` unless a file is there.
    fn of(path: &Path) -> Option<Self> {
        let file = path.metadata().ok().filter(std::fs::Metadata::is_file)?;
        let contents = (file.len() <= MOST_HASHED_BYTES).then(|| std::fs::read(path).ok());
        Some(Self {
            inode: file.ino(),
            length: file.len(),
            changed: (file.ctime(), file.ctime_nsec()),
            contents: contents.flatten().map(|bytes| xxh3_64(&bytes)),
            is_executable: file.mode() & 0o111 != 0,
            is_whole: binary::is_whole(path),
        })
    }
}
