//! A second run beside this one: their aligned steps take the place of the steps.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::App;
use super::job::Job;
use super::steps::Sublist;
use crate::debug::compare::{self, Likeness, Pairing};
use crate::diff::{Side, Sides};
use crate::engine::protocol::ViewStyle;
use crate::project::second_run;
use crate::timeline::{Comparison, Live, Route};

const MOST_KEPT: usize = 8;

type Made = Result<Arc<Comparison>, String>;

pub struct CompareView {
    /// As the user typed it.
    pub others: Vec<String>,
    pub routes: Sides<Arc<Route>>,
    pub pairings: Vec<Pairing>,
    /// How many of those have been judged.
    pub judged: usize,
    pub list: Sublist,
    is_seeking: bool,
    made: FxHashMap<([usize; 2], ViewStyle), Made>,
    comparing: Option<(([usize; 2], ViewStyle), Job)>,
    _job: Job,
}

impl CompareView {
    pub fn pairing(&self) -> &Pairing {
        &self.pairings[self.list.selected]
    }

    pub fn first_difference(&self) -> Option<usize> {
        compare::first_difference(&self.pairings[..self.judged])
    }

    /// A difference at a step that only one run has may not last.
    fn is_settled_at(&self, first: usize) -> bool {
        self.judged == self.pairings.len()
            || self.pairings[first..self.judged].iter().any(|pairing| pairing.is_level)
    }
}

impl App {
    /// `failed` gets an error in what was typed.
    pub fn compare_with(
        &mut self,
        others: Vec<String>,
        failed: impl FnOnce(&mut App, anyhow::Error) + Send + 'static,
    ) {
        let (project, choice, case, own, typed) = (
            self.project.clone(),
            self.choice.clone(),
            self.case,
            self.route.clone(),
            others.clone(),
        );
        self.say("opening the second run…");
        let open = move |live: &Live| {
            Ok(second_run::route(&project, &choice, (case, &own.plan), &typed, live.engines())
                .map(|other| Sides([own, Arc::new(other)])))
        };
        self.in_background(open, |app, routes| match routes {
            Ok(routes) => app.start_versus(others, routes),
            Err(error) => failed(app, error),
        });
    }

    fn start_versus(&mut self, others: Vec<String>, routes: Sides<Arc<Route>>) {
        let (both, style) = (routes.clone(), self.style);
        let job = self.start_job(move |live, line| {
            let mut walks =
                Sides([live.blank(&both[Side::Before])?, live.blank(&both[Side::After])?]);
            walks.0.iter_mut().for_each(|walk| walk.set_cancel_token(&line.cancel_token));
            compare::judge(walks, Sides::from_fn(|side| &*both[side]), style, |pairing, _| {
                line.post(|app| app.note_pairing(pairing));
                anyhow::ensure!(!line.cancel_token.is_cancelled(), "stopped");
                Ok(())
            })
        });
        let pairings = compare::align(Sides::from_fn(|side| &*routes[side]));
        (self.notice, self.inside, self.base, self.tally) = (None, None, None, None);
        self.code.start_afresh();
        let list = Sublist::new(pairings.len());
        self.versus = Some(CompareView {
            others,
            routes,
            pairings,
            judged: 0,
            list,
            is_seeking: true,
            made: FxHashMap::default(),
            comparing: None,
            _job: job,
        });
    }

    fn note_pairing(&mut self, pairing: Pairing) {
        let Some(versus) = &mut self.versus else { return };
        versus.pairings[versus.judged] = pairing;
        versus.judged += 1;
        // Once the user has moved, nothing is gone to unasked.
        versus.is_seeking &= versus.list.selected == 0;
        match versus.first_difference() {
            Some(first) if versus.is_seeking && versus.is_settled_at(first) => {
                versus.is_seeking = false;
                versus.list.select(first);
                self.say("this is the first step at which they differ; Esc ends the comparison");
            }
            None if versus.judged == versus.pairings.len() => {
                self.say("they agree wherever both have IR; Esc ends the comparison")
            }
            _ => {}
        }
    }

    /// Returns the two runs' IR at the selected pairing, if that is ready.
    pub(super) fn request_pairing(&mut self) -> Option<Made> {
        let (versus, style) = (self.versus.as_mut()?, self.style);
        let pairing = versus.pairings[..versus.judged].get(versus.list.selected)?.clone();
        if pairing.likeness == Likeness::Unknown {
            return Some(Err("One of the runs has no IR at this step.".into()));
        }
        let key = (pairing.states.0, style);
        if let Some(made) = versus.made.get(&key).cloned() {
            if versus.list.is_newly_selected() {
                self.code.start_afresh();
            }
            return Some(made);
        }
        if versus.comparing.as_ref().is_none_or(|comparing| comparing.0 != key) {
            let routes = versus.routes.clone();
            let job = self.start_job(move |live, line| {
                let routes = Sides::from_fn(|side| &*routes[side]);
                let snapshot = |side: Side| {
                    live.inspect(routes[side], pairing.states[side], |walk| {
                        compare::snapshot(walk, routes, style)
                    })
                };
                let made = snapshot(Side::Before).and_then(|own| {
                    pairing.compare(routes, Sides([own, snapshot(Side::After)?])).map(Arc::new)
                });
                let made = made.map_err(|error| {
                    if let Likeness::Failed(_) = pairing.likeness {
                        format!("Here {}, and leaves no IR.", pairing.likeness)
                    } else {
                        format!("{error:#}")
                    }
                });
                line.post(move |app| {
                    let Some(versus) = &mut app.versus else { return };
                    let is_full = versus.made.len() >= MOST_KEPT;
                    versus.made.retain(|_, _| !is_full);
                    versus.made.insert(key, made);
                    versus.comparing = None;
                });
                Ok(())
            });
            self.versus.as_mut()?.comparing = Some((key, job));
        }
        None
    }
}
