//! The plug-ins that the user chose: those of the command line, then those of `config.toml`.

use std::path::PathBuf;

use anyhow::Result;

use super::Config;
use crate::engine::{Engine, MLIR, Plugin, Plugins, TENSORFLOW};
use crate::files;

/// Gives an engine the plug-ins. `usual` reads the input if neither the user nor a plug-in says
/// otherwise, and `later` are the engines that go on from it.
pub fn engine_with(
    paths: &[PathBuf],
    chosen: Option<Engine>,
    usual: Engine,
    later: &[Engine],
) -> Result<Engine> {
    let named = read(paths, chosen.unwrap_or(usual))?;
    // The built-in engine is also the usual one for dialects that no engine knows.
    let asked = named.first().filter(|_| *usual == MLIR).map(|plugin| plugin.engine);
    let engine = chosen.or(asked).unwrap_or(usual);
    let engines = [&[engine], later].concat();
    named.iter().try_for_each(|plugin| plugin.require_among(&engines))?;
    Ok(engine.with_plugins(with_configured(named)?))
}

/// For work whose engines are not known yet, unless the user has chosen one.
pub fn for_any_engine(paths: &[PathBuf], chosen: Option<Engine>) -> Result<Plugins> {
    match chosen {
        Some(engine) => Ok(engine_with(paths, chosen, engine, &[])?.plugins),
        None => with_configured(read(paths, &MLIR)?),
    }
}

fn read(paths: &[PathBuf], reader: Engine) -> Result<Vec<Plugin>> {
    let usual = if *reader == TENSORFLOW || reader.is_tool() { reader } else { &MLIR };
    paths.iter().map(|path| Plugin::read(path, usual)).collect()
}

/// A plug-in of the command line takes the place of a configured one with its file's name.
fn with_configured(mut plugins: Vec<Plugin>) -> Result<Plugins> {
    let (config, named) = (Config::get()?, plugins.len());
    let listed = [&config.plugins.mlir, &config.plugins.tensorflow];
    for (engine, entries) in Plugin::ENGINES.into_iter().zip(listed) {
        for entry in entries {
            // The current folder may be someone else's, so it has no say.
            let path = config.source.0.with_file_name("").join(files::typed_path(entry.get_ref()));
            let replaces = |plugin: &Plugin| {
                plugin.engine == engine && plugin.path.file_name() == path.file_name()
            };
            if !plugins[..named].iter().any(replaces) {
                let plugin = Plugin::read(&path, engine)
                    .and_then(|plugin| plugin.require_among(&[engine]).map(|()| plugin));
                plugins.push(plugin.map_err(|error| config.mistake(entry, error))?);
            }
        }
    }
    Ok(Plugins::new(plugins))
}
