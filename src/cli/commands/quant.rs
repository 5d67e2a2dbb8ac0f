//! `passwalk quant`

use std::io::IsTerminal;
use std::path::PathBuf;

use anstyle::Style;
use anyhow::Result;
use serde::Serialize;

use crate::cli::Passed;
use crate::cli::args::Subject;
use crate::cli::output::{self, BOLD, DIM, Styled};
use crate::present::quant::{Page, Sheet, SheetRecord, share};
use crate::present::table::Table;
use crate::quant::{FloatModel, Totals};
use crate::session::answers::quant::TotalsRecord;
use crate::session::{Workers, chosen_state};
use crate::text::{byte_size, shortened};
use crate::timeline::Route;

const CHART_ROWS: usize = 9;
/// Lines that go into a file or a pipe are this wide, so only the longest names are cut.
const FILE_WIDTH: usize = 180;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub subject: Subject,
    /// The step to look at; 0 is the input [default: the last good one]
    #[arg(long, value_name = "N")]
    pub step: Option<usize>,
    /// The float model to compare with, for an input that is quantized already
    #[arg(long, value_name = "MODEL", help_heading = "Data")]
    pub float: Option<PathBuf>,
    /// Print a row for each tensor, as CSV
    #[arg(long, conflicts_with = "json")]
    pub csv: bool,
}

#[derive(Serialize)]
struct Answer<'a> {
    #[serde(flatten)]
    sheet: SheetRecord<'a>,
    steps: Vec<TotalsRecord>,
}

pub fn run(args: &Args) -> Result<Passed> {
    let mut session = args.subject.open(Workers::Many)?;
    let Some(route) = session.load_only_case()? else {
        return output::unanswered(&args.subject, "tensors");
    };
    let float = args.float.as_deref().map(FloatModel::new);
    let last = chosen_state(&route, args.step)?;
    let found = session.quantization(&route, last, float.as_ref(), !args.csv)?;
    let (surveys, state) = (&found.surveys, found.surveys.len() - 1);
    let mut sheet = Sheet::new(&surveys[state], found.activations.as_ref(), &route, state);
    sheet.file_size = found.file_size;
    if args.subject.json {
        output::json(&Answer { sheet: sheet.record(), steps: found.totals(&route) })?;
    } else if args.csv {
        output::raw(&sheet.csv()?)?;
    } else {
        let moves =
            |&state: &usize| state == 0 || surveys[state].totals != surveys[state - 1].totals;
        let history: Vec<_> =
            (0..=state).filter(moves).map(|state| (state, surveys[state].totals)).collect();
        print(&sheet, &route, state, &history)?;
    }
    Ok(!found.has_failed)
}

fn print(sheet: &Sheet, route: &Route, state: usize, history: &[(usize, Totals)]) -> Result<()> {
    let mut out = Styled::new(std::io::stdout().lock());
    let size = std::io::stdout().is_terminal().then(crossterm::terminal::size).and_then(Result::ok);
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
