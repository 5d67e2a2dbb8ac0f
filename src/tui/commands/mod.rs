//! What the user can do. A command is one function and one line in [`table`].

mod bindings;
mod browse;
mod dispatch;
mod edit;
mod export;
mod files;
mod follow;
mod help;
mod inspect;
mod install;
mod learn;
mod quant;
mod reduce;
mod reload;
mod start;
mod step;
mod suggest;
mod table;
mod trace;

pub use bindings::bindings;
pub use browse::{open, scroll_pane};
pub use dispatch::{is_refused, run_key, run_named};
pub use files::ask_for_trust;
pub use help::manual;
pub use reload::reload;
pub use start::start_screen;
