//! Reads and writes the user's files.

use std::fs::{self, File, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use etcetera::BaseStrategy;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::ir::MAX_TEXT_BYTES;

/// Text with a byte-order mark becomes UTF-8. Anything else comes through unchanged.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let read_file = || {
        let file = File::open(path)?;
        let length = file.metadata()?.len() as usize;
        read_from(file, length)
    };
    read_file().with_context(|| format!("cannot read {}", path.display()))
}

pub fn read_from(source: impl Read, expected_length: usize) -> Result<Vec<u8>> {
    let too_large = || format!("it is larger than the limit of {} GiB", MAX_TEXT_BYTES >> 30);
    ensure!(expected_length <= MAX_TEXT_BYTES, too_large());
    let decoder = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
    let mut bytes = Vec::with_capacity(expected_length + 1);
    decoder.take(MAX_TEXT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= MAX_TEXT_BYTES, too_large());
    Ok(bytes)
}

/// A file that is written in full, and takes its name only on [`Staged::commit`].
pub struct Staged {
    file: tempfile::NamedTempFile,
    path: PathBuf,
}

impl Staged {
    pub fn new(path: &Path, bytes: &[u8]) -> Result<Self> {
        let stage = || -> Result<Self> {
            // Write through a link, rather than over it.
            let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
            let existing = fs::metadata(&path).ok();
            ensure!(existing.as_ref().is_none_or(|file| file.is_file()), "it is not a plain file");
            let folder = path
                .parent()
                .filter(|folder| folder.is_dir())
                .context("its folder does not exist")?;
            let mut file = tempfile::Builder::new()
                .prefix(".passwalk-")
                .permissions(Permissions::from_mode(0o666))
                .tempfile_in(folder)?;
            if let Some(existing) = existing {
                file.as_file().set_permissions(existing.permissions())?;
            }
            file.write_all(bytes)?;
            file.as_file().sync_data()?;
            Ok(Self { file, path })
        };
        stage().with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn commit(self) -> Result<()> {
        self.file
            .persist(&self.path)
            .with_context(|| format!("cannot write {}", self.path.display()))?;
        Ok(())
    }
}

/// The last work of a command. A signal that comes meanwhile ends it only afterwards, so that no
/// staged file is left behind.
pub fn finish_writing<T>(write: impl FnOnce() -> Result<T>) -> Result<T> {
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP])?;
    let written = write();
    signals.pending().try_for_each(signal_hook::low_level::emulate_default_handler)?;
    written
}

/// Refuses an output that is one of the inputs, under any name.
pub fn ensure_distinct(output: &Path, inputs: &[PathBuf]) -> Result<()> {
    let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    let is_input = identity(output)
        .is_some_and(|file| inputs.iter().any(|input| identity(input) == Some(file)));
    ensure!(!is_input, "{} is an input, and passwalk never writes over one", output.display());
    Ok(())
}

pub fn config_folder() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.config_dir().join("passwalk"))
}

/// No shell has seen it, so `~` is still there.
pub fn typed_path(text: &str) -> PathBuf {
    let text = text.trim();
    text.strip_prefix("~/")
        .zip(std::env::home_dir())
        .map_or_else(|| text.into(), |(rest, home)| home.join(rest))
}

/// The user's files with this extension in one of passwalk's config folders, by name.
pub fn user_files(folder: &str, extension: &str) -> Vec<(String, PathBuf)> {
    let paths = config_folder()
        .and_then(|config| fs::read_dir(config.join(folder)).ok())
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let mut files: Vec<_> = paths
        .filter(|path| path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension)))
        .filter_map(|path| Some((path.file_stem()?.to_str()?.to_owned(), path)))
        .collect();
    files.sort();
    files
}
