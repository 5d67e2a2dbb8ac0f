//! Commands for tours, notes, explanations and pictures.

use super::edit::with_catalog;
use super::start::start_screen;
use crate::ir::ItemKind;
use crate::pipeline::{Note, Step};
use crate::present::graph::{self, Aspect};
use crate::present::line::ShownLine;
use crate::teach::{dialects, types};
use crate::text::shortened;
use crate::tui::state::{App, Focus, Pager, Phase, Picture, Prompt, tour};

const MOST_TYPES: usize = 8;

pub fn next_note(app: &mut App) {
    let (at, count) = (app.doc.tour.at, app.doc.tour.notes.len());
    match app.doc.tour.phase {
        _ if count == 0 => app.say("there are no notes here; \" adds one, and ~ lists the tours"),
        Phase::Away | Phase::Asking => tour::go_to_note(app, at.min(count - 1), false),
        Phase::Telling if at + 1 < count => tour::go_to_note(app, at + 1, true),
        Phase::Telling if app.doc.tour.is_guided => start_screen(app),
        Phase::Telling => app.say("that was the last note"),
    }
}

pub fn previous_note(app: &mut App) {
    match app.doc.tour.notes.len() {
        0 => next_note(app),
        count => tour::go_to_note(
            app,
            app.doc
                .tour
                .at
                .min(count - 1)
                .saturating_sub((app.doc.tour.phase != Phase::Away).into()),
            false,
        ),
    }
}

pub fn write_note(app: &mut App) {
    let step = app.doc.run.route.plan.anchor_of(app.doc.state);
    let old_note = app.doc.tour.note().filter(|note| note.step == step);
    let old_index = old_note.map(|_| app.doc.tour.at);
    let text = old_note.map(|note| note.text.clone()).unwrap_or_default();
    let title = format!("Note on {}", app.doc.run.route.label(app.doc.state));
    let prompt = Prompt::new(title, text, move |app, text| {
        let (notes, plan, text) =
            (&mut app.doc.tour.notes, &app.doc.run.route.plan, text.trim().to_owned());
        match old_index.filter(|&at| at < notes.len()) {
            Some(at) if text.is_empty() => drop(notes.remove(at)),
            Some(at) => notes[at].text = text,
            None if text.is_empty() => return,
            None => {
                let at = notes
                    .iter()
                    .rposition(|note| plan.state_named(&note.step) <= Some(app.doc.state))
                    .map_or(0, |at| at + 1);
                notes.insert(at, Note { step, text, ..Note::default() });
            }
        }
        app.doc.tour.refresh();
        app.say("s saves the notes with the recipe, and x exports them in a report");
    });
    Prompt { help: "An op in backticks, such as `arith.addi`, is marked in the IR. An empty note is removed.".into(), ..prompt }.open(app);
}

pub fn toggle_chart(app: &mut App) {
    app.doc.picture = Some(Picture::Chart).filter(|&chart| app.doc.picture != Some(chart));
}

/// Shows the dataflow, then the blocks if there are several, then neither.
pub fn cycle_graph(app: &mut App) {
    let has_blocks = app.doc.code.comparison.as_ref().zip(app.doc.code.cursor_item()).is_some_and(
        |(shown, item)| {
            graph::scope_of(&shown.diff.outlines[app.doc.code.cursor.side], item, Aspect::Blocks)
                .is_some()
        },
    );
    app.doc.picture = match app.doc.picture {
        Some(Picture::Graph(Aspect::Data)) if has_blocks => Some(Picture::Graph(Aspect::Blocks)),
        Some(Picture::Graph(_)) => None,
        _ => Some(Picture::Graph(Aspect::Data)),
    };
    if has_blocks && app.doc.picture == Some(Picture::Graph(Aspect::Data)) {
        app.say("M again shows the blocks");
    }
}

pub fn explain(app: &mut App) {
    let mut sections = explain_line(app).unwrap_or_default();
    let show = |app: &mut App, mut sections: Vec<String>| {
        sections.extend(
            app.doc.tour.note().map(|note| format!("The note\n{}", note.text.replace('`', ""))),
        );
        Pager::open(app, "What this is", sections.join("\n\n"));
    };
    let Some(call) = app.doc.run.route.step(app.doc.state).and_then(Step::call) else {
        sections.extend(
            sections.is_empty().then(|| "Put the cursor on an op, or go to a pass.".into()),
        );
        return show(app, sections);
    };
    with_catalog(app, app.doc.state, move |app, catalog| {
        let manual = catalog
            .find(&call.name)
            .map_or("The engine does not describe it.".into(), |pass| pass.manual());
        let did =
            app.doc.summary().map(|summary| format!("\nHere: {summary}.")).unwrap_or_default();
        let (description, options) = manual.split_once("\n\n").unwrap_or((&manual, ""));
        let pass = format!(
            "The pass {}\n{}{did}\n\n{options}",
            call.name,
            description.trim_start_matches(&call.name).trim()
        );
        sections.insert(
            if app.focus == Focus::Code { sections.len() } else { 0 },
            pass.trim_end().into(),
        );
        show(app, sections);
    });
}

/// Explains the dialect of the cursor's op, and each type on its line.
fn explain_line(app: &App) -> Option<Vec<String>> {
    let (diff, side) = (&app.doc.code.comparison.as_ref()?.diff, app.doc.code.cursor.side);
    let (outline, cell) = (&diff.outlines[side], diff.rows.get(app.doc.code.cursor.row)?[side]?);
    let item =
        outline.owner(cell.line).filter(|&item| outline.item(item).kind != ItemKind::Line)?;
    let name = String::from_utf8_lossy(outline.name(item));
    let mut sections = vec![match name.split_once('.').map(|(dialect, _)| dialect) {
        _ if name.starts_with('^') => format!(
            "The block {name}\nA run of ops that is entered only at its top. A branch to it gives its arguments their values."
        ),
        _ if name.starts_with(['#', '!']) => format!(
            "The alias {name}\nA short name for an attribute or a type that is written in many places."
        ),
        dialect => {
            let dialect = dialect.unwrap_or(if name == "module" { "builtin" } else { "func" });
            format!(
                "{name}, of the {dialect} dialect\n{}",
                dialects::explain(dialect).unwrap_or("passwalk has no words for this dialect.")
            )
        }
    }];
    // A folded type is cut short, so the whole line is read unless it is very long.
    let whole = outline.line(cell.line);
    let line = if whole.len() < 1 << 20 {
        String::from_utf8_lossy(whole).into_owned()
    } else {
        ShownLine::new(diff, side, cell).text
    };
    for type_text in types::find(&line) {
        let section = types::explain(type_text).map(|words| {
            format!("{}\nIt is {}.", shortened(type_text, 100), words.trim_end_matches('.'))
        });
        sections.extend(
            section.filter(|section| !sections.contains(section) && sections.len() <= MOST_TYPES),
        );
    }
    Some(sections)
}
