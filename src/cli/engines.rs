//! `passwalk engines`

use std::io::IsTerminal;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use super::{Passed, args, lists, report};
use crate::engine::{ENGINES, EngineKind, Kind, LITERT, install};
use crate::external;

pub fn engines(args: &args::EngineList) -> Result<Passed> {
    if let Some(args::EngineCommand::Install { name, wheel }) = &args.command {
        let kind = EngineKind::installable(name)?;
        let style =
            ProgressStyle::with_template("{msg} {wide_bar} {decimal_bytes}/{decimal_total_bytes}")?;
        let bar = ProgressBar::no_length().with_style(style);
        let is_new = install::install(kind, wheel, &mut |task, done, size| {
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
        let describe = |kind: Kind| json!({ "name": kind.name, "compiler": kind.compiler, "installed": kind.is_installed() });
        report::json_output(
            &json!({ "engines": all()?.into_iter().map(describe).collect::<Vec<_>>() }),
        )?;
    } else {
        let state = |kind: Kind| match (kind.is_built_in(), kind.is_installed(), kind.folder()) {
            _ if kind.is_tool() => "from config.toml".into(),
            (true, ..) => "built in".into(),
            (false, true, Ok(folder)) => format!("installed in {}", folder.display()),
            _ => format!(
                "not installed ({} MB): passwalk engines install {}",
                kind.megabytes(),
                kind.name
            ),
        };
        lists::write_table(
            all()?
                .into_iter()
                .map(|kind| (kind.name, format!("{:<17}  {}", kind.compiler, state(kind))))
                .collect(),
        )?;
    }
    Ok(true)
}

fn all() -> Result<Vec<Kind>> {
    Ok(ENGINES
        .into_iter()
        .chain([&LITERT])
        .chain(external::register_configured()?.into_iter().filter(|kind| kind.is_tool()))
        .collect())
}
