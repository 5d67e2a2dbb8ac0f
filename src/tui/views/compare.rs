//! The view of a second run beside this one: their aligned steps take the place of the steps.

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use rustc_hash::FxHashMap;

use super::{Jump, View, ViewBehaviour};
use crate::debug::compare::{self, Likeness, Pairing};
use crate::diff::{Mark, Side, Sides};
use crate::engine::protocol::{Severity, ViewStyle};
use crate::project::second_run;
use crate::timeline::{Live, Route};
use crate::tui::draw::{Hint, PaneTitles, ends, span, title};
use crate::tui::state::{
    App, ComparisonResult, Document, Focus, Panes, Sublist, TaskHandle, TaskKind, Tasks,
    find_beyond,
};

const MOST_KEPT: usize = 8;

pub struct CompareView {
    /// The words that name the second run, as the user typed them.
    others: Vec<String>,
    routes: Sides<Arc<Route>>,
    pairings: Vec<Pairing>,
    /// How many of the pairings have been judged.
    judged: usize,
    list: Sublist,
    /// Whether the first difference is still to be selected.
    is_seeking: bool,
    comparisons: FxHashMap<ComparisonKey, ComparisonResult>,
    comparing: Option<TaskHandle<ComparisonKey>>,
    _judging: TaskHandle,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ComparisonKey {
    /// The state of each run.
    states: [usize; 2],
    style: ViewStyle,
}

/// Opens the run that `others` names. `failed` gets an error in those words.
pub fn open(
    app: &mut App,
    others: Vec<String>,
    failed: impl FnOnce(&mut App, anyhow::Error) + Send + 'static,
) {
    let (project, choice, case) = (app.doc.project.clone(), app.doc.choice.clone(), app.doc.case);
    let (route, typed) = (app.doc.run.route.clone(), others.clone());
    app.say("opening the second run…");
    let find_routes = move |live: &Live, _: &_| {
        let other =
            second_run::route(&project, &choice, (case, &route.plan), &typed, live.engines());
        Ok(other.map(|other| Sides([route, Arc::new(other)])))
    };
    app.tasks.start(TaskKind::Lookup, find_routes, |app, routes| match routes {
        Ok(routes) => start_judging(app, others, routes),
        Err(error) => failed(app, error),
    });
}

fn start_judging(app: &mut App, others: Vec<String>, routes: Sides<Arc<Route>>) {
    let (both, style) = (routes.clone(), app.doc.style);
    let judging = app.tasks.start_owned((), move |live, task| {
        let mut walks = Sides([live.blank(&both[Side::Before])?, live.blank(&both[Side::After])?]);
        walks.0.iter_mut().for_each(|walk| walk.set_cancel_token(&task.cancel_token));
        compare::judge(walks, Sides::from_fn(|side| &*both[side]), style, |pairing, _| {
            task.post(|app| {
                if let View::Compare(view) = &mut app.view
                    && let Some(news) = view.add_judged(pairing)
                {
                    app.say(news);
                }
            });
            anyhow::ensure!(!task.cancel_token.is_cancelled(), "stopped");
            Ok(())
        })
    });
    let pairings = compare::align(Sides::from_fn(|side| &*routes[side]));
    (app.notice, app.doc.tally) = (None, None);
    app.doc.code.forget_place();
    app.open_view(View::Compare(CompareView {
        others,
        routes,
        list: Sublist::new(pairings.len()),
        pairings,
        judged: 0,
        is_seeking: true,
        comparisons: FxHashMap::default(),
        comparing: None,
        _judging: judging,
    }));
}

impl CompareView {
    /// The selected pairing, once it has been judged.
    fn selected_pairing(&self) -> Option<&Pairing> {
        self.pairings[..self.judged].get(self.list.selected)
    }

    fn first_difference(&self) -> Option<usize> {
        compare::first_difference(&self.pairings[..self.judged])
    }

    /// A difference at a step that only one run has may not last.
    fn is_settled_at(&self, first: usize) -> bool {
        self.judged == self.pairings.len()
            || self.pairings[first..self.judged].iter().any(|pairing| pairing.is_level)
    }

    /// Returns what there is to tell the user.
    fn add_judged(&mut self, pairing: Pairing) -> Option<&'static str> {
        self.pairings[self.judged] = pairing;
        self.judged += 1;
        // Once the user has moved, the selection is theirs.
        self.is_seeking &= self.list.selected == 0;
        match self.first_difference() {
            Some(first) if self.is_seeking && self.is_settled_at(first) => {
                self.is_seeking = false;
                self.list.select(first);
                Some("this is the first step at which they differ; Esc ends the comparison")
            }
            None if self.judged == self.pairings.len() => {
                Some("they agree wherever both have IR; Esc ends the comparison")
            }
            _ => None,
        }
    }

    fn jump_to(&mut self, row: Option<usize>, if_none: &'static str) -> Jump {
        let Some(row) = row else { return Jump::Nowhere(if_none) };
        self.list.select(row);
        Jump::Done
    }
}

impl ViewBehaviour for CompareView {
    fn is_stale(&self, doc: &Document) -> bool {
        self.routes[Side::Before].keys != doc.run.route.keys
    }

    fn shows_step(&self) -> bool {
        false
    }

    fn shows_one_run(&self) -> bool {
        false
    }

    fn list(&self) -> Option<&Sublist> {
        Some(&self.list)
    }

    fn list_mut(&mut self) -> Option<&mut Sublist> {
        Some(&mut self.list)
    }

    fn comparison(&mut self, doc: &mut Document) -> Option<ComparisonResult> {
        let pairing = self.selected_pairing()?;
        if pairing.likeness == Likeness::Unknown {
            return Some(Err("One of the runs has no IR at this step.".into()));
        }
        let key = ComparisonKey { states: pairing.states.0, style: doc.style };
        let comparison = self.comparisons.get(&key)?.clone();
        if self.list.is_newly_selected() {
            doc.code.forget_place();
        }
        Some(comparison)
    }

    fn schedule(&mut self, doc: &Document, tasks: &mut Tasks) {
        let pairing =
            self.selected_pairing().filter(|pairing| pairing.likeness != Likeness::Unknown);
        let Some(pairing) = pairing.cloned() else { return };
        let key = ComparisonKey { states: pairing.states.0, style: doc.style };
        if self.comparisons.contains_key(&key)
            || self.comparing.as_ref().is_some_and(|task| task.subject == key)
        {
            return;
        }
        let routes = self.routes.clone();
        self.comparing = Some(tasks.start_owned(key, move |live, task| {
            let comparison =
                compare_pairing(live, Sides::from_fn(|side| &*routes[side]), &pairing, key.style);
            task.post(move |app| {
                let View::Compare(view) = &mut app.view else { return };
                if view.comparisons.len() >= MOST_KEPT {
                    view.comparisons.clear();
                }
                view.comparisons.insert(key, comparison);
                view.comparing = None;
            });
            Ok(())
        }));
    }

    fn go_to_change(&mut self, forward: bool) -> Jump {
        let is_change =
            |&row: &usize| self.pairings[row].likeness != self.pairings[row - 1].likeness;
        let row = find_beyond(self.list.selected, 1..self.judged.max(1), forward, is_change);
        self.jump_to(row, "the difference is the same at every step that way")
    }

    fn go_to_failure(&mut self) -> Jump {
        self.jump_to(self.first_difference(), "they have not differed so far")
    }

    fn draw_list(&self, app: &App, area: Rect, screen: &mut Buffer) {
        let (theme, count, first) = (&app.theme, self.pairings.len(), self.first_difference());
        let progress = if self.judged < count {
            format!("comparing {}/{count}", self.judged)
        } else {
            String::new()
        };
        title(
            app,
            area,
            &format!("Against {}", self.others.join(" ")),
            &progress,
            app.focus == Focus::Steps,
            screen,
        );
        let width = count.max(1).ilog10() as usize + 1;
        for ((at, pairing), area) in
            self.pairings.iter().enumerate().skip(self.list.top).zip(area.rows().skip(1))
        {
            let (sign, sign_style, style) = match pairing.likeness {
                _ if at >= self.judged => (" ", theme.dim, theme.dim),
                Likeness::Same | Likeness::SameParts => ("=", theme.dim, theme.dim),
                Likeness::Differs(_) => {
                    ("≠", theme.mark_style(Mark::Changed, Side::After).sign, Style::new())
                }
                Likeness::Failed(_) => ("✗", theme.severity(Severity::Error), Style::new()),
                Likeness::Unknown => ("?", theme.dim, theme.dim),
            };
            let is_selected = at == self.list.selected;
            if is_selected {
                screen.set_style(area, theme.selected);
            }
            let [this, other] = Side::BOTH.map(|side| {
                if pairing.moves[side] { pairing.states[side].to_string() } else { "-".into() }
            });
            let mut names: Vec<String> = Side::BOTH
                .into_iter()
                .filter_map(|side| pairing.step(&self.routes[side], side))
                .collect();
            names.dedup();
            let left = vec![
                span(if is_selected { "▶" } else { " " }, theme.accent),
                span(format!("{this:>width$} {other:>width$} "), theme.dim),
                span(sign, sign_style),
                span(
                    format!(" {}", names.join(" / ")),
                    if is_selected { style.bold() } else { style },
                ),
            ];
            ends(
                area,
                left.into(),
                span(if first == Some(at) { " first " } else { "" }, theme.accent).into(),
                screen,
            );
        }
    }

    fn titles(&self, app: &App) -> Option<PaneTitles> {
        let states = &self.pairings[self.list.selected].states;
        let [this, other] = Side::BOTH.map(|side| self.routes[side].label(states[side]));
        let names = match app.layout.panes {
            Panes::Unified if this == other => {
                [String::new(), format!("This run → the other, at {this}")]
            }
            Panes::Unified => [String::new(), format!("{this} → the other's {other}")],
            _ => [format!("This run: {this}"), format!("The other: {other}")],
        };
        let likeness = self.selected_pairing().map(|pairing| pairing.likeness.to_string());
        Some(PaneTitles {
            names: Sides(names),
            summary: likeness.unwrap_or("not compared yet".into()),
        })
    }

    fn hints(&self) -> Option<&'static [Hint]> {
        const HINTS: &[Hint] = &[
            Hint::new("←→", "step"),
            Hint::new("Esc", "end comparison"),
            Hint::new("f", "first difference"),
            Hint::new("[ ]", "change"),
            Hint::new("Tab", "pane"),
        ];
        Some(HINTS)
    }
}

fn compare_pairing(
    live: &Live,
    routes: Sides<&Route>,
    pairing: &Pairing,
    style: ViewStyle,
) -> ComparisonResult {
    let snapshot = |side: Side| {
        live.inspect(routes[side], pairing.states[side], |walk| {
            compare::snapshot(walk, routes, style)
        })
    };
    let compared = snapshot(Side::Before)
        .and_then(|this| pairing.compare(routes, Sides([this, snapshot(Side::After)?])));
    compared.map(Arc::new).map_err(|error| match pairing.likeness {
        Likeness::Failed(_) => format!("Here {}, and leaves no IR.", pairing.likeness),
        _ => format!("{error:#}"),
    })
}
