//! Commands that follow values and diagnostics, and open what is folded.

use std::fmt::Write;

use bstr::ByteSlice;

use crate::diff::Side;
use crate::engine::protocol::{Bytes, Diagnostic, request};
use crate::ir::{ItemId, Mention, Role, literal};
use crate::passes::syntax;
use crate::pipeline::Action;
use crate::present::line::ShownLine;
use crate::text::plural;
use crate::tui::state::{App, Choice, Focus, Occurrence, Pager, Picker, TaskContext, TaskKind};

pub fn pick_function(app: &mut App) {
    let Some(comparison) = app.doc.code.comparison.clone() else { return };
    let diff = &comparison.diff;
    let (mut choices, mut places) = (Vec::new(), Vec::new());
    for side in [Side::After, Side::Before] {
        let outline = &diff.outlines[side];
        let is_listed = |&id: &ItemId| {
            outline.is_function(id) && (side == Side::After || diff.partner(side, id).is_none())
        };
        for id in outline.ids().filter(is_listed) {
            let item = outline.item(id);
            let rows = diff.row_of(side, item.line).unwrap_or(0)
                ..diff.row_of(side, item.last_line).unwrap_or(0);
            let is_changed = diff.rows[rows].iter().any(|row| row.is_change());
            let change = if side == Side::Before {
                ", removed"
            } else if is_changed {
                ", changed"
            } else {
                ""
            };
            let detail = format!(
                "{}, {}{change}",
                outline.name(id).as_bstr(),
                plural((item.last_line - item.line + 1) as usize, "line")
            );
            choices.push(Choice::new(format!("@{}", outline.symbol(id).as_bstr()), detail));
            places.push((side, item.line));
        }
    }
    go_to_one(app, "Functions", choices, places, "there are no functions here");
}

/// Goes to the definition of a value, block, alias or function that the op names.
pub fn definition(app: &mut App) {
    let (Some(comparison), Some(item)) =
        (app.doc.code.comparison.clone(), app.doc.code.cursor_item())
    else {
        return;
    };
    let outline = &comparison.diff.outlines[app.doc.code.cursor.side];
    let definition_of = |used: &Mention| {
        let target = used.target.filter(|_| used.role != Role::Definition)?;
        let definitions =
            outline.mentions_of(target.item).filter(|named| named.role == Role::Definition);
        let named = definitions.clone().find(|named| named.target == Some(target));
        let line =
            named.map_or(outline.item(target.item).line, |named| outline.line_at(named.span.start));
        Some((outline.slice(used.span).to_str_lossy().into_owned(), line))
    };
    let mut found: Vec<(String, u32)> =
        outline.mentions_of(item).filter_map(definition_of).collect();
    for symbol in outline.symbols_in(item) {
        let defines =
            |&id: &ItemId| id != item && outline.symbol(id) == symbol && outline.is_declaration(id);
        found.extend(
            outline
                .ids()
                .find(defines)
                .map(|id| (format!("@{}", symbol.as_bstr()), outline.item(id).line)),
        );
    }
    go_to_line(app, "Definitions", found, "this op uses no values");
}

pub fn uses(app: &mut App) {
    let (Some(comparison), Some(item)) =
        (app.doc.code.comparison.clone(), app.doc.code.cursor_item())
    else {
        return;
    };
    let outline = &comparison.diff.outlines[app.doc.code.cursor.side];
    let is_use = |used: &&Mention| {
        used.role != Role::Definition && used.target.is_some_and(|target| target.item == item)
    };
    let describe = |used: &Mention| {
        (outline.slice(used.span).to_str_lossy().into_owned(), outline.line_at(used.span.start))
    };
    let mut found: Vec<(String, u32)> =
        outline.mentions.iter().filter(is_use).map(describe).collect();
    if outline.is_declaration(item) {
        let symbol = outline.symbol(item);
        let users = outline
            .text
            .find_iter(symbol)
            .filter_map(|at| outline.owner(outline.line_at(at as u32)));
        let users = users
            .filter(|&user| user != item && outline.symbols_in(user).any(|named| named == symbol));
        found.extend(users.map(|user| (format!("@{}", symbol.as_bstr()), outline.item(user).line)));
    }
    go_to_line(app, "Uses", found, "nothing uses this op's values");
}

fn go_to_line(app: &mut App, title: &str, mut found: Vec<(String, u32)>, if_none: &str) {
    let Some(comparison) = app.doc.code.comparison.clone() else { return };
    let side = app.doc.code.cursor.side;
    found.dedup();
    if let [(_, first), ..] = found[..]
        && found.iter().all(|other| other.1 == first)
    {
        return app.doc.code.jump_to(side, first);
    }
    let choice = |(name, line): &(String, u32)| {
        let text: String =
            comparison.diff.outlines[side].line(*line).trim_ascii().chars().take(200).collect();
        Choice::new(name, format!("{:>4}  {text}", line + 1))
    };
    let places = found.iter().map(|(_, line)| (side, *line)).collect();
    go_to_one(app, title, found.iter().map(choice).collect(), places, if_none);
}

fn go_to_one(
    app: &mut App,
    title: &str,
    choices: Vec<Choice>,
    places: Vec<(Side, u32)>,
    if_none: &str,
) {
    if places.is_empty() {
        return app.say(if_none);
    }
    Picker::open(app, title, choices, move |app, choice| {
        app.focus = Focus::Code;
        app.doc.code.jump_to(places[choice].0, places[choice].1);
    });
}

/// Shows the cursor's line whole, with its long literals and its withheld constants.
pub fn open_line(app: &mut App) {
    let cursor = app.doc.code.cursor;
    let Some(comparison) = app.doc.code.comparison.clone() else { return };
    let Some(cell) = comparison.diff.rows.get(cursor.row).and_then(|row| row[cursor.side]) else {
        return;
    };
    let line = comparison.diff.outlines[cursor.side].line(cell.line).trim_ascii();
    let title = format!("Line {}", cell.line + 1);
    let digests: Vec<u64> = literal::withheld_digests(line).collect();
    if !app.doc.decoded.sections.is_empty() {
        let sections: Vec<String> = app
            .doc
            .decoded
            .sections
            .iter()
            .map(|section| format!("{}\n{}", section.name, section.text))
            .collect();
        return Pager::open(app, title, format!("{}\n\n{}", sections.join("\n\n"), line.as_bstr()));
    }
    if digests.is_empty() {
        return Pager::open(app, title, line.to_str_lossy().into_owned());
    }
    let (route, state) = (app.doc.run.route.clone(), app.doc.compared(app.doc.state)[cursor.side]);
    let mut text = ShownLine::new(&comparison.diff, cursor.side, cell).text.trim_start().to_owned();
    app.say("printing the constant…");
    let fetch = move |live: &crate::timeline::Live, task: &TaskContext| {
        // A copy of the worker prints it, so that Esc can kill that and the other steps need not wait.
        let mut walk = live.reach(&route, state, &task.cancel_token)?;
        for digest in digests {
            let constant: Bytes = walk.worker.ask(request::Constant(digest))?;
            write!(text, "\n\n{}", constant.as_bstr())?;
        }
        Ok(text)
    };
    app.tasks.start(TaskKind::Lookup, fetch, |app, text| {
        app.notice = None;
        Pager::open(app, title, text);
    });
}

/// Goes through every diagnostic and each of its repeats.
pub fn next_diagnostic(app: &mut App) {
    let items = &app.doc.diagnostics.items;
    let next = match app.doc.diagnostics.visited {
        _ if items.is_empty() => return app.say("this step has no diagnostics"),
        Some(Occurrence { item, repeat }) if repeat + 1 < items[item].len() => {
            Occurrence { item, repeat: repeat + 1 }
        }
        Some(Occurrence { item, .. }) => Occurrence { item: (item + 1) % items.len(), repeat: 0 },
        None => Occurrence { item: 0, repeat: 0 },
    };
    visit(app, next);
}

/// Each call goes to the next repeat of the selected diagnostic.
pub fn open_diagnostic(app: &mut App) {
    let list = &app.doc.diagnostics;
    let Some(item) = list.lines.get(list.cursor).and_then(|line| line.item) else {
        return details(app);
    };
    let repeat = list
        .visited
        .filter(|visited| visited.item == item)
        .map_or(0, |visited| (visited.repeat + 1) % list.items[item].len());
    visit(app, Occurrence { item, repeat });
}

fn visit(app: &mut App, Occurrence { item, repeat }: Occurrence) {
    let list = &mut app.doc.diagnostics;
    list.visited = Some(Occurrence { item, repeat });
    list.cursor = list.lines.iter().position(|line| line.item == Some(item)).unwrap_or(0);
    list.top = list.cursor;
    let (diagnostic, count) = (list.items[item][repeat].clone(), list.items[item].len());
    match app.doc.code.line_of(&diagnostic) {
        Some((side, line)) => app.doc.code.jump_to(side, line),
        None if diagnostic.op_ids.iter().any(Option::is_some) => {
            return app.say("custom syntax hides its op; P shows the generic form");
        }
        None => return app.say("it points at no op in this IR"),
    }
    if let Some(frame) = diagnostic.frames.first().filter(|_| count > 1) {
        app.say(format!("{} of {count}, at {frame}", repeat + 1));
    }
}

pub fn details(app: &mut App) {
    let step = app.doc.run.route.step(app.doc.state);
    let mut sections = vec![match step.and_then(|step| step.pass()) {
        Some(pass) => syntax::format_one(&pass.alone),
        None => step.map_or_else(|| app.doc.project.input.name.clone(), |step| step.name()),
    }];
    if let Some(outcome) = app.doc.reported() {
        sections
            .extend(outcome.report.diagnostics.iter().map(|diagnostic| in_full(diagnostic, "")));
        sections.extend(
            [&outcome.output.stdout, &outcome.output.stderr]
                .map(|output| output.to_str_lossy().into_owned()),
        );
        if let Some((product, Action::Export(export))) =
            outcome.product.as_ref().zip(step.map(|step| &step.action))
        {
            let is_text = export.format.is_text();
            sections.extend(
                is_text
                    .then(|| product.bytes.to_str_lossy().into_owned())
                    .or(product.header.clone()),
            );
        }
    }
    sections.retain(|section| !section.is_empty());
    Pager::open(app, format!("Step {}", app.doc.state), sections.join("\n\n"));
}

fn in_full(diagnostic: &Diagnostic, indent: &str) -> String {
    let mut text = format!("{indent}{}: {}", diagnostic.severity, diagnostic.message);
    for (depth, frame) in diagnostic.frames.iter().enumerate() {
        let _ =
            write!(text, "\n{indent}  {} {frame}", if depth == 0 { "at" } else { "called from" });
    }
    diagnostic.notes.iter().for_each(|note| text.extend(["\n", &in_full(note, "  ")]));
    text
}
