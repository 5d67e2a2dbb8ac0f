//! `passwalk run`

use anyhow::Result;

use super::session::{Session, chosen_state};
use super::{Passed, args, report};

pub fn run(args: &args::Run) -> Result<Passed> {
    let mut session = Session::open(&args.input, &args.passes)?;
    let mut passed = true;
    for case in session.cases.clone() {
        if case > session.cases.start {
            report::raw_output(b"// -----\n")?;
        }
        let (route, loaded) = session.load(case)?;
        let state = chosen_state(&route, args.step)?;
        report::diagnostics(&route, 0, &loaded);
        let echo =
            |_, outcome: crate::timeline::Outcome| Ok(report::raw_output(&outcome.output.stdout)?);
        if loaded.succeeded() && session.advance(&route, 1..state + 1, echo)?.is_none() {
            report::raw_output(&session.walk.print(session.project.print)?)?;
        } else {
            passed = false;
        }
    }
    Ok(passed)
}
