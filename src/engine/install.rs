//! Installs an engine's libraries from its pinned wheels.
//!
//! Downloads and large libraries stay in files that have no name, so an interruption leaves none
//! behind. The engine's folder then appears whole, by one rename.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::fs::{AtFlags, CWD};
use sha2::{Digest, Sha256};

use super::litert::Python;
use super::specs::Wheel;
use super::{Engine, LITERT, TENSORFLOW, index};

/// Where TensorFlow's wheel has the headers that plug-ins are built with.
const WHEEL_HEADERS: &str = "tensorflow/include";

/// What is being done, and how many of how many bytes.
pub type Progress<'a> = &'a mut dyn FnMut(&str, u64, u64);

/// Wheels that are not among `on_disk` are fetched. Returns false if it was installed already.
pub fn install(engine: Engine, on_disk: &[PathBuf], progress: Progress) -> Result<bool> {
    let family: &[Engine] = if *engine == TENSORFLOW { &[&TENSORFLOW, &LITERT] } else { &[engine] };
    let mut is_new = false;
    for member in family {
        is_new |= install_one(member, family, on_disk, progress).map_err(|error| {
            match member == &engine {
                true => error,
                false => error
                    .context(format!("{} is installed, but {} is not", engine.name, member.name)),
            }
        })?;
    }
    Ok(is_new)
}

pub(super) fn headers(engine: Engine) -> Result<PathBuf> {
    Ok(engine.folder()?.join("include"))
}

/// An engine that was installed without its headers works, but installing it again adds them.
fn is_whole(engine: Engine) -> bool {
    engine.is_installed()
        && (*engine != TENSORFLOW || headers(engine).is_ok_and(|folder| folder.exists()))
}

/// The files on disk may be wheels of any of `family`.
fn install_one(
    engine: Engine,
    family: &[Engine],
    on_disk: &[PathBuf],
    progress: Progress,
) -> Result<bool> {
    if is_whole(engine) {
        return Ok(false);
    }
    ensure!(cfg!(target_arch = "x86_64"), "the {} engine exists only for x86-64", engine.name);
    let folder = engine.folder()?;
    let home = folder.parent().context("the engines have no folder")?;
    fs::create_dir_all(home).with_context(|| format!("cannot make {}", home.display()))?;
    let lock = File::open(home)?;
    if lock.try_lock().is_err() {
        progress("waiting for another installation", 0, 0);
        lock.lock()?;
    }
    if is_whole(engine) {
        return Ok(false);
    }

    let python = (*engine == LITERT).then(Python::find).transpose()?;
    let version = python.as_ref().map(|python| python.version);
    let mut given = Vec::new();
    for path in on_disk {
        let source = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        let size = source.metadata()?.len();
        let (file, digest) = keep(source, home, "checking", size, progress)?;
        let known = || family.iter().flat_map(|member| member.wheels);
        ensure!(
            known().any(|wheel| wheel.sha256 == digest),
            "{} does not have the SHA-256 of {}",
            path.display(),
            Vec::from_iter(known().map(|wheel| wheel.file)).join(" or ")
        );
        given.push((digest, file));
    }
    let mut archives = Vec::new();
    for wheel in engine.wheels_for(version) {
        let at = given.iter().position(|(digest, _)| digest == wheel.sha256);
        let file = at.map(|at| given.swap_remove(at).1);
        archives.push((wheel, file.map_or_else(|| fetch(wheel, home, progress), Ok)?));
    }
    if let Some(python) = python {
        progress("unpacking", 0, 0);
        publish(&folder, |staging| {
            for (_, file) in archives {
                zip::ZipArchive::new(io::BufReader::new(file))?.extract(staging)?;
            }
            python.adopt(staging)
        })?;
        return Ok(true);
    }

    let (mut libraries, mut with_headers) = (Vec::new(), None);
    for (wheel, file) in archives {
        let mut archive = zip::ZipArchive::new(io::BufReader::new(file))?;
        for path in wheel.libraries.iter().filter(|_| !engine.is_installed()) {
            let (entry, name) = (archive.by_name(path)?, path.rsplit('/').next().unwrap_or(path));
            let size = entry.size();
            let mut library = tempfile::tempfile_in(home)?;
            copy(entry, &mut library, &format!("unpacking {name}"), size, progress, |_| {})?;
            library.sync_data()?;
            libraries.push((name, library));
        }
        with_headers = (*engine == TENSORFLOW).then_some(archive);
    }
    if !libraries.is_empty() {
        publish(&folder, |staging| Ok(give_names(libraries, staging)?))?;
    }
    if let Some(archive) = with_headers {
        publish(&headers(engine)?, |staging| unpack_headers(archive, staging, progress))?;
    }
    Ok(true)
}

fn unpack_headers(
    mut archive: zip::ZipArchive<impl Read + Seek>,
    staging: &Path,
    progress: Progress,
) -> Result<()> {
    progress("unpacking the headers", 0, 0);
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        let name = entry.enclosed_name().filter(|_| entry.is_file()).unwrap_or_default();
        if let Ok(header) = name.strip_prefix(WHEEL_HEADERS) {
            let path = staging.join(header);
            fs::create_dir_all(path.parent().unwrap_or(staging))?;
            io::copy(&mut entry, &mut File::create(path)?)?;
        }
    }
    Ok(())
}

fn fetch(wheel: &Wheel, home: &Path, progress: Progress) -> Result<File> {
    let (task, size) =
        (format!("fetching {}", wheel.project), u64::from(wheel.megabytes) * 1_000_000);
    progress(&task, 0, size);
    let (file, digest) =
        keep(index::open_wheel(wheel)?.take(size * 2), home, &task, size, progress)?;
    ensure!(
        digest == wheel.sha256,
        "the download of {} has the wrong SHA-256, so nothing was installed",
        wheel.file
    );
    Ok(file)
}

/// A private copy, which cannot change between its check and its use, and its SHA-256.
fn keep(
    source: impl Read,
    home: &Path,
    task: &str,
    size: u64,
    progress: Progress,
) -> Result<(File, String)> {
    let (mut file, mut hash) = (tempfile::tempfile_in(home)?, Sha256::new());
    copy(source, &mut file, task, size, progress, |piece| hash.update(piece))?;
    Ok((file, hex::encode(hash.finalize())))
}

fn copy(
    mut source: impl Read,
    file: &mut File,
    task: &str,
    size: u64,
    progress: Progress,
    mut see: impl FnMut(&[u8]),
) -> Result<()> {
    let (mut piece, mut done) = (Vec::new(), 0);
    while source
        .by_ref()
        .take(4 << 20)
        .read_to_end(&mut piece)
        .with_context(|| format!("{task} failed"))?
        > 0
    {
        see(&piece);
        file.write_all(&piece).with_context(|| format!("{task} failed"))?;
        done += piece.len() as u64;
        progress(task, done, size.max(done));
        piece.clear();
    }
    Ok(file.rewind()?)
}

/// The folder appears whole, in the place of one whose Python has gone.
fn publish(folder: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let staging = folder.with_extension("new");
    let _ = fs::remove_dir_all(&staging);
    let filled = fs::create_dir(&staging).map_err(Into::into).and_then(|()| fill(&staging));
    let moved = filled.and_then(|()| {
        let _ = fs::remove_dir_all(folder);
        Ok(fs::rename(&staging, folder)?)
    });
    let _ = fs::remove_dir_all(&staging);
    moved.with_context(|| format!("cannot install into {}", folder.display()))
}

fn give_names(libraries: Vec<(&str, File)>, staging: &Path) -> io::Result<()> {
    for (name, mut file) in libraries {
        let (unnamed, path) = (format!("/proc/self/fd/{}", file.as_raw_fd()), staging.join(name));
        // Network file systems cannot give a name to a file that has none.
        if rustix::fs::linkat(CWD, unnamed, CWD, &path, AtFlags::SYMLINK_FOLLOW).is_err() {
            io::copy(&mut file, &mut File::create(path)?)?;
        }
    }
    Ok(())
}
