//! `passwalk diff`

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::diff_text::write_diff;
use super::report::{self, BOLD, DIM, StyledOutput};
use super::session::{Session, chosen_state};
use super::{Passed, args};
use crate::diff::{Counts, Diff};
use crate::engine::protocol::ViewStyle;
use crate::input::Input;
use crate::ir::Outline;
use crate::timeline::{Route, Snapshot, Status, Walk};

/// How far the passes may run ahead of the printing. Each step in hand is a process.
const STEPS_IN_HAND: usize = 6;

pub fn diff(args: &args::Diff) -> Result<Passed> {
    let mut printer = Printer { args, out: StyledOutput::new(), diffs: Vec::new() };
    let passed = match &args.after {
        Some(after) => printer.compare_files(&args.input, after).map(|()| true)?,
        None => compare_steps(&mut printer)?,
    };
    printer.out.out.flush()?;
    if args.json {
        report::json_output(&json!({ "diffs": printer.diffs }))?;
    }
    Ok(passed)
}

/// A state on its way from the thread that runs passes to the thread that prints diffs.
struct Arrival {
    state: usize,
    status: Status,
    locations_changed: bool,
    /// `None` if its text is that of the state before, or if it has none.
    module: Option<Module>,
}

/// A copy of the worker, to print from while the passes go on; or else what it printed.
struct Module {
    copy: Option<Walk>,
    snapshot: Option<Arc<Snapshot>>,
}

impl Module {
    fn of(walk: &mut Walk, style: ViewStyle) -> Result<Self> {
        let copy = walk.fork();
        let snapshot = if copy.is_none() { Some(Arc::new(walk.snapshot(style)?)) } else { None };
        Ok(Self { copy, snapshot })
    }

    fn snapshot(&mut self, style: ViewStyle) -> Result<Option<Arc<Snapshot>>> {
        if self.snapshot.is_none() {
            self.snapshot = self.print(style)?;
        }
        Ok(self.snapshot.clone())
    }

    fn print(&mut self, style: ViewStyle) -> Result<Option<Arc<Snapshot>>> {
        self.copy.as_mut().map(|copy| Ok(Arc::new(copy.snapshot(style)?))).transpose()
    }
}

fn compare_steps(printer: &mut Printer) -> Result<Passed> {
    let args = printer.args;
    ensure!(args.step != Some(0), "step 0 is the input, so it has no diff");
    let mut session = Session::open(&args.input, &args.passes)?;
    let mut passed = true;
    for case in session.cases.clone() {
        let number = session.case_number(case);
        let (route, loaded) = session.load(case)?;
        let last = chosen_state(&route, args.step)?;
        report::diagnostics(&route, 0, &loaded);
        if !loaded.succeeded() {
            passed = false;
            continue;
        }
        ensure!(
            last > 0,
            "there are no passes: give -p, --recipe, or a second file to compare with"
        );
        let (sender, arrivals) = mpsc::sync_channel(STEPS_IN_HAND);
        let (ran, printed) = thread::scope(|scope| {
            let printing = scope.spawn(|| printer.print_steps(&route, number, arrivals));
            let ran = run_steps(
                &mut session,
                &route,
                args.step.unwrap_or(1)..last + 1,
                args.style(),
                sender,
            );
            (ran, printing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        printed?;
        passed &= ran?;
    }
    Ok(passed)
}

fn run_steps(
    session: &mut Session,
    route: &Route,
    states: std::ops::Range<usize>,
    style: ViewStyle,
    sender: SyncSender<Arrival>,
) -> Result<Passed> {
    if session.advance(route, 1..states.start, |_, _| Ok(()))?.is_some() {
        return Ok(false);
    }
    let module = Some(Module::of(&mut session.walk, style)?);
    let mut is_heard = sender
        .send(Arrival { state: 0, status: Status::Unchanged, locations_changed: false, module })
        .is_ok();
    for state in states {
        let Some(action) = route.action(state).filter(|_| is_heard) else { continue };
        let outcome = session.walk.run(action);
        report::diagnostics(route, state, &outcome);
        let differs =
            outcome.report.changed || (style.locations && outcome.report.locations_changed);
        let module = differs.then(|| Module::of(&mut session.walk, style)).transpose()?;
        is_heard = sender
            .send(Arrival {
                state,
                status: outcome.status(),
                locations_changed: outcome.report.locations_changed,
                module,
            })
            .is_ok();
        if !outcome.succeeded() {
            return Ok(false);
        }
    }
    Ok(true)
}

struct Printer<'a> {
    args: &'a args::Diff,
    out: StyledOutput,
    diffs: Vec<Value>,
}

impl Printer<'_> {
    fn compare_files(&mut self, before: &Path, after: &Path) -> Result<()> {
        let read = |path: &Path| {
            let input = Input::read(path)?;
            ensure!(
                !input.is_bytecode(),
                "{} is bytecode; `passwalk run` prints it as text",
                input.name
            );
            Ok(Arc::new(Outline::parse(input.bytes)))
        };
        let (old, new) = thread::scope(|scope| {
            let old = scope.spawn(|| read(before));
            let new = read(after);
            (old.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), new)
        });
        let diff = Diff::new(old?, new?);
        if self.args.json {
            self.diffs.push(counts_json(diff.counts, json!({ "step": 1 })));
        } else if !diff.is_empty() {
            self.out.line(
                BOLD,
                &format!("{} → {}: {}", before.display(), after.display(), diff.counts),
            )?;
            write_diff(&mut self.out, &diff, self.args.context)?;
        }
        Ok(())
    }

    fn print_steps(
        &mut self,
        route: &Route,
        case: Option<usize>,
        arrivals: Receiver<Arrival>,
    ) -> Result<()> {
        let mut previous = Module { copy: None, snapshot: None };
        for Arrival { state, status, locations_changed, mut module } in arrivals {
            if let Some(step) = route.step(state) {
                let case_name = case.map(|number| format!("case {number}, ")).unwrap_or_default();
                let unseen = if locations_changed && module.is_none() {
                    " (only locations changed; see --locations)"
                } else {
                    ""
                };
                let heading = format!("{case_name}step {state}: {}{unseen}", step.title());
                let fields = json!({ "step": state, "pass": step.name(), "status": status, "case": case.unwrap_or(1) });
                self.print_step(
                    &heading,
                    fields,
                    status,
                    module.as_mut().map(|module| [&mut previous, module]),
                )?;
            }
            previous = module.unwrap_or(previous);
        }
        Ok(())
    }

    fn print_step(
        &mut self,
        heading: &str,
        fields: Value,
        status: Status,
        mut modules: Option<[&mut Module; 2]>,
    ) -> Result<()> {
        let style = self.args.style();
        let after = modules.as_mut().map(|[_, new]| new.snapshot(style)).transpose()?.flatten();
        let is_invalid = after.is_some_and(|after| after.is_invalid);
        let mut compare =
            |print: &dyn Fn(&mut Module) -> Result<Option<Arc<Snapshot>>>| -> Result<Option<Diff>> {
                let Some([old, new]) = &mut modules else { return Ok(None) };
                Ok(print(old)?
                    .zip(print(new)?)
                    .map(|(old, new)| Diff::new(old.outline.clone(), new.outline.clone())))
            };
        let generic = |module: &mut Module| module.print(ViewStyle { generic: true, ..style });
        // Invalid IR prints only in generic form.
        let mut diff = if is_invalid { compare(&generic)? } else { None };
        if diff.is_none() {
            diff = compare(&|module| module.snapshot(style))?;
        }
        let is_hidden = diff.as_ref().is_some_and(Diff::is_empty);
        if self.args.json {
            let mut fields = counts_json(diff.map(|diff| diff.counts).unwrap_or_default(), fields);
            fields["hidden_by_custom_syntax"] = is_hidden.into();
            self.diffs.push(fields);
            return Ok(());
        }
        let mut remark = if matches!(status, Status::Changed | Status::Unchanged) {
            String::new()
        } else {
            format!("{status}, ")
        };
        if is_hidden {
            diff = compare(&generic)?;
            remark.push_str("seen only in generic form, ");
        }
        match diff {
            None => self.out.line(DIM, &format!("{heading}: {status}"))?,
            Some(diff) => {
                self.out.line(BOLD, &format!("{heading}: {remark}{}", diff.counts))?;
                write_diff(&mut self.out, &diff, self.args.context)?;
                self.out.line(DIM, "")?;
            }
        }
        Ok(self.out.out.flush()?)
    }
}

fn counts_json(counts: Counts, mut fields: Value) -> Value {
    if let (Some(fields), Value::Object(counts)) = (fields.as_object_mut(), json!(counts)) {
        fields.extend(counts);
    }
    fields
}
