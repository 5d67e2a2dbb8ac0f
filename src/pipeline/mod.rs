//! From what the user asked for, in any spelling, to a list of single steps.

mod converter_options;
mod expansion;
mod keep_float;
mod lowering;
mod note;
mod plan;
mod quant_step;
mod recipe;
mod recipe_file;

pub use note::{Exhibit, Note};
pub use plan::{Action, Plan, Step, expand, expand_quietly};
pub use quant_step::{QUANTIZE_16X8, QuantStep};
pub use recipe::TOURS;
pub use recipe::{Entry, Recipe, RecipeListing, Stage, meets};
pub use recipe_file::{parse as parse_recipe, recipe_text};
