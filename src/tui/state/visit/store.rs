//! The files in the user's state folder that remember each visit.
//!
//! Each input has a file for each pipeline that it was opened with, and each set of edits has one
//! too. Workbenches that run at once therefore need no lock, and none writes over another's edits.

use std::cmp::Reverse;
use std::fs::{self, DirBuilder};
use std::io::{ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::Place;
use super::edits::Edits;
use crate::project::PassChoice;

/// Another format gets another folder, so that two releases never misread each other's files.
const FOLDER: &str = "passwalk/visits-v1";
const VISIT: &str = ".visit.json";
const EDITS: &str = ".edits.json";
/// Older visits are forgotten. Edits stay until the user has answered for them.
const MOST_VISITS: usize = 200;

#[derive(Clone)]
pub struct Store {
    folder: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub struct PastVisit {
    /// It is an `OsString` because JSON's text cannot hold every path.
    pub path: std::ffi::OsString,
    pub choice: PassChoice,
    /// There is none if the input never loaded, or the user left before the first step was chosen.
    pub place: Option<Place>,
}

/// What one of the store's files holds.
pub struct Stored<Content> {
    pub file: PathBuf,
    pub age: Duration,
    pub content: Content,
}

/// Stands for an input together with the passes that it was opened with.
#[derive(Clone, Copy)]
pub struct VisitId(u64);

impl VisitId {
    /// The data and the kernels have no say, since they leave the list of steps as it is.
    pub fn new(path: &Path, choice: &PassChoice) -> Self {
        let PassChoice { samples, kernels, float, .. } = PassChoice::default();
        let passes = PassChoice { samples, kernels, float, ..choice.clone() };
        let passes = serde_json::to_vec(&passes).unwrap_or_default();
        Self(xxh3_64(&[path.as_os_str().as_bytes(), &passes].join(&0)))
    }
}

impl Store {
    pub fn of_user() -> Option<Self> {
        Some(Self::below(&etcetera::choose_base_strategy().ok()?.state_dir()?))
    }

    pub fn below(state_folder: &Path) -> Self {
        Self { folder: state_folder.join(FOLDER) }
    }

    /// The latest visits whose inputs are still there, the newest first.
    pub fn recent(&self, most: usize) -> Vec<Stored<PastVisit>> {
        let visits = self.files("", VISIT).filter_map(|(file, age)| {
            Some(Stored { content: read::<PastVisit>(&file).ok()??, file, age })
        });
        visits.filter(|visit| Path::new(&visit.content.path).exists()).take(most).collect()
    }

    pub(super) fn visit(&self, id: VisitId) -> Result<Option<PastVisit>> {
        read(&self.visit_file(id))
    }

    pub(super) fn write_visit(&self, id: VisitId, visit: &PastVisit) -> Result<()> {
        self.write(&self.visit_file(id), visit)?;
        self.files("", VISIT).skip(MOST_VISITS).try_for_each(|(file, _)| remove(&file))
    }

    /// The newest come first.
    pub(super) fn edits(&self, VisitId(id): VisitId) -> Vec<Result<Stored<Edits>>> {
        let stored = |(file, age): (PathBuf, Duration)| {
            read(&file).map(|edits| Some(Stored { content: edits?, file, age })).transpose()
        };
        self.files(&format!("{id:016x}"), EDITS).filter_map(stored).collect()
    }

    /// Returns the file, which is named for the edited pipeline.
    pub(super) fn write_edits(&self, VisitId(id): VisitId, edits: &Edits) -> Result<PathBuf> {
        let digest = xxh3_64(format!("{} {}", edits.log_steps, edits.recipe).as_bytes());
        let file = self.folder.join(format!("{id:016x}-{digest:016x}{EDITS}"));
        self.write(&file, edits).map(|()| file)
    }

    fn visit_file(&self, VisitId(id): VisitId) -> PathBuf {
        self.folder.join(format!("{id:016x}{VISIT}"))
    }

    /// Each file whose name starts and ends so, with its age. The newest come first.
    fn files(&self, start: &str, end: &str) -> impl Iterator<Item = (PathBuf, Duration)> + use<> {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let mut files: Vec<(PathBuf, SystemTime)> = entries
            .filter(|entry| {
                entry
                    .file_name()
                    .to_str()
                    .is_some_and(|name| name.starts_with(start) && name.ends_with(end))
            })
            .filter_map(|entry| Some((entry.path(), entry.metadata().ok()?.modified().ok()?)))
            .collect();
        files.sort_by_key(|file| Reverse(file.1));
        files.into_iter().map(|(file, time)| (file, time.elapsed().unwrap_or_default()))
    }

    /// Only the user can read the file, and it takes its name only when it is whole.
    fn write(&self, file: &Path, content: &impl Serialize) -> Result<()> {
        let write = || -> Result<()> {
            DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
            let mut staged = tempfile::NamedTempFile::new_in(&self.folder)?;
            staged.write_all(&serde_json::to_vec(content)?)?;
            Ok(staged.persist(file).map(drop).map_err(|failure| failure.error)?)
        };
        write().with_context(|| format!("cannot write in {}", self.folder.display()))
    }
}

/// Another workbench may have removed it first.
pub(super) fn remove(file: &Path) -> Result<()> {
    match fs::remove_file(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.with_context(|| format!("cannot remove {}", file.display())),
    }
}

fn read<Content: DeserializeOwned>(file: &Path) -> Result<Option<Content>> {
    let content = match fs::read(file) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        bytes => bytes.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)),
    };
    content.map(Some).with_context(|| format!("cannot read {}", file.display()))
}

impl<Content> Stored<Content> {
    /// A phrase such as "3 hours ago".
    pub fn when(&self) -> String {
        let units = [(86_400, "day"), (3600, "hour"), (60, "minute")];
        let counts = units.map(|(seconds, unit)| ((self.age.as_secs() / seconds) as usize, unit));
        match counts.into_iter().find(|&(count, _)| count > 0) {
            Some((count, unit)) => format!("{} ago", crate::text::plural(count, unit)),
            None => "just now".into(),
        }
    }
}
