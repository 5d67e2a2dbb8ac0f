//! A step that is opened: its rewrites take the place of the steps.

use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use super::App;
use super::job::Job;
use super::steps::Sublist;
use crate::debug::rewrites::{Rewrites, Tracer};
use crate::engine::protocol::{RewriteKind, ViewStyle};
use crate::sync::lock;
use crate::timeline::{Comparison, Key};

const MOST_KEPT: usize = 96;

type Made = Result<Arc<Comparison>, String>;

pub struct Inside {
    /// `None` while the pass is being traced.
    pub rewrites: Option<Arc<Rewrites>>,
    /// The entries that are listed, each with its number unless it is an attempt.
    pub rows: Vec<(usize, Option<usize>)>,
    pub list: Sublist,
    pub shows_attempts: bool,
    pub findings: Arc<Vec<String>>,
    /// The state of the step.
    key: Key,
    tracer: Option<Arc<Mutex<Tracer>>>,
    batch: usize,
    made: FxHashMap<(usize, ViewStyle), Made>,
    is_comparing: bool,
    /// Its cancel token holds the tracer's workers too.
    _job: Job,
}

impl Inside {
    pub fn entry(&self) -> Option<(&Rewrites, usize)> {
        Some((self.rewrites.as_deref()?, self.rows.get(self.list.selected)?.0))
    }

    /// Stays on the same entry, or goes to the next that is listed.
    pub fn fill(&mut self, shows_attempts: bool, entry: usize) {
        let Some(rewrites) = &self.rewrites else { return };
        let mut number = 0;
        let row = |at: usize| {
            let is_counted = rewrites.trace.entries[at].kind != RewriteKind::Attempt;
            number += usize::from(is_counted);
            (at, is_counted.then_some(number))
        };
        (self.rows, self.shows_attempts) =
            (rewrites.listed(shows_attempts).map(row).collect(), shows_attempts);
        self.list = Sublist::new(self.rows.len());
        self.list.select(self.rows.partition_point(|row| row.0 < entry));
    }

    /// Where the pass went wrong, if it did.
    pub fn go_to_trouble(&mut self) -> bool {
        let Some(rewrites) = self.rewrites.clone() else { return false };
        let trouble = rewrites.trouble();
        if let Some(at) = trouble {
            self.fill(
                self.shows_attempts || rewrites.trace.entries[at].kind == RewriteKind::Attempt,
                at,
            );
        }
        trouble.is_some()
    }
}

impl App {
    pub fn open_step(&mut self) {
        let (route, state, outcome) =
            (self.route.clone(), self.state, self.outcome(self.state).cloned());
        let job = self.start_job(move |live, line| {
            let trace = || {
                let walk = live.reach(&route, state - 1, &line.cancel_token)?;
                let mut tracer = Tracer::new(walk, &route, state, outcome.as_deref())?;
                anyhow::Ok((tracer.list()?, tracer))
            };
            let traced = trace();
            line.post(move |app| match (traced, &mut app.inside) {
                (Ok((rewrites, tracer)), Some(inside)) => {
                    (inside.findings, inside.batch) =
                        (Arc::new(rewrites.findings()), tracer.batch());
                    (inside.rewrites, inside.tracer) =
                        (Some(Arc::new(rewrites)), Some(Arc::new(Mutex::new(tracer))));
                    inside.fill(false, 0);
                    inside.go_to_trouble();
                }
                (traced, inside) => {
                    *inside = None;
                    traced.err().iter().for_each(|error| app.report(error));
                }
            });
            Ok(())
        });
        (self.base, self.versus) = (None, None);
        self.inside = Some(Inside {
            rewrites: None,
            rows: Vec::new(),
            list: Sublist::new(0),
            shows_attempts: false,
            findings: Arc::default(),
            key: self.route.keys[self.state],
            tracer: None,
            batch: 1,
            made: FxHashMap::default(),
            is_comparing: false,
            _job: job,
        });
    }

    /// Whether a rewrite or a pair of runs is on screen, and not a step.
    pub fn is_aside(&self) -> bool {
        self.versus.is_some() || self.inside.as_ref().is_some_and(|inside| inside.entry().is_some())
    }

    pub fn sublist(&mut self) -> Option<&mut Sublist> {
        self.inside
            .as_mut()
            .map(|inside| &mut inside.list)
            .or(self.versus.as_mut().map(|versus| &mut versus.list))
    }

    pub(super) fn close_stale_step(&mut self) {
        let key =
            self.route.keys.get(self.state).filter(|_| self.route.action(self.state).is_some());
        self.inside.take_if(|inside| Some(&inside.key) != key);
        self.versus.take_if(|versus| versus.routes.0[0].keys != self.route.keys);
    }

    /// Returns the selected entry's comparison if it is ready. It and those near it are made next.
    pub(super) fn request_rewrite(&mut self) -> Option<Made> {
        let (inside, style) = (self.inside.as_mut()?, self.style);
        let (rewrites, tracer) = inside.rewrites.clone().zip(inside.tracer.clone())?;
        let selected = inside.rows.get(inside.list.selected)?.0;
        let made = inside.made.get(&(selected, style)).cloned();
        if made.is_some() && inside.list.is_newly_selected() {
            let entry = &rewrites.trace.entries[selected];
            self.code.start_afresh();
            entry
                .op_id
                .filter(|_| !entry.kind.has_diff())
                .into_iter()
                .for_each(|op| self.code.aim_at(op));
        }
        let near = &inside.rows[inside.list.selected.saturating_sub(inside.batch / 4)..];
        let near = near.iter().take(inside.batch.max(2)).map(|row| row.0);
        let mut wanted: Vec<usize> =
            near.filter(|&at| !inside.made.contains_key(&(at, style))).collect();
        // The first answer should not wait for the rest.
        wanted.retain(|&at| made.is_some() || inside.batch > 8 || at == selected);
        let is_urgent = |&at: &usize| {
            inside.rows[inside.list.selected..]
                .iter()
                .take(2 + inside.batch / 4)
                .any(|row| row.0 == at)
        };
        if !inside.is_comparing && wanted.iter().any(is_urgent) {
            inside.is_comparing = true;
            let work = move |_: &_| {
                Ok((lock(&tracer).compare(&rewrites, &wanted, style), wanted, rewrites))
            };
            self.jobs += 1;
            self.spawn(work, move |app, compared| {
                app.jobs -= 1;
                let Some((inside, (made, wanted, rewrites))) =
                    app.inside.as_mut().zip(compared.ok())
                else {
                    return;
                };
                if inside.rewrites.as_ref().is_some_and(|own| Arc::ptr_eq(own, &rewrites)) {
                    inside.file(&wanted, style, made);
                }
            });
        }
        made
    }
}

impl Inside {
    fn file(&mut self, entries: &[usize], style: ViewStyle, made: anyhow::Result<Vec<Comparison>>) {
        self.is_comparing = false;
        if self.made.len() > MOST_KEPT.min(self.batch * 4) {
            let near = &self.rows[self.list.selected.saturating_sub(self.batch)..];
            self.made
                .retain(|key, _| near.iter().take(self.batch * 2 + 1).any(|row| row.0 == key.0));
        }
        let keys = entries.iter().map(|&at| (at, style));
        match made {
            Ok(made) => self.made.extend(keys.zip(made.into_iter().map(Arc::new).map(Ok))),
            Err(error) => self.made.extend(keys.map(|key| (key, Err(format!("{error:#}"))))),
        }
    }
}
