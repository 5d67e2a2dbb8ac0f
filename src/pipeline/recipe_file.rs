//! The TOML form of a recipe. `docs/recipes.md` describes it.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::{Entry, Note, Recipe, Stage};
use crate::engine::EngineSpec;
use crate::engine::protocol::PassCall;
use crate::passes::{Flags, syntax};

/// Format 2 adds the keys of a tour. A recipe without those is still written as format 1.
const FORMAT: u32 = 2;

#[derive(Deserialize)]
struct Version {
    format: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RecipeFile {
    #[serde(rename = "format")]
    _format: Option<u32>,
    #[serde(default)]
    description: String,
    engine: Option<String>,
    #[serde(default)]
    fixed_batch: bool,
    after: Option<String>,
    #[serde(default)]
    flags: Vec<String>,
    passes: Option<Spanned<Passes>>,
    #[serde(default)]
    stage: Vec<StageFile>,
    #[serde(default)]
    note: Vec<Note>,
    input: Option<String>,
    #[serde(default)]
    data: Vec<std::path::PathBuf>,
    random: Option<usize>,
    tool: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct StageFile {
    name: Option<String>,
    engine: Option<String>,
    #[serde(default)]
    when: Vec<String>,
    passes: Spanned<Passes>,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "expected a pipeline in quotes, or a list of them and of { disabled = \"pass\" }"
)]
enum Passes {
    Text(String),
    List(Vec<EntryFile>),
}

#[derive(Deserialize, Serialize)]
#[serde(untagged, deny_unknown_fields)]
enum EntryFile {
    Enabled(String),
    Disabled {
        disabled: String,
    },
    Part {
        pass: String,
        of: String,
        part: usize,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        disabled: bool,
    },
}

pub fn parse(text: &str) -> Result<Recipe> {
    let format = toml::from_str::<Version>(text)?.format.unwrap_or(FORMAT);
    ensure!(format <= FORMAT, "it has format {format}, which needs a later passwalk");
    let file: RecipeFile = toml::from_str(text)?;
    let mut flags = Flags::default();
    flags.add_words(&file.flags)?;
    if let Some(call) = flags.calls.first() {
        anyhow::bail!("'{}' is not a setting; passes go in `passes`", call.name);
    }

    let first =
        file.passes.map(|passes| StageFile { name: None, engine: None, when: Vec::new(), passes });
    let read_stage = |stage: StageFile| {
        let line = text[..stage.passes.span().start].matches('\n').count() + 1;
        let passes = read_passes(stage.passes.into_inner())
            .with_context(|| format!("in the passes at line {line}"))?;
        let engine = stage
            .engine
            .as_ref()
            .or(file.engine.as_ref())
            .map(|name| match EngineSpec::named(name) {
                Err(_) if file.tool.as_ref() == Some(name) => {
                    anyhow::bail!(Recipe::needs_tool(name))
                }
                engine => engine,
            })
            .transpose()?;
        Ok(Stage { name: stage.name, engine, when: stage.when, passes })
    };
    let mut stages: Vec<Stage> =
        first.into_iter().chain(file.stage).map(read_stage).collect::<Result<_>>()?;
    if let Some(earlier) = &file.after {
        stages.splice(..0, Recipe::built_in(earlier)?.stages);
    }
    ensure!(!stages.is_empty(), "it has neither `passes` nor a [[stage]]");
    Ok(Recipe {
        description: file.description,
        fixes_batch: file.fixed_batch,
        flags: file.flags,
        stages,
        notes: file
            .note
            .into_iter()
            .map(|note| Note { text: note.text.trim().into(), ..note })
            .collect(),
        input: file.input,
        data: file.data,
        random: file.random,
        tool: file.tool,
        path: None,
    })
}

fn read_passes(passes: Passes) -> Result<Vec<Entry>> {
    let entries = match passes {
        Passes::Text(text) => vec![EntryFile::Enabled(text)],
        Passes::List(entries) => entries,
    };
    let mut passes = Vec::new();
    for entry in entries {
        let (text, is_enabled, origin) = match entry {
            EntryFile::Enabled(text) => (text, true, None),
            EntryFile::Disabled { disabled } => (disabled, false, None),
            EntryFile::Part { pass, of, part, disabled } => {
                (pass, !disabled, syntax::parse(&of)?.pop().zip(part.checked_sub(1)))
            }
        };
        let mut flags = Flags::default();
        flags.add_pipeline(&text)?;
        let has_settings = Flags { calls: Vec::new(), ..flags.clone() } != Flags::default();
        ensure!(!has_settings, "'{text}' has flags that are not passes; those go in `flags`");
        passes.extend(flags.calls.into_iter().map(|call| {
            let with_options =
                |(of, part)| (PassCall { tool_options: call.tool_options.clone(), ..of }, part);
            Entry { origin: origin.clone().map(with_options), call, is_enabled }
        }));
    }
    Ok(passes)
}

/// One pass on each line, so that the file is easy to edit and to diff.
pub fn recipe_text(recipe: &Recipe) -> String {
    fn toml(value: impl Serialize) -> String {
        toml::Value::try_from(value).map(|value| value.to_string()).unwrap_or_default()
    }
    let is_tour = !recipe.notes.is_empty()
        || recipe.input.is_some()
        || !recipe.data.is_empty()
        || recipe.random.is_some();
    let format = if is_tour { FORMAT } else { 1 };
    let mut lines =
        vec![format!("format = {format}"), format!("description = {}", toml(&recipe.description))];
    lines.extend(recipe.input.iter().map(|input| format!("input = {}", toml(input))));
    lines.extend((!recipe.data.is_empty()).then(|| format!("data = {}", toml(&recipe.data))));
    lines.extend(
        recipe.tool.iter().filter(|_| is_tour).map(|tool| format!("tool = {}", toml(tool))),
    );
    lines.extend(recipe.random.map(|count| format!("random = {count}")));
    lines.extend(recipe.fixes_batch.then(|| "fixed_batch = true".into()));
    if !recipe.flags.is_empty() {
        lines.push(format!("flags = {}", toml(&recipe.flags)));
    }
    let nothing = [Stage::default()];
    let stages = if recipe.stages.is_empty() { &nothing } else { &recipe.stages[..] };
    for stage in stages {
        if stages.len() > 1 || stage.name.is_some() || !stage.when.is_empty() {
            lines.push("\n[[stage]]".into());
        }
        lines.extend(stage.name.iter().map(|name| format!("name = {}", toml(name))));
        lines.extend(stage.engine.map(|engine| format!("engine = {}", toml(engine.name))));
        if !stage.when.is_empty() {
            lines.push(format!("when = {}", toml(&stage.when)));
        }
        lines.push("passes = [".into());
        for Entry { call, is_enabled, origin } in &stage.passes {
            let mut text = syntax::format_one(call);
            if !call.tool_options.is_empty() {
                let options =
                    call.tool_options.iter().map(|(name, value)| format!("--{name}={value}"));
                let words: Vec<String> =
                    [format!("--pass-pipeline={text}")].into_iter().chain(options).collect();
                text = shlex::try_join(words.iter().map(String::as_str)).unwrap_or(text);
            }
            let entry = match origin {
                Some((of, part)) => EntryFile::Part {
                    pass: text,
                    of: syntax::format_one(of),
                    part: part + 1,
                    disabled: !is_enabled,
                },
                None if *is_enabled => EntryFile::Enabled(text),
                None => EntryFile::Disabled { disabled: text },
            };
            lines.push(format!("  {},", toml(entry)));
        }
        lines.push("]".into());
    }
    let notes = recipe.notes.iter().map(|note| toml::to_string(note).unwrap_or_default());
    lines.extend(notes.map(|note| format!("\n[[note]]\n{}", note.trim_end())));
    lines.join("\n") + "\n"
}
