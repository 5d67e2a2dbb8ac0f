//! `passwalk engines`

use std::io::IsTerminal;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use super::{Passed, args, lists, report};
use crate::engine::{ENGINES, Engine, EngineSpec, LITERT, install};
use crate::text_engine::tool;

pub fn engines(args: &args::EngineList) -> Result<Passed> {
    if let Some(args::EngineCommand::Install { name, wheel }) = &args.command {
        let engine = EngineSpec::installable(name)?;
        let style =
            ProgressStyle::with_template("{msg} {wide_bar} {decimal_bytes}/{decimal_total_bytes}")?;
        let bar = ProgressBar::no_length().with_style(style);
        let is_new = install::install(engine, wheel, &mut |task, done, size| {
            if bar.message() != task && !std::io::stderr().is_terminal() {
                report::progress(task);
            }
            bar.set_message(task.to_owned());
            bar.set_length(size);
            bar.set_position(done);
        });
        bar.finish_and_clear();
        report::progress(&format!(
            "{name} is {}",
            if is_new? { "installed" } else { "installed already" }
        ));
    } else if args.json {
        let describe = |engine: Engine| json!({ "name": engine.name, "compiler": engine.compiler, "installed": engine.is_installed() });
        report::json_output(
            &json!({ "engines": all()?.into_iter().map(describe).collect::<Vec<_>>() }),
        )?;
    } else {
        let state =
            |engine: Engine| match (engine.is_built_in(), engine.is_installed(), engine.folder()) {
                _ if engine.is_tool() => "from config.toml".into(),
                (true, ..) => "built in".into(),
                (false, true, Ok(folder)) => format!("installed in {}", folder.display()),
                _ => format!(
                    "not installed ({} MB): passwalk engines install {}",
                    engine.megabytes(),
                    engine.name
                ),
            };
        lists::write_table(
            all()?
                .into_iter()
                .map(|engine| (engine.name, format!("{:<17}  {}", engine.compiler, state(engine))))
                .collect(),
        )?;
    }
    Ok(true)
}

fn all() -> Result<Vec<Engine>> {
    Ok(ENGINES
        .into_iter()
        .chain([&LITERT])
        .chain(tool::register_configured()?.into_iter().filter(|engine| engine.is_tool()))
        .collect())
}
