//! `passwalk passes` and `passwalk recipes`

use std::io::Write;

use anstyle::Style;
use anyhow::{Result, ensure};
use serde_json::json;

use super::report::{self, BOLD, Styled};
use super::{Passed, args};
use crate::engine::{Engines, MLIR};
use crate::passes::{Catalog, PassInfo};
use crate::pipeline::{Recipe, recipe_text};
use crate::text::nearest_hint;
use crate::text_engine::tool;

pub fn passes(args: &args::PassList) -> Result<Passed> {
    let catalog = Engines::new()?
        .with_blank(args.engine.as_deref().map_or(Ok(&MLIR), tool::engine_named)?, Catalog::read)?;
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
        report::json_output(&json!({ "passes": found }))?;
    } else if let Some(pass) = named {
        report::raw_output(format!("{}\n  {}\n", pass.name, pass.manual()).as_bytes())?;
    } else {
        write_table(
            found.iter().map(|pass| (pass.name.as_str(), pass.description.clone())).collect(),
        )?;
    }
    Ok(true)
}

pub fn recipes(args: &args::RecipeList) -> Result<Passed> {
    tool::register_configured()?;
    if let Some(name) = &args.name {
        report::raw_output(recipe_text(&Recipe::find(name)?).as_bytes())?;
        return Ok(true);
    }
    let all = Recipe::all();
    if args.json {
        let recipes = all.iter().map(|listing| match &listing.recipe {
            Ok(recipe) => {
                let path = recipe.path.as_ref().map(|path| path.to_string_lossy());
                json!({ "name": listing.name, "description": recipe.description, "path": path })
            }
            Err(error) => json!({ "name": listing.name, "error": format!("{error:#}") }),
        });
        report::json_output(&json!({ "recipes": recipes.collect::<Vec<_>>() }))?;
    } else {
        write_table(
            all.iter().map(|listing| (listing.name.as_str(), listing.summary())).collect(),
        )?;
    }
    Ok(true)
}

pub fn write_table(rows: Vec<(&str, String)>) -> std::io::Result<()> {
    let mut table = Styled::new(std::io::stdout());
    let width = rows.iter().map(|row| row.0.len()).max().unwrap_or(0);
    for (name, description) in rows {
        table.write(BOLD, &crate::text::printable(&format!("{name:width$}  ")))?;
        table.line(Style::new(), &description)?;
    }
    table.out.flush()
}
