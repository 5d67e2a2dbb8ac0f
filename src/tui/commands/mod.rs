//! What the user can do. A command is one function and one line in [`table`].

mod bindings;
mod browse;
mod edit;
mod export;
mod files;
mod inspect;
mod install;
mod learn;
mod mend;
mod quant;
mod reduce;
mod step;
mod table;
mod trace;

pub use bindings::bindings;
pub use files::{ask_for_trust, reload};
pub use learn::start_screen;
pub use quant::go_to_op;
pub use table::manual;
pub use {browse::open, browse::scroll_pane, step::select};

use super::state::App;

pub fn run_key(app: &mut App, key: &str) {
    let commands = table::available(app).into_iter();
    commands
        .rev()
        .find(|own| bindings::keys_of(app, own.1).contains(&key))
        .into_iter()
        .for_each(|own| table::run(app, own));
}
