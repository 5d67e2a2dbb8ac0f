//! Finds the arrays in the files and folders that the user names.

use std::fmt;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use zip::ZipArchive;

use super::npy::Array;

/// A .npy file, or one array of a .npz file.
#[derive(Clone, Hash)]
pub struct Place {
    pub path: PathBuf,
    pub member: Option<String>,
}

/// The files of one argument in the order of their names, each with its arrays.
pub fn list(path: &Path) -> Result<Vec<Vec<Place>>> {
    let unreadable = |path: &Path| format!("cannot read {}", path.display());
    let mut paths = vec![path.to_owned()];
    if path.is_dir() {
        let entries = std::fs::read_dir(path).with_context(|| unreadable(path))?;
        paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
        // Archives from a Mac have a hidden twin of each file.
        let is_hidden =
            |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes()[0] == b'.');
        paths.retain(|path| (ends_in(path, "npy") || ends_in(path, "npz")) && !is_hidden(path));
        paths.sort();
        ensure!(!paths.is_empty(), "{} has no .npy or .npz file", path.display());
    }
    let arrays = |path: PathBuf| {
        let file = File::open(&path).with_context(|| unreadable(&path))?;
        if !ends_in(&path, "npz") {
            return Ok(vec![Place { path, member: None }]);
        }
        let archive = ZipArchive::new(BufReader::new(file))
            .with_context(|| format!("{} is not a .npz file that can be used", path.display()))?;
        let place = |name: &str| Place { path: path.clone(), member: Some(name.into()) };
        let places: Vec<Place> = archive.file_names().flatten().map(|name| place(&name)).collect();
        ensure!(!places.is_empty(), "{} holds no array", path.display());
        Ok(places)
    };
    paths.into_iter().map(arrays).collect()
}

fn ends_in(path: &Path, ending: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending))
}

/// Has all of them open at once.
pub fn with_open<T>(places: &[Place], work: impl FnOnce(Vec<Array>) -> Result<T>) -> Result<T> {
    let file = |place: &Place| anyhow::Ok(BufReader::new(File::open(&place.path)?));
    let archive = |place: &Place| {
        let archive = place.member.as_ref().map(|_| Ok(ZipArchive::new(file(place)?)?));
        archive.transpose().map_err(|error| place.blame(error))
    };
    let mut archives: Vec<_> = places.iter().map(archive).collect::<Result<_>>()?;
    let mut arrays = Vec::new();
    for (place, archive) in places.iter().zip(&mut archives) {
        let array = match archive.as_mut().zip(place.member.as_ref()) {
            Some((archive, name)) => {
                archive.by_name(name).map_err(Into::into).and_then(Array::open)
            }
            None => file(place).and_then(Array::open),
        };
        arrays.push(array.map_err(|error| place.blame(error))?);
    }
    work(arrays)
}

impl Place {
    /// The name that the array was saved under.
    pub fn name(&self) -> Option<&str> {
        self.member.as_deref().map(|member| member.trim_end_matches(".npy"))
    }

    pub fn blame(&self, error: anyhow::Error) -> anyhow::Error {
        error.context(format!("{self} is not a .npy array that can be used"))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.name().iter().try_for_each(|name| write!(formatter, "'{name}' in "))?;
        self.path.display().fmt(formatter)
    }
}
