//! Recipes: pipelines with names, built in or the user's.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::{Note, recipe_file};
use crate::engine::Engine;
use crate::engine::protocol::{Inventory, PassCall};
use crate::files;
use crate::passes::Flags;
use crate::text::nearest_hint;

const BUILT_IN: &[(&str, &str)] = &[
    ("cleanup", include_str!("../../recipes/cleanup.toml")),
    ("cpu", include_str!("../../recipes/cpu.toml")),
    ("graphdef", include_str!("../../recipes/graphdef.toml")),
    ("stablehlo", include_str!("../../recipes/stablehlo.toml")),
    ("stablehlo-int8", include_str!("../../recipes/stablehlo-int8.toml")),
    ("tf-functions", include_str!("../../recipes/tf-functions.toml")),
    ("tf-int8", include_str!("../../recipes/tf-int8.toml")),
    ("tf-qat", include_str!("../../recipes/tf-qat.toml")),
    ("tflite", include_str!("../../recipes/tflite.toml")),
    ("tflite-16x8", include_str!("../../recipes/tflite-16x8.toml")),
    ("tflite-dynamic", include_str!("../../recipes/tflite-dynamic.toml")),
    ("tflite-float16", include_str!("../../recipes/tflite-float16.toml")),
    ("tflite-int8", include_str!("../../recipes/tflite-int8.toml")),
    ("tflite-int8-io", include_str!("../../recipes/tflite-int8-io.toml")),
    ("tflite-qat", include_str!("../../recipes/tflite-qat.toml")),
    ("tpu", include_str!("../../recipes/tpu.toml")),
    ("tpu-bridge", include_str!("../../recipes/tpu-bridge.toml")),
    ("xla", include_str!("../../recipes/xla.toml")),
];

/// The tours, in the order to take them.
pub const TOURS: &[(&str, &str)] = &[
    ("basics", include_str!("../../tours/basics.toml")),
    ("matmul", include_str!("../../tours/matmul.toml")),
    ("debugging", include_str!("../../tours/debugging.toml")),
    ("quantization", include_str!("../../tours/quantization.toml")),
    ("bridge", include_str!("../../tours/bridge.toml")),
    ("graph", include_str!("../../tours/graph.toml")),
    ("first-pass", include_str!("../../tours/first-pass.toml")),
];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Recipe {
    pub description: String,
    /// Whether a model's unknown batch size becomes 1.
    pub fixes_batch: bool,
    /// Flags of mlir-opt that are not passes.
    pub flags: Vec<String>,
    pub stages: Vec<Stage>,
    pub notes: Vec<Note>,
    /// For a tour: the file or the sample that it is about, and the data or the number of random samples.
    pub input: Option<String>,
    pub data: Vec<PathBuf>,
    pub random: Option<usize>,
    /// The user's tool that a tour was made with. It is only a name to show, and starts nothing.
    pub tool: Option<String>,
    /// `None` unless it is the user's file.
    pub path: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stage {
    pub name: Option<String>,
    /// `None` for the engine that has the module by then.
    pub engine: Option<Engine>,
    /// It runs only if the module starts with one of these dialects or ops. Empty for always.
    pub when: Vec<String>,
    pub passes: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub call: PassCall,
    pub is_enabled: bool,
    /// The named pipeline that builds this pass, and its place there, if its text might not.
    pub origin: Option<(PassCall, usize)>,
}

pub struct RecipeListing {
    pub name: String,
    pub recipe: Result<Recipe>,
}

/// Whether a module meets a stage's condition.
pub fn meets(module: &Inventory, when: &[String]) -> bool {
    let has = |wanted: &String| {
        let is_named = |op: &String| {
            op.strip_prefix(wanted).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        (wanted == "tensor" && module.has_tensors())
            || (wanted == "tf_saved_model" && module.is_saved_model)
            || module.ops.keys().any(is_named)
    };
    // Such a file has been converted, though it may hold ops and attributes of other dialects.
    let is_excluded = module.is_tflite_file && when.iter().any(|wanted| wanted == "!tflite_file");
    when.is_empty() || (when.iter().any(has) && !is_excluded)
}

impl Recipe {
    pub fn of_flags(flags: &Flags) -> Self {
        let passes = flags
            .calls
            .iter()
            .map(|call| Entry { call: call.clone(), is_enabled: true, origin: None })
            .collect();
        Self { stages: vec![Stage { passes, ..Stage::default() }], ..Self::default() }
    }

    /// A path, then one of the user's recipes, then a built-in one.
    pub fn find(name: &str) -> Result<Self> {
        if name.contains('/') || name.ends_with(".toml") {
            return Self::read(Path::new(name));
        }
        let mut all = Self::all();
        match all.iter().position(|listing| listing.name == name) {
            Some(at) => all.swap_remove(at).recipe,
            None if let Some(tour) = TOURS.iter().find(|tour| tour.0 == name) => {
                recipe_file::parse(tour.1)
            }
            None if Path::new(name).is_file() => Self::read(Path::new(name)),
            None => {
                let hint = nearest_hint(name, all.iter().map(|listing| listing.name.as_str()));
                bail!("there is no recipe '{name}'{hint} `passwalk recipes` lists them")
            }
        }
    }

    /// Why a tour that was made with this tool does not open, and what to do about it.
    pub fn needs_tool(tool: &str) -> String {
        let quoted = shlex::try_quote(tool).unwrap_or_default();
        format!(
            "it was made with the tool {quoted}, and passwalk starts no program that a file names. \
         If you trust it, add --engine {quoted}"
        )
    }

    pub fn built_in(name: &str) -> Result<Self> {
        let (_, text) = BUILT_IN
            .iter()
            .find(|recipe| recipe.0 == name)
            .with_context(|| format!("there is no built-in recipe '{name}'"))?;
        recipe_file::parse(text)
    }

    /// The user's recipes, and the built-in ones that they do not replace.
    pub fn all() -> Vec<RecipeListing> {
        let user_files = files::user_files("recipes", "toml");
        let mut all: Vec<RecipeListing> = user_files
            .iter()
            .map(|(name, path)| RecipeListing { name: name.clone(), recipe: Self::read(path) })
            .collect();
        for &(name, _) in
            BUILT_IN.iter().filter(|recipe| user_files.iter().all(|file| file.0 != recipe.0))
        {
            all.push(RecipeListing { name: name.into(), recipe: Self::built_in(name) });
        }
        all
    }

    pub fn read(path: &Path) -> Result<Self> {
        let parse = |bytes| recipe_file::parse(&String::from_utf8(bytes)?);
        let recipe = parse(files::read(path)?)
            .with_context(|| format!("cannot use the recipe {}", path.display()))?;
        Ok(Self { path: Some(path.into()), ..recipe })
    }
}

impl RecipeListing {
    /// Its description, or why it cannot be read.
    pub fn summary(&self) -> String {
        self.recipe
            .as_ref()
            .map_or_else(|error| format!("{error:#}"), |recipe| recipe.description.clone())
    }
}
