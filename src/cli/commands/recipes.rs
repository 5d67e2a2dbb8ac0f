//! `passwalk recipes`

use std::borrow::Cow;

use anyhow::Result;
use serde::Serialize;

use crate::cli::{Passed, output};
use crate::pipeline::{Recipe, recipe_text};
use crate::text_engine::tool;

#[derive(clap::Args)]
pub struct Args {
    /// A recipe to print as TOML
    #[arg(conflicts_with = "json")]
    pub name: Option<String>,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Serialize)]
struct RecipeList<'a> {
    recipes: Vec<RecipeRecord<'a>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum RecipeRecord<'a> {
    Readable { name: &'a str, description: &'a str, path: Option<Cow<'a, str>> },
    Broken { name: &'a str, error: String },
}

pub fn run(args: &Args) -> Result<Passed> {
    tool::register_configured()?;
    if let Some(name) = &args.name {
        output::raw(recipe_text(&Recipe::find(name)?).as_bytes())?;
        return Ok(true);
    }
    let all = Recipe::all();
    if args.json {
        let recipes = all.iter().map(|listing| match &listing.recipe {
            Ok(recipe) => RecipeRecord::Readable {
                name: &listing.name,
                description: &recipe.description,
                path: recipe.path.as_ref().map(|path| path.to_string_lossy()),
            },
            Err(error) => RecipeRecord::Broken { name: &listing.name, error: format!("{error:#}") },
        });
        output::json(&RecipeList { recipes: recipes.collect() })?;
    } else {
        output::table(
            all.iter().map(|listing| (listing.name.as_str(), listing.summary())).collect(),
        )?;
    }
    Ok(true)
}
