//! `passwalk export`

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::cli::{Passed, Passes, output};
use crate::debug::following::FollowRequest;
use crate::engine::protocol::Target;
use crate::export::Format;
use crate::present::graph::dot;
use crate::report;
use crate::session::Workers;
use crate::session::export::{ExportKind, ExportRequest, Exported};

#[derive(clap::Args)]
pub struct Args {
    /// MLIR text or bytecode, a model, a log, a folder of dumps, or - for standard input
    pub input: PathBuf,
    #[command(flatten)]
    pub passes: Passes,
    /// What to write:
    #[arg(long, value_name = "FORMAT")]
    pub to: Format,
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "FILE", required_unless_present = "update")]
    pub output: Option<PathBuf>,
    /// For lit-test, show how the input's failing CHECK lines would be rewritten, and ask whether to
    #[arg(long, conflicts_with_all = ["output", "step"])]
    pub update: bool,
    /// Write that change without asking
    #[arg(long, requires = "update")]
    pub yes: bool,
    /// The step to export; 0 is the input [default: the last]
    #[arg(long, value_name = "N")]
    pub step: Option<usize>,
    /// Do not add the lowering that is still missing
    #[arg(long)]
    pub no_lower: bool,
    /// Where the C header goes [default: FILE with the ending .h]
    #[arg(long, value_name = "FILE")]
    pub header: Option<PathBuf>,
    /// For html, open on this layer, op, @function or %value, with all that it came from and becomes
    #[arg(long, value_name = "TEXT")]
    pub follow: Option<String>,
    /// For html, the float model to compare with, if the input is quantized already
    #[arg(long, value_name = "MODEL", help_heading = "Data")]
    pub float: Option<PathBuf>,
    /// The target triple, such as aarch64-linux-gnu [default: this machine's]
    #[arg(long, visible_alias = "triple", value_name = "TRIPLE")]
    pub target: Option<String>,
    /// The CPU, such as cortex-a72 or native [default: the triple's baseline]
    #[arg(long, value_name = "NAME")]
    pub cpu: Option<String>,
    /// The oldest StableHLO that must read the artifact, such as 1.8.0 [default: XLA's own choice]
    #[arg(long, value_name = "VERSION")]
    pub target_version: Option<String>,
    /// LLVM's optimization level [default: 2, and 0 for llvm-ir]
    #[arg(short = 'O', long, value_name = "LEVEL", value_parser = clap::value_parser!(u8).range(0..=3))]
    pub opt_level: Option<u8>,
}

pub fn run(args: &Args) -> Result<Passed> {
    let (format, name, target) = (args.to, args.to.name(), target(args)?);
    let Some(output) = &args.output else {
        ensure!(format == Format::LitTest, "--update does not apply to {name}");
        return super::update_test::run(&args.input, &args.passes, args.yes);
    };
    let mut session = args.passes.open(&args.input, Workers::One)?;
    let (case, project) = (session.only_case()?, &session.project);
    let mut request = ExportRequest::new(format, project, project.style(), args.float.as_deref());
    (request.target, request.lowers) = (target, !args.no_lower);
    request.follow = args.follow.clone().map(FollowRequest::Named);
    let report_options = [("--float", args.float.is_some()), ("--follow", args.follow.is_some())];
    for (option, is_given) in report_options {
        ensure!(
            !is_given || request.kind() == ExportKind::Report,
            "{option} does not apply to {name}"
        );
    }
    let destination = if output == Path::new("-") {
        ensure!(
            format.is_text() || !std::io::stdout().is_terminal(),
            "{name} is not text: give -o a file"
        );
        ensure!(args.header.is_none(), "--header needs -o to be a file");
        None
    } else {
        request.folder = output.parent().map(Into::into);
        Some(request.destination(output, args.header.as_deref())?)
    };

    let start = session.start_export(&request, case, args.step)?;
    let Exported { product, has_failed } = match request.kind() {
        // A report shows an input that does not parse, as it does a step that fails.
        ExportKind::Report => report::export_session(&mut session, start, &request)?,
        _ if !start.loaded.succeeded() => return Ok(false),
        ExportKind::Graph => {
            let product = session.compare_for_graph(&start)?.map(|states| dot(&states).into());
            Exported { has_failed: product.is_none(), product }
        }
        _ => session.export(&request, &start)?,
    };
    match (&product, destination) {
        (Some(product), Some(destination)) => {
            crate::files::finish_writing(|| destination.write(product))?;
            output::progress(&format!("wrote {destination}"));
        }
        (Some(product), None) => output::raw(&product.bytes)?,
        (None, _) => {}
    }
    Ok(!has_failed)
}

fn target(args: &Args) -> Result<Target> {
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
    Ok(Target { stablehlo_version: args.target_version.clone(), ..machine })
}
