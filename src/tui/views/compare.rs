//! The view of a second run, or the last build's, beside this one: their aligned steps take the place of the steps.

use std::sync::Arc;

use anyhow::Context;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use rustc_hash::FxHashMap;

use super::{Jump, View, ViewBehaviour};
use crate::debug::compare::{self, Likeness, Pairing};
use crate::debug::last_build::{self, KeptRun};
use crate::diff::{Mark, Side, Sides};
use crate::engine::protocol::{Severity, ViewStyle};
use crate::project::second_run;
use crate::timeline::{Live, Route};
use crate::tui::draw::{Hint, PaneTitles, ends, span, title};
use crate::tui::state::{
    App, Callback, ComparisonResult, Document, Focus, Panes, Sublist, TaskContext, TaskHandle,
    TaskKind, Tasks, find_beyond,
};

const MOST_KEPT: usize = 8;

pub struct CompareView {
    other: Other,
    /// Whether a file has changed that only the other run may depend on.
    pub is_outdated: bool,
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

#[derive(Clone)]
enum Other {
    /// A second run, by the words that the user typed. It is the side after.
    Named(Vec<String>),
    /// It is the side before, so that a diff shows what the new build does.
    LastBuild(Arc<KeptRun>),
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
    let build = app.doc.rebuilds.build.clone();
    app.say("opening the second run…");
    let find_routes = move |live: &Live, _: &_| {
        let other =
            second_run::route(&project, &choice, (case, &route.plan), &typed, live.engines());
        let built = |other: Route| Route::new(other.source.with_build(&build), other.plan);
        Ok(other.map(|other| Sides([route, Arc::new(built(other))])))
    };
    app.tasks.start(TaskKind::Lookup, find_routes, |app, routes| match routes {
        Ok(routes) => start_judging(app, others, routes),
        Err(error) => failed(app, error),
    });
}

/// Opens the comparison with the last build's run, or closes it.
pub fn toggle_last_build(app: &mut App) {
    if matches!(&app.view, View::Compare(CompareView { other: Other::LastBuild(_), .. })) {
        app.doc.code.forget_place();
        return app.close_view();
    }
    let (run, rebuilds) = (&app.doc.run, &mut app.doc.rebuilds);
    let Some(kept) = rebuilds.last_run.clone() else {
        return app.say("no tool, plug-in or file in a pass's options has changed so far");
    };
    if kept.route.source.input_key != run.route.source.input_key {
        return app.say("the last build ran on another input or case, so it cannot be compared");
    }
    if !run.progress.is_settled {
        rebuilds.reopening = Some(Box::new(toggle_last_build));
        return app.say("the comparison opens once the steps have run");
    }
    let routes = Sides([kept.route.clone(), run.route.clone()]);
    let outcomes = (0..=run.route.last_state()).map(|state| run.outcome(state).cloned());
    let (old, route, outcomes) = (kept.clone(), run.route.clone(), Vec::from_iter(outcomes));
    let judging = app.tasks.start_owned((), move |live, task| {
        let print = |state| live.snapshot(&route, state, old.style);
        last_build::judge(&old, (&route, &outcomes), print, |pairing| tell(task, pairing))
    });
    show(app, Other::LastBuild(kept), routes, judging);
}

fn start_judging(app: &mut App, others: Vec<String>, routes: Sides<Arc<Route>>) {
    let (both, style) = (routes.clone(), app.doc.style);
    let judging = app.tasks.start_owned((), move |live, task| {
        let mut walks = Sides([live.blank(&both[Side::Before])?, live.blank(&both[Side::After])?]);
        walks.0.iter_mut().for_each(|walk| walk.set_cancel_token(&task.cancel_token));
        let routes = Sides::from_fn(|side| &*both[side]);
        compare::judge(walks, routes, style, |pairing, _| tell(task, pairing))
    });
    show(app, Other::Named(others), routes, judging);
}

fn tell(task: &TaskContext, pairing: Pairing) -> anyhow::Result<()> {
    task.post(|app| {
        if let View::Compare(view) = &mut app.view
            && let Some(news) = view.add_judged(pairing)
        {
            app.say(news);
        }
    });
    anyhow::ensure!(!task.cancel_token.is_cancelled(), "stopped");
    Ok(())
}

fn show(app: &mut App, other: Other, routes: Sides<Arc<Route>>, judging: TaskHandle) {
    let pairings = compare::align(Sides::from_fn(|side| &*routes[side]));
    (app.notice, app.doc.tally) = (None, None);
    app.doc.code.forget_place();
    app.open_view(View::Compare(CompareView {
        other,
        is_outdated: false,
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
    /// Makes the same comparison with a new run, unless the user has opened another view by then.
    pub fn reopening(&self) -> Callback {
        let other = self.other.clone();
        Box::new(|app| match other {
            _ if !matches!(app.view, View::Steps(_)) => {}
            Other::Named(others) => open(app, others, |app, error| app.report(&error)),
            Other::LastBuild(_) => toggle_last_build(app),
        })
    }

    /// Whether the last build ran other passes, so that a difference need not be the build's.
    fn has_other_passes(&self) -> bool {
        let [old, new] = &self.routes.0;
        old.plan.calls(0..old.last_state()) != new.plan.calls(0..new.last_state())
    }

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
        let own = if let Other::Named(_) = self.other { Side::Before } else { Side::After };
        self.is_outdated || self.routes[own].keys != doc.run.route.keys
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
        let (routes, other) = (self.routes.clone(), self.other.clone());
        self.comparing = Some(tasks.start_owned(key, move |live, task| {
            let routes = Sides::from_fn(|side| &*routes[side]);
            let comparison = compare_pairing(live, &other, routes, &pairing, key.style);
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
            &match &self.other {
                Other::Named(others) => format!("Against {}", others.join(" ")),
                Other::LastBuild(_) => "Against the last build".into(),
            },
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
        let is_last_build = matches!(self.other, Other::LastBuild(_));
        let passes =
            if is_last_build && self.has_other_passes() { ", with other passes" } else { "" };
        let names = match app.layout.panes {
            Panes::Unified if is_last_build => {
                [String::new(), format!("The last build{passes} → this one, at {other}")]
            }
            _ if is_last_build => {
                [format!("The last build{passes}: {this}"), format!("This build: {other}")]
            }
            Panes::Unified if this == other => {
                [String::new(), format!("This run → the other, at {this}")]
            }
            Panes::Unified => [String::new(), format!("{this} → the other's {other}")],
            _ => [format!("This run: {this}"), format!("The other: {other}")],
        };
        let likeness = self.selected_pairing().map(|pairing| self.other.describe(pairing.likeness));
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

impl Other {
    fn describe(&self, likeness: Likeness) -> String {
        match (self, likeness) {
            (Self::LastBuild(_), Likeness::Failed(Sides([true, false]))) => {
                "only the last build fails".into()
            }
            (Self::LastBuild(_), Likeness::Failed(Sides([false, true]))) => {
                "only this build fails".into()
            }
            _ => likeness.to_string(),
        }
    }
}

fn compare_pairing(
    live: &Live,
    other: &Other,
    routes: Sides<&Route>,
    pairing: &Pairing,
    style: ViewStyle,
) -> ComparisonResult {
    let snapshot = |side: Side| match (other, side, pairing.states[side]) {
        (Other::LastBuild(kept), Side::Before, state) => {
            kept.snapshots[state].clone().context("The last build's IR at this step was not kept.")
        }
        (Other::LastBuild(kept), Side::After, state) => {
            live.snapshot(routes[side], state, kept.style)
        }
        (Other::Named(_), _, state) => {
            live.inspect(routes[side], state, |walk| compare::snapshot(walk, routes, style))
        }
    };
    let compared = snapshot(Side::Before)
        .and_then(|this| pairing.compare(routes, Sides([this, snapshot(Side::After)?])));
    compared.map(Arc::new).map_err(|error| match pairing.likeness {
        Likeness::Failed(_) => {
            format!("Here {}, and leaves no IR.", other.describe(pairing.likeness))
        }
        _ => format!("{error:#}"),
    })
}
