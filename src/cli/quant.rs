//! `passwalk quant`

use std::io::IsTerminal;
use std::sync::Arc;

use anstyle::Style;
use anyhow::Result;
use serde_json::{Value, json};

use super::reached::unanswered;
use super::report::{self, BOLD, DIM, Styled};
use super::session::{Session, announce, chosen_state};
use super::{Passed, args};
use crate::engine::protocol::{Diagnostic, Severity};
use crate::present::quant::{Page, Sheet, share};
use crate::present::table::Table;
use crate::quant::{FloatModel, Measurement, Survey, Surveyor, Totals, file_size};
use crate::text::{byte_size, plural, shortened};
use crate::timeline::{Checkpoints, Outcome, Route};

const CHART_ROWS: usize = 9;
/// Into a file or a pipe, only the longest names are cut.
const FILE_WIDTH: usize = 180;

pub fn quant(args: &args::Quant) -> Result<Passed> {
    let mut session = Session::open_for_many(&args.subject.input, &args.subject.passes)?;
    let (route, loaded) = session.load(session.only_case()?)?;
    report::diagnostics(&route, 0, &loaded);
    if !loaded.succeeded() {
        return unanswered(&args.subject, "tensors");
    }
    let (last, float) =
        (chosen_state(&route, args.step)?, args.float.as_deref().map(FloatModel::new));
    let float = float.as_ref();
    let checkpoints = Checkpoints::new(session.engines.clone(), session.walk.limit);
    let mut surveyor = Surveyor::new(&session.walk, float)?;
    let (mut surveys, mut failed) = (Vec::<Arc<Survey>>::new(), None);
    for state in 0..=last {
        let mut has_changed = state == 0;
        surveyor.prepare(&mut session.walk, &route, state)?;
        if let Some(mut outcome) = (state > 0).then(|| session.walk.run(&route, state)).flatten() {
            fold_range_warnings(&mut outcome.report.diagnostics);
            announce(&route, state, &outcome)?;
            has_changed = outcome.report.changed;
            failed = (!outcome.succeeded()).then_some(state);
        }
        if failed.is_some() {
            break;
        }
        let kept = surveys.last().filter(|_| !has_changed).cloned();
        let survey = kept.map_or_else(|| surveyor.survey(&mut session.walk, state), Ok)?;
        if route.source.samples.is_some() && survey.float_state() == Some(state) {
            // A copy through bytecode is slow, so it is made only where it is sure to be needed.
            let copy = if route.calibrates(state) {
                session.walk.copy().ok()
            } else {
                session.walk.fork()
            };
            checkpoints.retain(|_| false);
            copy.into_iter().for_each(|copy| checkpoints.save(&route, state, copy));
        }
        surveys.push(survey);
    }

    let state = surveys.len() - 1;
    let cancel_token = session.walk.cancel_token();
    let mut exported = None;
    if failed.is_none() {
        exported = file_size(&mut session.walk, &route.source);
        checkpoints.save(&route, state, session.walk);
    }
    let reach = |state: usize| {
        checkpoints.reach(&route, state, |walk| walk.set_cancel_token(&cancel_token))
    };
    let known: Vec<_> = surveys.iter().cloned().map(Some).collect();
    let study = Measurement { route: &route, surveys: &known, float, reach: &reach };
    let measured = study.measure();
    if let Err(error) = &measured {
        let message = format!("the layers were not measured: {error:#}");
        report::diagnostics(&route, 0, &Outcome::of_message(message));
    }
    let mut sheet =
        Sheet::new(&surveys[state], measured.as_ref().ok().and_then(Option::as_ref), &route, state);
    sheet.file_size = exported;
    let moves = |&state: &usize| state == 0 || surveys[state].totals != surveys[state - 1].totals;
    let history: Vec<_> =
        (0..=state).filter(moves).map(|state| (state, surveys[state].totals)).collect();
    if args.subject.json {
        let mut all = sheet.json();
        all["steps"] = surveys
            .iter()
            .enumerate()
            .map(|(state, own)| step_json(&route, state, own.totals))
            .collect();
        report::json_output(&all)?;
    } else if args.csv {
        report::raw_output(&sheet.csv()?)?;
    } else {
        print(&sheet, &route, state, &history)?;
    }
    Ok(measured.is_ok() && failed.is_none())
}

/// TensorFlow warns of each range wider than 10, which sound models have in most layers.
fn fold_range_warnings(diagnostics: &mut Vec<Diagnostic>) {
    let is_range_warning = |said: &mut Diagnostic| {
        !said.is_error() && said.message.starts_with("Tensor range is too wide")
    };
    let count = diagnostics.extract_if(.., is_range_warning).count();
    if count > 0 {
        let message = format!(
            "the pass calls {} too wide; `passwalk run` lists them",
            plural(count, "range")
        );
        diagnostics.push(Diagnostic::new(Severity::Remark, message));
    }
}

fn step_json(route: &Route, state: usize, totals: Totals) -> Value {
    json!({
        "index": state,
        "pass": route.step(state).map(|step| step.name()),
        "tensors": totals.tensors,
        "quantized_layers": totals.layers[0],
        "layers": totals.layers[1],
        "quantized_weights": totals.weights[0],
        "weights": totals.weights[1],
        "bytes": totals.bytes,
    })
}

fn print(sheet: &Sheet, route: &Route, state: usize, history: &[(usize, Totals)]) -> Result<()> {
    let mut out = Styled::new(std::io::stdout().lock());
    let size = crossterm::terminal::size().ok().filter(|_| std::io::stdout().is_terminal());
    let width = size.map_or(FILE_WIDTH, |size| size.0.into());
    let wrapped = |text: &str| {
        let options = textwrap::Options::new(width.min(100))
            .word_separator(textwrap::WordSeparator::AsciiSpace)
            .word_splitter(textwrap::WordSplitter::NoHyphenation)
            .break_words(false);
        Vec::from_iter(textwrap::wrap(text, options).into_iter().map(String::from))
    };
    let mut section = |title: &str, table: Option<Table>, after: Vec<String>| {
        out.line(BOLD, title)?;
        let styles = table.iter().map(|_| DIM).chain(std::iter::repeat(Style::new()));
        let lines =
            table.iter().flat_map(|table| table.lines(width)).chain(after).chain([String::new()]);
        lines.zip(styles).try_for_each(|(line, style)| out.line(style, &line))
    };
    let row = |&(state, Totals { tensors, layers, weights, bytes }): &(usize, Totals)| {
        vec![
            route.label(state),
            tensors.to_string(),
            format!("{}/{}", layers[0], layers[1]),
            share(weights),
            byte_size(bytes),
        ]
    };
    if history.len() > 1 {
        let titles = &["after", ">tensors", ">layers", ">weights", ">constants"];
        section(
            "How much is quantized",
            Some(Table { titles, rows: history.iter().map(row).collect() }),
            Vec::new(),
        )?;
    }
    for page in Page::ALL {
        let items = sheet.items(page);
        let Some(&first) = items.first() else { continue };
        let (title, after) = match page {
            Page::Weights | Page::Layers => {
                let worst = format!("\nThe first, {}:", shortened(sheet.name(first), 60));
                let details = wrapped(&sheet.details(first).join(" "));
                (
                    format!("{}, worst first", page.name()),
                    [vec![worst], details, sheet.chart(first, width, CHART_ROWS)].concat(),
                )
            }
            // A table would cut a long finding short, and its advice comes last.
            Page::Findings => {
                let Table { rows, .. } = sheet.table(page, &items);
                let lines = rows.iter().flat_map(|row| {
                    let text = wrapped(&row[2]).into_iter().map(|line| format!("  {line}"));
                    [format!("{} ({}):", row[0], row[1])].into_iter().chain(text)
                });
                section(page.name(), None, lines.collect())?;
                continue;
            }
            _ => (page.name().into(), Vec::new()),
        };
        section(&title, Some(sheet.table(page, &items)), after)?;
    }
    out.line(BOLD, &format!("At {}: {}", route.label(state), sheet.headline()))?;
    sheet.verdict().iter().try_for_each(|verdict| out.line(BOLD, verdict))?;
    let mut notes = sheet.notes().into_iter().flat_map(|note| wrapped(&note));
    Ok(notes.try_for_each(|line| out.line(Style::new(), &line))?)
}
