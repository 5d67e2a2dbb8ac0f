//! `passwalk export`

use std::io::IsTerminal;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::session::{Session, announce, chosen_state};
use super::{Passed, args, report};
use crate::engine::protocol::{Target, ViewStyle};
use crate::export::{self, Destination, ExportStep, Format};
use crate::pipeline::Plan;
use crate::present::graph::dot;
use crate::report::Subject;
use crate::timeline::{Comparison, Route};

pub fn export(args: &args::Export) -> Result<Passed> {
    let (format, name) = (args.to, args.to.name());
    let machine = Target {
        triple: args.target.clone(),
        cpu: args.cpu.clone(),
        opt_level: args.opt_level,
        ..Target::default()
    };
    ensure!(
        format.is_for_llvm() || machine == Target::default(),
        "--target, --cpu and -O do not apply to {name}"
    );
    ensure!(
        format == Format::Stablehlo || args.target_version.is_none(),
        "--target-version does not apply to {name}"
    );
    let target = Target { stablehlo_version: args.target_version.clone(), ..machine };

    let mut session = Session::open(&args.input, &args.passes)?;
    let case = session.only_case()?;
    session.project.aim_at(format);
    session.follows_ops = format == Format::Html;
    let destination = if args.output == Path::new("-") {
        ensure!(
            format.is_text() || !std::io::stdout().is_terminal(),
            "{name} is not text: give -o a file"
        );
        ensure!(args.header.is_none(), "--header needs -o to be a file");
        None
    } else {
        Some(Destination::new(
            format,
            &args.output,
            args.header.as_deref(),
            &session.project.files(),
        )?)
    };
    if target.triple.is_some() || target.cpu.is_some() {
        export::check_target(&session.engines, &target)?;
    }

    let (mut route, loaded) = session.load(case)?;
    let mut state = chosen_state(&route, args.step)?;
    if format.is_for_llvm() && loaded.succeeded() {
        let chosen = Plan { steps: route.plan.steps[..state].to_vec() };
        let plan = chosen.clone().for_target(&session.engines, &target)?;
        if plan != chosen {
            session.walk.prepare(&plan)?;
            route = Route::new(route.source.clone(), plan);
            state = route.last_state();
        }
    }
    report::diagnostics(&route, 0, &loaded);
    if !loaded.succeeded() && format != Format::Html {
        return Ok(false);
    }
    let (mut failed, mut before) = (None, None);
    if format == Format::Dot && state > 0 {
        failed = session.advance(&route, 1..state, |_, _| Ok(()))?;
        before =
            failed.is_none().then(|| session.walk.snapshot(ViewStyle::default())).transpose()?;
    }
    if format != Format::Html && failed.is_none() {
        let first = if before.is_some() { state } else { 1 };
        failed = session.advance(&route, first..state + 1, |_, _| Ok(()))?;
    }
    let product = match (format, failed) {
        // It runs the steps itself, and shows one that fails.
        (Format::Html, _) => {
            let subject = Subject {
                route: &route,
                last: state,
                notes: &session.project.recipe.notes,
                float: None,
            };
            failed = loaded.went_wrong().then_some(0);
            let page =
                crate::report::html(&mut session.walk, loaded, &subject, |state, outcome| {
                    failed = failed.or(outcome.went_wrong().then_some(state));
                    announce(&route, state, outcome)
                });
            Some(page?.into())
        }
        (Format::Dot, None) => {
            let after = Arc::new(session.walk.snapshot(ViewStyle::default())?);
            Some(dot(&Comparison::new(before.map_or(after.clone(), Arc::new), after)).into())
        }
        // Written above all when a step fails.
        (Format::Reproducer, _) => {
            session.revive()?;
            Some(session.walk.reproducer(&route, failed.unwrap_or(state))?)
        }
        (_, Some(_)) => None,
        (Format::Mlir | Format::Bytecode, None) => {
            Some(session.walk.save(format, session.project.print)?)
        }
        (_, None) => {
            session.export(&route, state, ExportStep { format, target }, !args.no_lower)?
        }
    };
    match (&product, destination) {
        (Some(product), Some(destination)) => {
            crate::files::finish_writing(|| destination.write(product))?;
            report::progress(&format!("wrote {destination}"));
        }
        (Some(product), None) => report::raw_output(&product.bytes)?,
        (None, _) => {}
    }
    Ok(product.is_some() && failed.is_none())
}
