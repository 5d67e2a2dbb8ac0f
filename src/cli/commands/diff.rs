//! `passwalk diff`

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};
use std::thread::{self, JoinHandle};

use anyhow::{Result, ensure};

use crate::cli::diff_text::{write_diff, write_rows, write_rules};
use crate::cli::output::{self, BOLD, DIM, Styled};
use crate::cli::{Passed, Passes};
use crate::diff::Diff;
use crate::engine::protocol::ViewStyle;
use crate::input::Input;
use crate::ir::Outline;
use crate::session::answers::diff::{DiffRecord, Diffs, Layout, PendingDiff};
use crate::session::{Workers, chosen_state};
use crate::sync::lower_priority;

#[derive(clap::Args)]
pub struct Args {
    /// MLIR text or bytecode, a model, a log, a folder of dumps, or - for standard input
    pub input: PathBuf,
    /// A second file of IR text, to compare with the first without an engine
    #[arg(conflicts_with_all = ["pipeline", "recipe", "engine", "case", "flags", "step", "generic", "locations", "follow", "layout", "rules"])]
    pub after: Option<PathBuf>,
    #[command(flatten)]
    pub passes: Passes,
    /// Only this step
    #[arg(long, value_name = "N")]
    pub step: Option<usize>,
    /// Unchanged lines to show around each change
    #[arg(short = 'U', long, value_name = "LINES", default_value_t = crate::present::listing::CONTEXT)]
    pub context: usize,
    /// Compare the generic form
    #[arg(long)]
    pub generic: bool,
    /// Compare locations too
    #[arg(long)]
    pub locations: bool,
    /// Only this layer, op, @function or %value, with all that it came from and becomes
    #[arg(long, value_name = "TEXT", conflicts_with = "layout")]
    pub follow: Option<String>,
    /// How to tell which op became which
    #[arg(long, value_enum, default_value_t)]
    pub layout: LayoutChoice,
    /// Print only what each step did, by its rules
    #[arg(long, conflicts_with = "layout")]
    pub rules: bool,
    /// Print the numbers of ops and the rules as one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum LayoutChoice {
    /// Trace each pass, and set each op beside the ops that replaced it
    #[default]
    Lineage,
    /// Compare only the texts, which is quicker
    Text,
}

/// How far the passes may run ahead of the printing. Each step in hand is a process and a thread.
const STEPS_IN_HAND: usize = 4;

/// Diffs that are being made, in the order in which they are printed.
type Queue = SyncSender<JoinHandle<Result<Shown>>>;

enum Shown {
    Text(Vec<u8>),
    Record(Option<DiffRecord>),
}

pub fn run(args: &Args) -> Result<Passed> {
    let (queue, in_order) = mpsc::sync_channel::<JoinHandle<Result<Shown>>>(STEPS_IN_HAND);
    let printing = thread::spawn(move || -> Result<(Vec<DiffRecord>, bool)> {
        let (mut diffs, mut has_text) = (Vec::new(), false);
        for making in in_order {
            match join(making)? {
                Shown::Record(record) => diffs.extend(record),
                Shown::Text(text) => {
                    has_text |= !text.is_empty();
                    std::io::stdout().write_all(&text)?
                }
            }
        }
        Ok((diffs, has_text))
    });
    let passed = match &args.after {
        Some(after) => compare_files(args, after, queue),
        None => compare_steps(args, queue),
    };
    let ((diffs, has_text), passed) = (join(printing)?, passed?);
    if args.json {
        output::json(&Diffs { diffs })?;
    } else if let Some(name) = args.follow.as_ref().filter(|_| passed && !has_text) {
        let steps =
            if args.step.is_some() { "this step does not touch" } else { "no step touches" };
        Styled::new(std::io::stdout()).line(BOLD, &format!("{steps} {name}"))?;
    }
    Ok(passed)
}

fn compare_files(args: &Args, after: &Path, queue: Queue) -> Result<Passed> {
    let (before, json, context) = (args.input.as_path(), args.json, args.context);
    let [old, new] = [before, after].map(|path| {
        let path = path.to_owned();
        thread::spawn(move || {
            let input = Input::read(&path)?;
            ensure!(
                input.is_ir_text(),
                "{} is not IR text; `passwalk run` prints it as such",
                input.name
            );
            Ok(Arc::new(Outline::parse(input.bytes)))
        })
    });
    let heading = format!("{} → {}", before.display(), after.display());
    let _ = queue.send(thread::spawn(move || {
        let diff = Diff::new(join(old)?, join(new)?);
        if json {
            return Ok(Shown::Record(Some(DiffRecord {
                step: 1,
                counts: diff.counts,
                rules: None,
                pass: None,
            })));
        }
        let mut text = Styled::new(Vec::new());
        if !diff.is_empty() {
            text.line(BOLD, &format!("{heading}: {}", diff.counts))?;
            write_diff(&mut text, &diff, context)?;
        }
        Ok(Shown::Text(text.out))
    }));
    Ok(true)
}

fn compare_steps(args: &Args, queue: Queue) -> Result<Passed> {
    ensure!(args.step != Some(0), "step 0 is the input, so it has no diff");
    let mut session = args.passes.open(&args.input, Workers::One)?;
    let style = ViewStyle { generic: args.generic, locations: args.locations };
    let (json, context) = (args.json, (!args.rules).then_some(args.context));
    session.follows_ops = args.layout == LayoutChoice::Lineage;
    let enqueue = |pending: PendingDiff| {
        let show = move || match json {
            true => pending.record().map(Shown::Record),
            false => step_text(&pending, context).map(Shown::Text),
        };
        let show_later = move || {
            lower_priority(None);
            show()
        };
        queue.send(thread::spawn(show_later)).is_ok()
    };
    if args.follow.is_some() {
        session.only_case()?;
    }
    let mut passed = true;
    for case in session.cases.clone() {
        let (route, loaded) = session.load(case)?;
        let (first, last) = (args.step.unwrap_or(1), chosen_state(&route, args.step)?);
        output::diagnostics(&route, 0, &loaded);
        ensure!(
            !loaded.succeeded() || first <= last,
            "there are no passes: give -p, --recipe, or a second file to compare with"
        );
        let layout = match (args.follow.as_ref().filter(|_| loaded.succeeded()), args.layout) {
            (Some(text), _) => Layout::Following(session.follow(&route, text)?.into()),
            (None, LayoutChoice::Lineage) => Layout::Lineage,
            (None, LayoutChoice::Text) => Layout::Text,
        };
        passed &= loaded.succeeded()
            && session.skip_to_diff(&route, first, &layout)?
            && session.diff_steps(&route, first..=last, case, style, &layout, enqueue)?;
    }
    Ok(passed)
}

/// Without a `context`, no line of IR is written.
fn step_text(pending: &PendingDiff, context: Option<usize>) -> Result<Vec<u8>> {
    let status = pending.outcome.status();
    let case = pending.case.map(|number| format!("case {number}, ")).unwrap_or_default();
    let mut heading = format!("{case}step {}: {}: ", pending.state, pending.step.title());
    let mut text = Styled::new(Vec::new());
    let step = pending.diff()?;
    if pending.is_left_out(step.as_ref()) {
        return Ok(text.out);
    }
    let Some(step) = step else {
        let unseen = if pending.outcome.report.locations_changed {
            " (only locations changed; see --locations)"
        } else {
            ""
        };
        text.line(DIM, &format!("{heading}{status}{unseen}"))?;
        return Ok(text.out);
    };
    heading.extend(pending.outcome.went_wrong().then_some("failed, "));
    heading.extend(step.is_hidden.then_some("seen only in generic form, "));
    text.line(BOLD, &format!("{heading}{}", step.counts()))?;
    step.rules().iter().try_for_each(|rules| write_rules(&mut text, rules))?;
    match (context, &step.narrowed) {
        (None, _) => {}
        (Some(_), Some(part)) => write_rows(&mut text, &step.diff, &part.rows)?,
        (Some(context), None) => write_diff(&mut text, &step.diff, context)?,
    }
    text.out.push(b'\n');
    Ok(text.out)
}

fn join<T>(thread: JoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
