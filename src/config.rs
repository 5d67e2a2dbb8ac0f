//! The user's settings, in `config.toml`.

pub mod plugins;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow, ensure};
use serde::Deserialize;
use toml::Spanned;

use crate::files;

const FORMAT: u32 = 1;
const TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(rename = "format")]
    _format: Option<u32>,
    pub theme: Option<Spanned<String>>,
    /// Whether the workbench remembers files, places and edits. It does unless this is false.
    pub remember: Option<bool>,
    /// From a key to the name of its command.
    pub keys: BTreeMap<String, Spanned<String>>,
    /// Tools like mlir-opt, by the names that `--engine` and recipes use.
    pub engines: BTreeMap<String, Spanned<Tool>>,
    plugins: PluginPaths,
    pub limits: Limits,
    #[serde(skip)]
    source: (PathBuf, Vec<u8>),
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a program, or a list of a program and its arguments")]
pub enum Tool {
    Program(String),
    Command(Vec<String>),
}

/// The plug-ins that each engine always loads.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct PluginPaths {
    mlir: Vec<Spanned<String>>,
    tensorflow: Vec<Spanned<String>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    timeout_seconds: Option<u32>,
    pub memory_mib: Option<u32>,
}

impl Config {
    /// The file is read once.
    pub fn get() -> Result<&'static Self> {
        static CONFIG: OnceLock<Result<Config, String>> = OnceLock::new();
        let read = CONFIG.get_or_init(|| Self::read().map_err(|error| format!("{error:#}")));
        read.as_ref().map_err(|message| anyhow!("{message}"))
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        // A later format may have keys that this one would call mistakes.
        let format = toml::from_slice::<toml::Table>(bytes)?.remove("format");
        ensure!(
            format
                .and_then(|version| version.as_integer())
                .is_none_or(|version| version <= FORMAT.into()),
            "it is for a newer passwalk, and this one reads format {FORMAT}"
        );
        Ok(toml::from_slice(bytes)?)
    }

    /// What is wrong with a value that parsed, with its line.
    pub fn mistake<Value>(&self, value: &Spanned<Value>, reason: impl Display) -> Error {
        let (path, bytes) = &self.source;
        let line = memchr::memchr_iter(b'\n', &bytes[..value.span().start]).count() + 1;
        anyhow!("cannot use {}: line {line}: {reason:#}", path.display())
    }

    /// How long a step may take. Zero is no limit.
    pub fn timeout(&self, chosen: Option<Duration>) -> Option<Duration> {
        let configured =
            self.limits.timeout_seconds.map(|seconds| Duration::from_secs(seconds.into()));
        Some(chosen.or(configured).unwrap_or(TIMEOUT)).filter(|limit| !limit.is_zero())
    }

    fn read() -> Result<Self> {
        let path = files::config_folder().map(|folder| folder.join("config.toml"));
        let Some(path) = path.filter(|path| path.exists()) else { return Ok(Self::default()) };
        let bytes = files::read(&path)?;
        let config =
            Self::parse(&bytes).with_context(|| format!("cannot use {}", path.display()))?;
        Ok(Self { source: (path, bytes), ..config })
    }
}
