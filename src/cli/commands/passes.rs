//! `passwalk passes`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::Serialize;

use crate::cli::{Passed, output};
use crate::config::plugins;
use crate::engine::{Engines, MLIR};
use crate::passes::{Catalog, PassInfo};
use crate::text::nearest_hint;
use crate::text_engine::tool;

#[derive(clap::Args)]
pub struct Args {
    /// A pass to describe, or words to look for in names and descriptions
    pub query: Vec<String>,
    /// The compiler to use, or a tool like mlir-opt [default: mlir]
    #[arg(long, value_name = "NAME_OR_PATH")]
    pub engine: Option<String>,
    /// Load passes and dialects from this library into the mlir or the tensorflow engine. May be repeated
    #[arg(long, value_name = "FILE.so")]
    pub plugin: Vec<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Serialize)]
struct PassList<'a> {
    passes: Vec<&'a PassInfo>,
}

pub fn run(args: &Args) -> Result<Passed> {
    let chosen = args.engine.as_deref().map(tool::engine_named).transpose()?;
    let engine = plugins::engine_with(&args.plugin, chosen, &MLIR, &[])?;
    let catalog = Engines::new()?.with_blank(engine, Catalog::read)?;
    let query = args.query.join(" ").to_lowercase();
    let named = catalog.find(&query);
    let mentions_all = |pass: &&PassInfo| {
        let text = format!("{} {}", pass.name, pass.description).to_lowercase();
        query.split_whitespace().all(|word| text.contains(word))
    };
    let found = named
        .map_or_else(|| catalog.passes.iter().filter(mentions_all).collect(), |pass| vec![pass]);
    let names = catalog.passes.iter().map(|pass| pass.name.as_str());
    ensure!(!found.is_empty(), "no pass matches '{query}'{}", nearest_hint(&query, names));

    if args.json {
        output::json(&PassList { passes: found })?;
    } else if let Some(pass) = named {
        output::raw(format!("{}\n  {}\n", pass.name, pass.manual()).as_bytes())?;
    } else {
        output::table(
            found.iter().map(|pass| (pass.name.as_str(), pass.description.clone())).collect(),
        )?;
    }
    Ok(true)
}
