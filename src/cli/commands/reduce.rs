//! `passwalk reduce`

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::cli::args::Subject;
use crate::cli::{Passed, output};
use crate::debug::reduce;
use crate::session::Workers;
use crate::text::plural;
use crate::timeline::CancelToken;
use crate::timeline::stepper::StepRun;

/// Progress is written this often when standard error is a file.
const LOGGING: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub subject: Subject,
    /// The reproducer to write. The text for a bug report goes beside it, with the ending .txt
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
}

pub fn run(args: &Args) -> Result<Passed> {
    let mut session = args.subject.open(Workers::Many)?;
    let destination = reduce::destination(&args.output, &session.project.files())?;
    let (route, loaded) = session.load(session.only_case()?)?;
    let failure = match loaded.succeeded() {
        true => session.walk.advance(&route, 1..=route.last_state()).err().map(|failed| *failed),
        false => Some(StepRun { state: 0, outcome: loaded }),
    };
    let StepRun { state, outcome } =
        failure.context("no step fails, so there is nothing to reduce")?;
    session.observer.step_ended(&route, state, &outcome)?;

    let (mut walk, cancel_token) = (session.blank()?, CancelToken::default());
    walk.set_cancel_token(&cancel_token);
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP])?;
    std::thread::spawn(move || signals.forever().for_each(|_| cancel_token.cancel()));
    let (bar, mut logged) = (output::spinner(), Instant::now());
    let mut progress = |size, tests| {
        let message = format!("down to {size} after {}; Ctrl-C keeps that", plural(tests, "test"));
        if !std::io::stderr().is_terminal() && logged.elapsed() > LOGGING {
            output::progress(&message);
            logged = Instant::now();
        }
        bar.set_message(message);
    };
    let reduction =
        reduce::reduce(walk, &route, (state, Arc::new(outcome)), &destination, &mut progress)?;
    drop(bar);
    output::progress(&format!("{reduction}\nwrote {destination}"));
    if args.subject.json {
        output::json(&reduction)?;
    } else {
        output::raw(reduction.report.as_bytes())?;
    }
    Ok(true)
}
