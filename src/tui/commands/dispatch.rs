//! Finds the command that a key or a name stands for, and runs it if the engine is able to.

use super::bindings::keys_of;
use super::table::{Command, SECTIONS, Section};
use crate::engine::Ability;
use crate::tui::state::{App, Choice, Picker};

/// A command, with the section of the table that lists it.
#[derive(Clone, Copy)]
struct Listed {
    section: &'static Section,
    command: &'static Command,
}

pub fn run_key(app: &mut App, key: &str) {
    if let Some(listed) = bound_to(app, key) {
        run(app, listed);
    }
}

pub fn run_named(app: &mut App, name: &str) {
    let found = in_view(app).find(|listed| listed.command.name == name);
    if let Some(listed) = found {
        run(app, listed);
    }
}

/// Whether the key's command needs an ability that the engine lacks.
pub fn is_refused(app: &App, key: &str) -> bool {
    // The footer asks this of every hint, and most commands can never be refused.
    let may_be_refused = in_view(app).any(|listed| {
        listed.command.needs != Ability::Read && keys_of(app, listed.command).contains(&key)
    });
    may_be_refused
        && bound_to(app, key).is_some_and(|listed| app.doc.require(listed.command.needs).is_err())
}

/// A command that the engine is not able to run is listed with the reason.
pub fn palette(app: &mut App) {
    let commands: Vec<Listed> = in_view(app).collect();
    let choices = commands.iter().map(|Listed { command, .. }| {
        let key = keys_of(app, command).first().copied().unwrap_or("no key");
        let detail = match app.doc.require(command.needs) {
            Ok(()) => format!("{}  ({key})", command.help),
            Err(refusal) => format!("Not here: {refusal}"),
        };
        Choice::new(command.name, detail)
    });
    Picker::open(app, "Commands", choices.collect(), move |app, choice| run(app, commands[choice]));
}

/// The commands of the open view and of every view, in the table's order.
fn in_view(app: &App) -> impl DoubleEndedIterator<Item = Listed> {
    let sections = SECTIONS.iter().filter(|section| (section.applies_in)(&app.view));
    sections
        .flat_map(|section| section.commands.iter().map(move |command| Listed { section, command }))
}

/// A view's own commands come last in the table, and take their keys from the others.
fn bound_to(app: &App, key: &str) -> Option<Listed> {
    in_view(app).rfind(|listed| keys_of(app, listed.command).contains(&key))
}

fn run(app: &mut App, Listed { section, command }: Listed) {
    if let Err(refusal) = app.doc.require(command.needs) {
        return app.complain(refusal.to_string());
    }
    if app.view.hides_ir() && (section.is_about_ir || command.is_about_ir) {
        app.close_view();
    }
    (command.run)(app);
}
