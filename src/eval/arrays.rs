//! Finds the arrays in the files and folders that the user names.

use std::fmt;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use zip::ZipArchive;

use super::npy::Array;
use crate::numerics::{Element, Tensor};

/// A .npy file, or one array of a .npz file.
#[derive(Clone, Hash)]
pub struct Place {
    pub path: PathBuf,
    pub member: Option<String>,
}

/// What an array's header says.
pub struct Layout {
    pub shape: Vec<u64>,
    pub element: Element,
}

/// One word of `--input`: `[NAME=]PATH[:ARRAY]`.
#[derive(Clone, Hash)]
pub struct Argument {
    /// The input that the user says it is for.
    pub input: Option<String>,
    pub path: PathBuf,
    /// Whether the user named the arrays to take from each .npz file.
    pub is_selection: bool,
    /// In the order of their names, each with its arrays.
    pub files: Vec<Vec<Place>>,
}

impl Argument {
    /// A file whose own name has `=` or `:` in it is taken as it is.
    pub fn open(word: &Path) -> Result<Self> {
        let text = word.to_str().filter(|_| !word.exists());
        let named =
            text.and_then(|text| text.split_once('=')).map(|(input, rest)| (Some(input), rest));
        let select = |(input, rest): (Option<&str>, &str)| {
            let (path, array) = match rest.split_once(".npz:") {
                Some((stem, array)) if !Path::new(rest).exists() => {
                    (format!("{stem}.npz"), Some(array.to_owned()))
                }
                _ => (rest.to_owned(), None),
            };
            (input.map(str::to_owned), crate::files::typed_path(&path), array)
        };
        let unnamed = text.map(|text| select((None, text))).filter(|parts| parts.1.exists());
        let (input, path, array) =
            unnamed.or(named.map(select)).unwrap_or((None, word.into(), None));
        let mut files = list(&path)?;
        if let Some(wanted) = &array {
            let names = Vec::from_iter(files[0].iter().filter_map(Place::name)).join(", ");
            files[0].retain(|place| {
                let name = place.name().unwrap_or_default();
                wanted.strip_suffix('*').map_or(name == wanted, |start| name.starts_with(start))
            });
            ensure!(
                !files[0].is_empty(),
                "{} has no array '{wanted}'. It has: {names}",
                path.display()
            );
        }
        Ok(Self { input, path, is_selection: array.is_some(), files })
    }
}

/// The files at a path in the order of their names, each with its arrays.
fn list(path: &Path) -> Result<Vec<Vec<Place>>> {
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
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(ending))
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

    /// The array's name, or else its file's.
    pub fn label(&self) -> &str {
        self.name().or(self.path.file_stem().and_then(|stem| stem.to_str())).unwrap_or_default()
    }

    pub fn layout(&self) -> Result<Layout> {
        with_open(std::slice::from_ref(self), |arrays| {
            Ok(Layout { shape: arrays[0].shape.clone(), element: arrays[0].element })
        })
    }

    /// The whole array.
    pub fn read(&self) -> Result<Tensor> {
        with_open(std::slice::from_ref(self), |mut arrays| {
            arrays.swap_remove(0).take_all().map_err(|error| self.blame(error))
        })
    }

    pub fn blame(&self, error: anyhow::Error) -> anyhow::Error {
        error.context(format!("{self} is not a .npy file that can be used"))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.name().iter().try_for_each(|name| write!(formatter, "'{name}' in "))?;
        self.path.display().fmt(formatter)
    }
}
