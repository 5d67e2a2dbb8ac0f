//! `passwalk export`

use std::io::IsTerminal;
use std::path::Path;

use anyhow::{Result, ensure};

use super::session::{Session, chosen_state};
use super::{Passed, args, report};
use crate::engine::protocol::Target;
use crate::export::{self, Destination, ExportStep, Format};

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

    let (route, loaded) = session.load(case)?;
    let state = chosen_state(&route, args.step)?;
    report::diagnostics(&route, 0, &loaded);
    if !loaded.succeeded() {
        return Ok(false);
    }
    let failed = session.advance(&route, 1..state + 1, |_, _| Ok(()))?;
    let product = match (format, failed) {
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
            destination.write(product)?;
            report::progress(&format!("wrote {destination}"));
        }
        (Some(product), None) => report::raw_output(&product.bytes)?,
        (None, _) => {}
    }
    Ok(product.is_some() && failed.is_none())
}
