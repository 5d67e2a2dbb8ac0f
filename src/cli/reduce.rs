//! `passwalk reduce`

use std::io::IsTerminal;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::json;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::session::{Session, announce};
use super::{Passed, args, report};
use crate::debug::reduce;
use crate::text::plural;
use crate::timeline::CancelToken;

/// Into a file, progress is written this often.
const LOGGING: Duration = Duration::from_secs(2);

pub fn reduce(args: &args::Reduce) -> Result<Passed> {
    let mut session = Session::open_for_many(&args.subject.input, &args.subject.passes)?;
    let destination = reduce::destination(&args.output, &session.project.files())?;
    let (route, loaded) = session.load(session.only_case()?)?;
    let later = (1..=route.last_state())
        .filter_map(|state| Some((state, session.walk.run(&route, state)?)));
    let failure = [(0, loaded)].into_iter().chain(later).find(|(_, outcome)| !outcome.succeeded());
    let (state, outcome) = failure.context("no step fails, so there is nothing to reduce")?;
    announce(&route, state, &outcome)?;

    let (mut walk, cancel_token) = (session.blank()?, CancelToken::default());
    walk.set_cancel_token(&cancel_token);
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP])?;
    std::thread::spawn(move || signals.forever().for_each(|_| cancel_token.cancel()));
    let (bar, mut logged) = (report::spinner(), Instant::now());
    let mut progress = |size, tests| {
        let message = format!("down to {size} after {}; Ctrl-C keeps that", plural(tests, "test"));
        if !std::io::stderr().is_terminal() && logged.elapsed() > LOGGING {
            report::progress(&message);
            logged = Instant::now();
        }
        bar.set_message(message);
    };
    let reduction =
        reduce::reduce(walk, &route, (state, Arc::new(outcome)), &destination, &mut progress)?;
    drop(bar);
    report::progress(&format!("{reduction}\nwrote {destination}"));
    if args.subject.json {
        let reduce::Reduction { before, after, tests, was_stopped, report } = reduction;
        report::json_output(
            &json!({ "before": before, "after": after, "tests": tests, "stopped": was_stopped, "report": report }),
        )?;
    } else {
        report::raw_output(reduction.report.as_bytes())?;
    }
    Ok(true)
}
