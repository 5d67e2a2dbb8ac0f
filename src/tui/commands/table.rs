//! Every command. The keys, the help, the palette and `docs/keys.md` all come from here.

use super::{
    browse, dispatch, edit, export, files, follow, help, inspect, install, learn, quant, reduce,
    reload, start, step, suggest, trace,
};
use crate::engine::Ability::{self, HoldOps, Reprint, RunPasses, TraceRewrites};
use crate::tui::state::{App, Effect};
use crate::tui::views::{View, compare, rules};

pub struct Section {
    pub title: &'static str,
    pub commands: &'static [Command],
    pub applies_in: fn(&View) -> bool,
    /// Whether all of its commands are about the IR. See [`Command::is_about_ir`].
    pub is_about_ir: bool,
}

pub struct Command {
    pub name: &'static str,
    pub keys: &'static [&'static str],
    pub help: &'static str,
    /// Without this ability, the footer leaves the command out, the palette marks it, and its key is refused.
    pub needs: Ability,
    /// Whether it closes a view that hides the IR.
    pub is_about_ir: bool,
    pub run: fn(&mut App),
}

const fn section(title: &'static str, commands: &'static [Command]) -> Section {
    Section { title, commands, applies_in: |_| true, is_about_ir: false }
}

/// A command that works with every engine.
const fn command(
    keys: &'static [&'static str],
    name: &'static str,
    help: &'static str,
    run: fn(&mut App),
) -> Command {
    Command { name, keys, help, needs: Ability::Read, is_about_ir: false, run }
}

impl Section {
    const fn only_in(self, applies_in: fn(&View) -> bool) -> Self {
        Self { applies_in, ..self }
    }

    const fn about_ir(self) -> Self {
        Self { is_about_ir: true, ..self }
    }
}

impl Command {
    const fn needs(self, needs: Ability) -> Self {
        Self { needs, ..self }
    }

    const fn about_ir(self) -> Self {
        Self { is_about_ir: true, ..self }
    }
}

#[rustfmt::skip]
pub const SECTIONS: &[Section] = &[
    section("Steps", &[
        command(&["right", "l"], "next-step", "Go to the next step", |app| step::shift(app, 1)),
        command(&["left", "h"], "previous-step", "Go to the previous step", |app| step::shift(app, -1)),
        command(&["}", "shift-right"], "next-changed-step", "Go to the next step that changed something", |app| step::to_changed(app, true)),
        command(&["{", "shift-left"], "previous-changed-step", "Go to the previous such step", |app| step::to_changed(app, false)),
        command(&["0"], "input", "Go to the input", |app| step::shift(app, isize::MIN)),
        command(&["$"], "last-step", "Go to the last step", |app| step::shift(app, isize::MAX)),
        command(&["S"], "pick-step", "Go to a step by its name or number", step::pick),
        command(&["-"], "hide-unchanged", "Hide or show the steps that changed nothing", step::toggle_unchanged),
        command(&["f"], "first-failure", "Go to the step that failed", step::to_failure),
        command(&["c"], "compare", "Compare other steps with this one, or stop", step::compare).about_ir(),
        command(&["V"], "compare-runs", "Compare with another pipeline, input, engine or log", trace::compare_runs).about_ir(),
        command(&["&"], "compare-builds", "Compare with the last build's results, or stop", compare::toggle_last_build).about_ir(),
        command(&["esc"], "cancel", "End a search or comparison, close the step, or stop the work", step::escape),
        command(&["R"], "run-again", "Read every file and run the steps again", reload::run_again),
        command(&["C"], "pick-case", "Choose a case of a test file", files::pick_case),
    ]),
    section("Moving", &[
        command(&["down", "j"], "down", "Move down", |app| browse::move_by(app, 1)),
        command(&["up", "k"], "up", "Move up", |app| browse::move_by(app, -1)),
        command(&["pagedown", "ctrl-d", "ctrl-f"], "page-down", "Move down a page", |app| browse::page(app, 1)),
        command(&["pageup", "ctrl-u", "ctrl-b"], "page-up", "Move up a page", |app| browse::page(app, -1)),
        command(&["home", "g"], "top", "Move to the top", |app| browse::move_by(app, isize::MIN)),
        command(&["end", "G"], "bottom", "Move to the bottom", |app| browse::move_by(app, isize::MAX)),
        command(&["]"], "next-change", "Go to the next group or change in the diff", |app| browse::to_change(app, true)),
        command(&["["], "previous-change", "Go to the previous one", |app| browse::to_change(app, false)),
        command(&["!"], "next-diagnostic", "Go to the op of the next diagnostic", inspect::next_diagnostic),
        command(&["/"], "search", "Search the IR", browse::search),
        command(&["n"], "next-match", "Go to the next match, or else change", |app| browse::to_match(app, true)),
        command(&["N"], "previous-match", "Go to the previous match, or else change", |app| browse::to_match(app, false)),
        command(&["@"], "pick-function", "Go to a function", inspect::pick_function),
        command(&["d"], "definition", "Go to where an operand is defined", inspect::definition),
        command(&["r"], "uses", "Go to a use of this op's values", inspect::uses),
        command(&["backspace", "ctrl-o"], "back", "Go back to before the last jump", browse::back),
        command(&["b"], "other-side", "Move between before and after", browse::other_side),
        command(&["tab"], "next-pane", "Move between the IR, steps and diagnostics", |app| browse::next_pane(app, 1)),
        command(&["shift-tab"], "previous-pane", "The same, backwards", |app| browse::next_pane(app, 2)),
    ]).about_ir(),
    section("Viewing", &[
        command(&["enter"], "open", "Open a fold, a constant or a diagnostic", browse::open),
        command(&["space"], "fold-region", "Fold or unfold this region", browse::fold_region),
        command(&["Z"], "fold-functions", "Fold or unfold every function", browse::fold_functions),
        command(&["z"], "fold-unchanged", "Fold or unfold unchanged lines and constants", browse::fold_unchanged),
        command(&["L"], "locations", "Show or hide locations", |app| app.doc.style.locations ^= true),
        command(&["P"], "generic-form", "Switch between custom and generic form", |app| app.doc.style.generic ^= true).needs(Reprint),
        command(&["v"], "split", "Switch between side by side and unified", browse::toggle_split),
        command(&["w"], "wrap", "Show long lines compact, wrapped or cut", browse::cycle_long_lines),
        command(&[">"], "scroll-right", "Scroll to the right", |app| app.doc.code.skip += 20),
        command(&["<"], "scroll-left", "Scroll to the left", |app| app.doc.code.skip = app.doc.code.skip.saturating_sub(20)),
        command(&["O"], "step-details", "Show this step's diagnostics and output in full", inspect::details),
        command(&["T"], "theme", "Choose a theme", files::pick_theme),
    ]).about_ir(),
    section("Debugging", &[
        command(&["W"], "why", "Tell where this op came from and what it became", trace::why),
        command(&["*"], "follow", "Follow this op through every step, or stop", follow::toggle),
        command(&["^"], "follow-named", "Follow a layer, op or function by its name", follow::by_name),
        command(&[";"], "rules", "List what this step did by its rules, or stop", rules::toggle),
        command(&["B"], "blame", "Show or hide the step that made each line", trace::blame),
        command(&["F"], "find", "Count an op, dialect, type or symbol at every step", trace::find),
        command(&["p"], "open-step", "Step through this pass's patterns, or stop", trace::open_step).needs(TraceRewrites),
        command(&["H"], "attempts", "Show or hide the patterns that did not match", trace::attempts).needs(TraceRewrites),
        command(&["X"], "blockers", "List the ops that the target cannot take", suggest::blockers),
        command(&["+"], "suggest", "Find passes that remove this op or mend this step", suggest::suggest).needs(RunPasses),
        command(&["m"], "reduce", "Shrink the failure to a small reproducer", reduce::reduce).needs(RunPasses),
    ]).about_ir(),
    section("Understanding", &[
        command(&["Y"], "explain", "Explain this op's dialect and types, and this pass", learn::explain),
        command(&["M"], "graph", "Show the dataflow graph, then the blocks, then neither", learn::cycle_graph).about_ir(),
        command(&["%"], "chart", "Show or hide the chart of ops by dialect", learn::toggle_chart).about_ir(),
        command(&["."], "next-note", "Go to the next note, or back to the tour", learn::next_note),
        command(&[","], "previous-note", "Go to the previous note", learn::previous_note),
        command(&["\""], "write-note", "Write or change the note on this step", learn::write_note),
        command(&["~"], "tours", "Open a recent file, a tour or a sample", start::start_screen),
    ]),
    section("Numbers", &[
        command(&["Q"], "quantization", "Show or hide scales, and the error of each weight and layer", quant::toggle),
        command(&["#"], "data", "Choose the data to calibrate and measure on", quant::choose_data),
        command(&["="], "diverge", "Go to the first step that changes the outputs", quant::diverge),
    ]),
    section("The pipeline", &[
        command(&["a"], "add-pass", "Add a pass after this step", |app| edit::add(app, app.doc.state)).needs(RunPasses),
        command(&["i"], "insert-pass", "Insert a pass before this step", |app| edit::add(app, app.doc.state.saturating_sub(1))).needs(RunPasses),
        command(&["A"], "add-recipe", "Add a recipe's passes after this step", edit::add_recipe).needs(RunPasses),
        command(&["o"], "options", "Change this pass's options", edit::options).needs(RunPasses),
        command(&["t"], "disable", "Disable or enable this step", edit::toggle),
        command(&["D", "delete"], "delete", "Delete this step", edit::delete),
        command(&["J", "shift-down"], "move-later", "Move this step later", |app| edit::shift(app, 1)),
        command(&["K", "shift-up"], "move-earlier", "Move this step earlier", |app| edit::shift(app, -1)),
        command(&["u"], "undo", "Undo the last edit", edit::undo),
        command(&["U", "ctrl-r"], "redo", "Redo it", edit::redo),
    ]),
    section("Files", &[
        command(&["s"], "save-recipe", "Save the pipeline as a recipe", files::save_recipe),
        command(&["y"], "copy-command", "Copy the equivalent mlir-opt command", files::copy_command),
        command(&["x"], "export", "Export this step", export::export),
        command(&["E"], "open-reproducer", "Open the crash reproducer that this log holds", files::open_reproducer),
        command(&["e"], "edit", "Open $EDITOR at this op's source", files::edit_source),
    ]),
    section("General", &[
        command(&["_"], "zoom", "Fill the screen with this pane, or show all panes", |app| app.is_zoomed ^= true),
        command(&[":", "ctrl-p"], "palette", "Run a command by its name", dispatch::palette),
        command(&["?", "f1"], "help", "Show the keys", help::show),
        command(&["I"], "install-engine", "Install the engine that is missing", install::install_engine),
        command(&["ctrl-l"], "redraw", "Draw the screen again", |app| app.effects.push(Effect::Redraw)),
        command(&["ctrl-z"], "suspend", "Go to the shell for a while", |app| app.effects.push(Effect::Suspend)),
        command(&["ctrl-c"], "interrupt", "Cancel the run, or else quit", files::interrupt),
        command(&["q"], "quit", "Quit", files::quit),
    ]),
    section("In the list of rules", &[
        command(&["]"], "next-example", "Go to the next example of this rule", |app| rules::shift_example(app, 1)),
        command(&["["], "previous-example", "Go to the previous example", |app| rules::shift_example(app, -1)),
    ]).only_in(|view| matches!(view, View::Rules(_))),
    section("In the quantization view", &[
        command(&["tab"], "next-page", "Turn between tensors, weights, layers, findings and outputs", |app| quant::turn_page(app, 1)),
        command(&["shift-tab"], "previous-page", "The same, backwards", |app| quant::turn_page(app, 4)),
        command(&["down", "j"], "next-row", "Select the next row", |app| quant::move_by(app, 1)),
        command(&["up", "k"], "previous-row", "Select the previous row", |app| quant::move_by(app, -1)),
        command(&["pagedown", "ctrl-d"], "rows-down", "Move down a page", |app| quant::page(app, 1)),
        command(&["pageup", "ctrl-u"], "rows-up", "Move up a page", |app| quant::page(app, -1)),
        command(&["home", "g"], "first-row", "Select the first row", |app| quant::move_by(app, isize::MIN)),
        command(&["end", "G"], "last-row", "Select the last row", |app| quant::move_by(app, isize::MAX)),
        command(&["enter"], "go-to-op", "Go to this row's op", quant::go_to_op).needs(HoldOps),
        command(&["f"], "keep-in-float", "Keep this layer in float, or quantize it again", quant::keep_in_float),
        command(&["c"], "per-channel", "Switch between per-channel and per-tensor weights", quant::switch_per_channel),
        command(&["F"], "float-model", "Choose the float model of an input that is quantized", quant::choose_float),
        command(&["esc"], "close-view", "Close the view, which stops its work", quant::toggle),
    ]).only_in(|view| matches!(view, View::Quant(_))),
];
