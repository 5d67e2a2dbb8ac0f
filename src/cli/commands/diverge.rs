//! `passwalk diverge`

use anstyle::Style;
use anyhow::Result;

use crate::cli::Passed;
use crate::cli::args::Subject;
use crate::cli::output::{self, BOLD, Styled};
use crate::debug::diverge::{Search, Tolerance};
use crate::export::Format;
use crate::present::divergence;
use crate::session::Workers;
use crate::session::answers::diverge::Divergence;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub subject: Subject,
    /// An output may move by this, plus --rtol times its size
    #[arg(long, value_name = "X", default_value_t = Tolerance::default().absolute, value_parser = tolerance)]
    pub atol: f64,
    /// The part of the tolerance that grows with the output
    #[arg(long, value_name = "X", default_value_t = Tolerance::default().relative, value_parser = tolerance)]
    pub rtol: f64,
}

pub fn run(args: &Args) -> Result<Passed> {
    let mut session = args.subject.open(Workers::Many)?;
    session.project.aim_at(Format::Stablehlo);
    let Some(route) = session.load_only_case()? else {
        return output::unanswered(&args.subject, "steps");
    };
    let tolerance = Tolerance { absolute: args.atol, relative: args.rtol };
    let mut search = Search::new(&mut session.walk, &route, tolerance)?;
    let (bar, mut has_failed) = (output::spinner(), false);
    search.run(&mut session.walk, |state, outcome| {
        has_failed |= !outcome.succeeded();
        bar.set_message(format!("running step {state} of {}", route.last_state()));
        bar.suspend(|| session.observer.step_ended(&route, state, outcome))
    })?;
    drop(bar);

    if args.subject.json {
        output::json(&Divergence::new(&search, &route))?;
    } else {
        let (lines, conclusion) = divergence::lines(&search, &route);
        let mut out = Styled::new(std::io::stdout());
        lines.iter().try_for_each(|line| out.line(Style::new(), line))?;
        out.line(BOLD, &conclusion)?;
    }
    Ok(!has_failed && search.has_answer())
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|number| (0.0..f64::INFINITY).contains(number))
        .ok_or("expected a number, 0 or more")
}
