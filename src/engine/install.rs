//! Installs an engine's libraries from its pinned wheels.
//!
//! Until the last moment all the data is in files that have no name, so an interruption of any
//! kind leaves nothing behind. The engine's folder then appears whole, by one rename.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::fs::{AtFlags, CWD};
use sha2::{Digest, Sha256};

use super::kinds::Wheel;
use super::{Kind, index};

/// What is being done, and how many of how many bytes.
pub type Progress<'a> = &'a mut dyn FnMut(&str, u64, u64);

/// Wheels that are not among `on_disk` are fetched. Returns false if it was installed already.
pub fn install(kind: Kind, on_disk: &[PathBuf], progress: Progress) -> Result<bool> {
    if kind.is_installed() {
        return Ok(false);
    }
    ensure!(cfg!(target_arch = "x86_64"), "the {} engine exists only for x86-64", kind.name);
    let folder = kind.folder()?;
    let home = folder.parent().context("the engines have no folder")?;
    fs::create_dir_all(home).with_context(|| format!("cannot make {}", home.display()))?;
    let lock = File::open(home)?;
    if lock.try_lock().is_err() {
        progress("waiting for another installation", 0, 0);
        lock.lock()?;
    }
    if kind.is_installed() {
        return Ok(false);
    }

    let mut archives = Vec::new();
    for path in on_disk {
        let source = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        let size = source.metadata()?.len();
        let (file, digest) = keep(source, home, "checking", size, progress)?;
        let wheel = kind.wheels.iter().find(|wheel| wheel.sha256 == digest).with_context(|| {
            let files: Vec<&str> = kind.wheels.iter().map(|wheel| wheel.file).collect();
            format!("{} does not have the SHA-256 of {}", path.display(), files.join(" or "))
        })?;
        archives.push((wheel, file));
    }
    for wheel in kind.wheels {
        if archives.iter().all(|(found, _)| found.file != wheel.file) {
            archives.push((wheel, fetch(wheel, home, progress)?));
        }
    }

    let mut libraries = Vec::new();
    for (wheel, file) in archives {
        let mut archive = zip::ZipArchive::new(io::BufReader::new(file))?;
        for path in wheel.libraries {
            let (entry, name) = (archive.by_name(path)?, path.rsplit('/').next().unwrap_or(path));
            let size = entry.size();
            let mut library = tempfile::tempfile_in(home)?;
            copy(entry, &mut library, &format!("unpacking {name}"), size, progress, |_| {})?;
            library.sync_data()?;
            libraries.push((name, library));
        }
    }
    publish(libraries, &folder).with_context(|| format!("cannot write {}", folder.display()))?;
    Ok(true)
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
    Ok((file, format!("{:x}", hash.finalize())))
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

fn publish(libraries: Vec<(&str, File)>, folder: &Path) -> io::Result<()> {
    let staging = folder.with_extension("new");
    let _ = fs::remove_dir_all(&staging);
    fs::create_dir(&staging)?;
    for (name, mut file) in libraries {
        let (unnamed, path) = (format!("/proc/self/fd/{}", file.as_raw_fd()), staging.join(name));
        // Network file systems cannot give a name to a file that has none.
        if rustix::fs::linkat(CWD, unnamed, CWD, &path, AtFlags::SYMLINK_FOLLOW).is_err() {
            io::copy(&mut file, &mut File::create(path)?)?;
        }
    }
    fs::rename(staging, folder)
}
