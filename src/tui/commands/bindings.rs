//! The keys that `config.toml` gives to commands.

use std::collections::BTreeMap;

use anyhow::Result;

use super::table::{Command, SECTIONS};
use crate::config::Config;
use crate::text::nearest_hint;
use crate::tui::state::App;

const NAMED_KEYS: &str =
    "left right up down home end pageup pagedown tab enter esc backspace delete insert";

/// Maps each of the user's keys to its command's name.
pub fn bindings(config: &Config) -> Result<BTreeMap<String, &'static str>> {
    let names = || SECTIONS.iter().flat_map(|section| section.commands).map(|command| command.name);
    let mut bound = BTreeMap::new();
    for (key, value) in &config.keys {
        let name = value.get_ref();
        let Some(known) = names().find(|known| known == name) else {
            let hint = nearest_hint(name, names());
            return Err(config.mistake(value, format!("there is no command '{name}'{hint}")));
        };
        if !is_key(key) {
            let examples = "J, space, f5, shift-left, ctrl-n or alt-x";
            return Err(config.mistake(value, format!("'{key}' is not a key, such as {examples}")));
        }
        bound.insert(key.clone(), known);
    }
    Ok(bound)
}

/// The user's keys come first. One that they gave to another command is left out.
pub fn keys_of<'a>(app: &'a App, command: &Command) -> Vec<&'a str> {
    let bound =
        app.bindings.iter().filter(|(_, name)| **name == command.name).map(|(key, _)| key.as_str());
    bound
        .chain(command.keys.iter().copied().filter(|key| !app.bindings.contains_key(*key)))
        .collect()
}

/// Whether any key press has this name. See `interact::key_name`.
fn is_key(key: &str) -> bool {
    let key = ["ctrl-", "alt-"].iter().fold(key, |key, held| key.strip_prefix(held).unwrap_or(key));
    let is_function = key.strip_prefix('f').is_some_and(|number| number.parse::<u8>().is_ok());
    let is_named =
        NAMED_KEYS.split(' ').any(|named| named == key.strip_prefix("shift-").unwrap_or(key));
    (key.chars().count() == 1 && key != " ") || key == "space" || is_function || is_named
}
