//! `passwalk engines`

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use crate::cli::{Passed, output};
use crate::engine::{ENGINES, Engine, EngineSpec, LITERT, install};
use crate::text_engine::tool;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    pub command: Option<EngineCommand>,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(clap::Subcommand)]
pub enum EngineCommand {
    /// Fetch an engine's pinned wheels from the index that pip is set to use
    Install {
        /// tensorflow or iree
        name: String,
        /// A wheel on disk to use instead of fetching it
        #[arg(long, value_name = "FILE")]
        wheel: Vec<PathBuf>,
    },
}

#[derive(Serialize)]
struct EngineList {
    engines: Vec<EngineRecord>,
}

#[derive(Serialize)]
struct EngineRecord {
    name: &'static str,
    compiler: &'static str,
    installed: bool,
}

pub fn run(args: &Args) -> Result<Passed> {
    if let Some(EngineCommand::Install { name, wheel }) = &args.command {
        let engine = EngineSpec::installable(name)?;
        let style =
            ProgressStyle::with_template("{msg} {wide_bar} {decimal_bytes}/{decimal_total_bytes}")?;
        let bar = ProgressBar::no_length().with_style(style);
        let is_new = install::install(engine, wheel, &mut |task, done, size| {
            if bar.message() != task && !std::io::stderr().is_terminal() {
                output::progress(task);
            }
            bar.set_message(task.to_owned());
            bar.set_length(size);
            bar.set_position(done);
        });
        bar.finish_and_clear();
        output::progress(&format!(
            "{name} is {}",
            if is_new? { "installed" } else { "installed already" }
        ));
    } else if args.json {
        let record = |engine: Engine| EngineRecord {
            name: engine.name,
            compiler: engine.compiler,
            installed: engine.is_installed(),
        };
        output::json(&EngineList { engines: all()?.into_iter().map(record).collect() })?;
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
        output::table(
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
