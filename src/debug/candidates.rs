//! The passes that are worth trying, the likeliest first, and how much each is to be trusted.

use crate::engine::Engine;
use crate::engine::protocol::PassCall;
use crate::export::Format;
use crate::passes::{Catalog, syntax};
use crate::pipeline::{Recipe, Step};

/// Passes that do nothing without an option. The built-in recipes have more.
const WITH_OPTIONS: [&str; 3] = [
    "tf-layout-assignment{force-data-format=NHWC}",
    "tf-layout-optimization{force-data-format=NHWC}",
    "one-shot-bufferize{bufferize-function-boundaries}",
];
/// They change nothing, and on a large module the first runs until it is stopped.
const PRINTERS: [&str; 3] = ["view-op-graph", "print-ir", "print-op-stats"];
/// A pass for one of these can remove an op and still give code that no CPU or TPU runs.
const OTHER_TARGETS: [&str; 20] = [
    "test",
    "spirv",
    "rocdl",
    "nvvm",
    "nvgpu",
    "amdgpu",
    "gpu",
    "xevm",
    "xegpu",
    "emitc",
    "arm",
    "vmvx",
    "vm",
    "tosa",
    "apfloat",
    "tfg",
    "mhlo",
    "sparse",
    "sparsifier",
    "openmp",
];
const LOWERING_WORDS: [&str; 6] = ["legalize", "convert", "lower", "to", "expand", "finalize"];

#[derive(Clone)]
pub struct Candidate {
    pub call: PassCall,
    pub trust: Trust,
    /// Whether it is named for the dialect of an op that should go.
    pub is_apt: bool,
}

/// How much a pass is trusted. An earlier variant is trusted more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trust {
    /// The target's own recipe has it.
    InRecipe,
    Plain,
    Pipeline,
    ForAnotherTarget,
}

/// `ops` are the names of the ops that should go.
pub fn all(
    catalog: &Catalog,
    engine: Engine,
    target: Option<Format>,
    ops: &[&str],
) -> Vec<Candidate> {
    let recipe =
        target.and_then(|target| Recipe::built_in(target.recipe()?).ok()).unwrap_or_default();
    let stages = recipe
        .stages
        .iter()
        .filter(|stage| stage.engine.is_none_or(|stage_engine| stage_engine == engine));
    let in_recipe: Vec<PassCall> =
        stages.flat_map(|stage| &stage.passes).map(|entry| entry.call.clone()).collect();
    let mut calls: Vec<PassCall> =
        in_recipe.iter().filter(|call| !call.options.is_empty()).cloned().collect();
    calls.extend(WITH_OPTIONS.iter().flat_map(|text| syntax::parse(text)).flatten());
    calls.extend(
        catalog
            .passes
            .iter()
            .filter(|pass| !PRINTERS.contains(&&*pass.name))
            .map(|pass| PassCall { name: pass.name.clone(), ..PassCall::default() }),
    );

    let dialects: Vec<&str> = ops.iter().filter_map(|op| op.split('.').next()).collect();
    let judge = |call: PassCall| {
        let is_foreign =
            words(&call).any(|word| OTHER_TARGETS.contains(&word) && !dialects.contains(&word));
        let trust = match catalog.find(&call.name)? {
            _ if is_foreign => Trust::ForAnotherTarget,
            pass if pass.is_pipeline => Trust::Pipeline,
            _ if in_recipe.iter().any(|listed| listed.name == call.name) => Trust::InRecipe,
            _ => Trust::Plain,
        };
        let is_apt = !call.options.is_empty() || words(&call).any(|word| dialects.contains(&word));
        Some(Candidate { call, trust, is_apt })
    };
    let mut candidates: Vec<Candidate> = calls.into_iter().filter_map(judge).collect();
    candidates.sort_by_key(|&Candidate { ref call, trust, is_apt }| {
        (trust > Trust::Plain, !(trust == Trust::InRecipe || is_apt), !lowers(call), !is_apt)
    });
    candidates
}

/// The failed pass with each of its switches the other way.
pub fn other_options(catalog: &Catalog, failed: &Step) -> Vec<Candidate> {
    let Some(call) = failed.pass().map(|pass| &pass.alone) else { return Vec::new() };
    let options = catalog.find(&call.name).into_iter().flat_map(|pass| &pass.options);
    let switches =
        options.filter(|option| option.kind == "bool" && !option.name.starts_with("test"));
    let flip = |option: &crate::passes::PassOption| {
        let (given, mut others): (Vec<&str>, Vec<&str>) = syntax::split_options(&call.options)
            .partition(|given| given.split('=').next() == Some(&option.name));
        let is_on = given.last().map_or(option.default.as_deref() == Some("true"), |given| {
            !(given.ends_with("=false") || given.ends_with("=0"))
        });
        let flipped = format!("{}{}", option.name, if is_on { "=false" } else { "" });
        others.push(&flipped);
        Candidate {
            call: PassCall { options: others.join(" "), ..call.clone() },
            trust: Trust::InRecipe,
            is_apt: true,
        }
    };
    switches.map(flip).collect()
}

fn lowers(call: &PassCall) -> bool {
    words(call).any(|word| LOWERING_WORDS.contains(&word))
}

fn words(call: &PassCall) -> impl Iterator<Item = &str> {
    call.name.split('-')
}
