//! The view of what one step did: its rules take the place of the steps, each with its examples.

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;

use super::{View, ViewBehaviour};
use crate::diff::Rules;
use crate::timeline::{Comparison, Key};
use crate::tui::draw::{Hint, ends, row, span, title};
use crate::tui::state::{App, Document, Focus, Sublist};

pub struct RulesView {
    step: Key,
    /// The rules, with the comparison whose ops their examples are. `None` until that is laid out by lineage.
    shown: Option<(Arc<Comparison>, Rules)>,
    list: Sublist,
    /// An index into the selected rule's examples.
    example: usize,
    findings: Arc<Vec<String>>,
}

pub fn toggle(app: &mut App) {
    if matches!(app.view, View::Rules(_)) {
        app.focus = Focus::Code;
        return app.close_view();
    }
    app.close_view();
    let [before, after] = app.doc.compared(app.doc.state).0;
    if !(before + 1..=after).any(|state| app.doc.run.has_new_module(state)) {
        return app.say("nothing changed here; } goes to the next step that changed something");
    }
    let (step, list) = (app.doc.run.route.keys[app.doc.state], Sublist::new(0));
    // Unlike other views, this one is about whatever two steps are being compared.
    app.view =
        View::Rules(RulesView { step, shown: None, list, example: 0, findings: Arc::default() });
}

/// Goes to another example of the selected rule, and round at the end.
pub fn shift_example(app: &mut App, by: isize) {
    let View::Rules(view) = &mut app.view else { return };
    let Some(rule) = view.shown.as_ref().and_then(|(_, rules)| rules.rules.get(view.list.selected))
    else {
        return;
    };
    view.example = (view.example as isize + by).rem_euclid(rule.examples.len() as isize) as usize;
    view.show_example(&mut app.doc);
}

impl RulesView {
    fn show_example(&mut self, doc: &mut Document) {
        let Some((comparison, rules)) = &self.shown else { return };
        let rule = rules.rules.get(self.list.selected);
        if let Some(&(side, item)) = rule.and_then(|rule| rule.examples.get(self.example)) {
            doc.code.jump_to(side, comparison.diff.outlines[side].item(item).line);
            doc.code.needs_centring = true;
        }
        self.findings = Arc::new(
            rule.map(ToString::to_string).into_iter().chain(rules.untouched_line()).collect(),
        );
    }
}

impl ViewBehaviour for RulesView {
    fn is_stale(&self, doc: &Document) -> bool {
        doc.run.route.keys.get(doc.state) != Some(&self.step)
    }

    fn list(&self) -> Option<&Sublist> {
        Some(&self.list)
    }

    fn list_mut(&mut self) -> Option<&mut Sublist> {
        Some(&mut self.list)
    }

    fn findings(&self) -> Arc<Vec<String>> {
        self.findings.clone()
    }

    fn move_cursor(&mut self, doc: &mut Document) -> bool {
        let current = doc.code.comparison.as_ref().zip(doc.code.rules());
        let is_current = |(shown, known): &(Arc<Comparison>, Rules)| {
            current
                .is_some_and(|(comparison, rules)| Arc::ptr_eq(shown, comparison) && known == rules)
        };
        if !self.shown.as_ref().is_some_and(is_current) {
            self.shown = current.map(|(comparison, rules)| (comparison.clone(), rules.clone()));
            let selected = self.list.selected;
            self.list = Sublist::new(current.map_or(0, |(_, rules)| rules.rules.len()));
            self.list.select(selected);
        }
        let has_moved = self.shown.is_some() && self.list.is_newly_selected();
        if has_moved {
            self.example = 0;
            self.show_example(doc);
        }
        has_moved
    }

    fn draw_list(&self, app: &App, area: Rect, screen: &mut Buffer) {
        let (theme, step) =
            (&app.theme, app.doc.run.route.step(app.doc.state).map(|step| step.name()));
        let name = format!("Rules of {} {}", app.doc.state, step.unwrap_or_default());
        let rules = self.shown.as_ref().map_or(&[][..], |(_, rules)| &rules.rules);
        let place = rules
            .get(self.list.selected)
            .map(|rule| format!("example {}/{}", self.example + 1, rule.count));
        title(app, area, &name, &place.unwrap_or_default(), app.focus == Focus::Steps, screen);
        if rules.is_empty() {
            let text = match &self.shown {
                Some(_) => " it changed no op that is shown",
                None if app.is_idle() => " this step cannot be traced",
                None => " tracing…",
            };
            return ends(row(area, 1), span(text, theme.dim).into(), Line::default(), screen);
        }
        for ((index, rule), area) in
            rules.iter().enumerate().skip(self.list.top).zip(area.rows().skip(1))
        {
            let is_selected = index == self.list.selected;
            if is_selected {
                screen.set_style(area, theme.selected);
            }
            let line = vec![
                span(if is_selected { "▶" } else { " " }, theme.accent),
                span(rule.head(), if is_selected { Style::new().bold() } else { Style::new() }),
                span(
                    rule.others().map(|others| format!("; {others}")).unwrap_or_default(),
                    theme.dim,
                ),
            ];
            ends(area, line.into(), Line::default(), screen);
        }
    }

    fn hints(&self) -> Option<&'static [Hint]> {
        const HINTS: &[Hint] = &[
            Hint::new("←→", "rule"),
            Hint::new("[ ]", "example"),
            Hint::new("Esc", "back to the steps"),
            Hint::new("*", "follow"),
            Hint::new("Tab", "pane"),
        ];
        Some(HINTS)
    }
}
