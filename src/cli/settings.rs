//! Joins the command line to `config.toml`.

use anyhow::Result;

use crate::config::Config;
use crate::engine::memory;
use crate::tui::{self, Colours, Theme};

/// Reports a mistake in the file before any work starts.
pub fn apply() -> Result<()> {
    let config = Config::get()?;
    config.limits.memory_mib.into_iter().for_each(memory::set_limit);
    tui::bindings(config).map(drop)
}

pub fn theme(chosen: Option<&str>) -> Result<Theme> {
    let (config, load) = (Config::get()?, |name| Theme::load(name, Colours::of_terminal()));
    match (chosen, &config.theme) {
        (None, Some(name)) => load(name.get_ref()).map_err(|error| config.mistake(name, error)),
        _ => load(chosen.unwrap_or("dark")),
    }
}
