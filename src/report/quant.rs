//! The quantization tables of the report's last good step.

use anyhow::{Result, anyhow};
use serde::Serialize;

use super::Scope;
use crate::engine::protocol::OpId;
use crate::present::quant::{Page, Sheet};
use crate::quant::{Measurement, Surveyor, file_size};
use crate::timeline::Walk;

/// What matters most comes first.
const PAGES: [Page; Page::ALL.len()] =
    [Page::Findings, Page::Outputs, Page::Layers, Page::Weights, Page::Tensors];

#[derive(Serialize)]
pub struct QuantTables {
    step: usize,
    /// These are shown above the tables.
    lines: Vec<String>,
    /// It is the first row of the table of layers.
    worst: Option<WorstLayer>,
    tables: Vec<TableData>,
}

#[derive(Serialize)]
struct WorstLayer {
    name: String,
    op: OpId,
    details: String,
}

#[derive(Serialize)]
struct TableData {
    name: &'static str,
    titles: &'static [&'static str],
    rows: Vec<RowData>,
}

#[derive(Serialize)]
struct RowData {
    cells: Vec<String>,
    op: OpId,
    poor: bool,
}

impl QuantTables {
    /// If they cannot be made, the only line says why. `owner` lends its cancel token.
    pub(super) fn new(owner: &Walk, scope: &Scope, state: usize) -> Self {
        tables(owner, scope, state).unwrap_or_else(|error| Self {
            step: state,
            lines: vec![format!("{error:#}")],
            worst: None,
            tables: Vec::new(),
        })
    }
}

fn tables(owner: &Walk, &Scope { route, float, .. }: &Scope, state: usize) -> Result<QuantTables> {
    let reach = |state: usize| {
        let mut walk = owner.sibling(route.source.engine)?;
        walk.replay(route, None, state, true).map(|()| walk)
    };
    let (mut walk, mut surveys) = (reach(0)?, Vec::new());
    Surveyor::new(&walk, float)?
        .follow(&mut walk, route, 0..state + 1, |made| surveys.push(made))?;
    let survey = surveys[state].clone().map_err(|reason| anyhow!(reason))?;
    let surveys: Vec<_> = surveys.into_iter().map(Result::ok).collect();
    let measured = Measurement { route, surveys: &surveys, float, reach: &reach }.measure();
    let mut sheet =
        Sheet::new(&survey, measured.as_ref().ok().and_then(Option::as_ref), route, state);
    sheet.file_size = file_size(&mut walk);
    let table = |page: Page| {
        let items = sheet.items(page);
        let table = sheet.table(page, &items);
        let row = |(cells, &item)| RowData {
            cells,
            op: sheet.subject(item).1,
            poor: sheet.is_poor(item),
        };
        let rows = Vec::from_iter(table.rows.into_iter().zip(&items).map(row));
        (!rows.is_empty()).then(|| TableData { name: page.name(), titles: table.titles, rows })
    };
    let worst = sheet.items(Page::Layers).first().map(|&item| WorstLayer {
        name: sheet.name(item).into(),
        op: sheet.subject(item).1,
        details: sheet.details(item).join(" "),
    });
    let verdict = measured
        .as_ref()
        .map_or_else(|error| Some(format!("Not measured: {error:#}")), |_| sheet.verdict());
    let lines = [format!("At {}: {}", route.label(state), sheet.headline())]
        .into_iter()
        .chain(verdict)
        .chain(sheet.notes());
    Ok(QuantTables {
        step: state,
        lines: lines.collect(),
        worst,
        tables: PAGES.into_iter().filter_map(table).collect(),
    })
}
