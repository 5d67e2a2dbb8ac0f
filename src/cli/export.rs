//! `passwalk export`

use std::io::IsTerminal;
use std::path::Path;

use anyhow::{Result, ensure};

use super::session::{Session, chosen_state};
use super::{Passed, args, report};
use crate::engine::protocol::Target;
use crate::export::{Destination, Format, NativeExport, Product};
use crate::pipeline::{Action, Plan, Step};
use crate::text::plural;
use crate::timeline::Route;

pub fn export(args: &args::Export) -> Result<Passed> {
    let target =
        Target { triple: args.target.clone(), cpu: args.cpu.clone(), opt_level: args.opt_level };
    let is_native = args.to.code().is_some();
    ensure!(
        is_native || target == Target::default(),
        "--target, --cpu and -O do not apply to {}",
        args.to.name()
    );
    let mut session = Session::open(&args.input, &args.passes)?;
    let cases = session.cases.len();
    ensure!(cases == 1, "{} has {cases} cases: choose one with --case", session.project.input.name);
    let destination = if args.output == Path::new("-") {
        ensure!(
            args.to.is_text() || !std::io::stdout().is_terminal(),
            "{} is not text: give -o a file",
            args.to.name()
        );
        ensure!(args.header.is_none(), "--header needs -o to be a file");
        None
    } else {
        Some(Destination::new(
            args.to,
            &args.output,
            args.header.as_deref(),
            &session.project.files(),
        )?)
    };
    if is_native {
        crate::export::check_target(&mut session.walk.worker, &target)?;
    }

    let (route, loaded) = session.load(session.cases.start)?;
    let state = chosen_state(&route, args.step)?;
    report::diagnostics(&route, 0, &loaded);
    if !loaded.succeeded() {
        return Ok(false);
    }
    let failed = session.advance(&route, 1..state + 1, |_, _| Ok(()))?;
    let product = match (args.to, failed) {
        // Written above all when a step fails.
        (Format::Reproducer, _) => {
            session.revive()?;
            Some(session.walk.reproducer(&route, failed.unwrap_or(state))?)
        }
        (_, Some(_)) => None,
        (format, None) if is_native => {
            compile(&mut session, &route, state, NativeExport { format, target }, args.no_lower)?
        }
        (format, None) => Some(session.walk.save(format, session.project.print)?),
    };
    match (&product, destination) {
        (Some(product), Some(destination)) => {
            destination.write(product)?;
            report::progress(&format!("wrote {destination}"));
        }
        (Some(product), None) => report::raw_output(&product.bytes)?,
        (None, _) => {}
    }
    Ok(product.is_some() && failed.is_none())
}

/// Goes on from `state` through the missing lowering to the export step.
fn compile(
    session: &mut Session,
    route: &Route,
    state: usize,
    export: NativeExport,
    no_lower: bool,
) -> Result<Option<Product>> {
    let mut plan = Plan { steps: route.plan.steps[..state].to_vec() };
    if !no_lower {
        let inventory = session.walk.inventory()?;
        let lowering = Plan::lowering(&mut session.walk.worker, &inventory)?;
        session.walk.prepare(&lowering)?;
        if !lowering.steps.is_empty() {
            let names: Vec<String> = lowering.steps.iter().map(Step::name).collect();
            report::progress(&format!(
                "lowering in {}, from step {}: {}",
                plural(names.len(), "more step"),
                state + 1,
                names.join(", ")
            ));
        }
        plan.steps.extend(lowering.steps);
    }
    plan.steps.push(Step::new(Action::Export(export)));
    let route = Route::new(route.source.clone(), plan);
    let mut product = None;
    session.advance(&route, state + 1..route.last_state() + 1, |_, outcome| {
        product = outcome.product;
        Ok(())
    })?;
    Ok(product)
}
