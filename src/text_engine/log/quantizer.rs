//! The dump files of TensorFlow's quantizer.
//!
//! Each pass manager has a prefix and counts from 1. A pass has one file for all its dumps from
//! before, and one for those from after, where it dumps only what it changed.

use std::path::{Path, PathBuf};

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::dump::{Dump, Place};
use super::folder::{Entry, Run, Writer};
use super::header::{Header, Pass, When, headers};
use crate::files;

/// How the prefixes end, in the order in which the pass managers run.
const STAGES: [&str; 14] = [
    "_pre_variable_freezing",
    "_post_variable_freezing",
    "_post_tf_to_stablehlo",
    "_pre_calibration",
    "_ptq_calibration",
    "_pre_calibration_export",
    "_post_calibration",
    "_qat",
    "_dynamic_range",
    "_weight_only",
    "_constant_unfreezing",
    "_insert_restore_op",
    "_post_calibration_export",
    "_export",
];

#[derive(Clone, PartialEq, Eq)]
pub enum Pairing {
    None,
    /// The file is from before a pass, and this one is from after it, if it changed anything.
    With(Option<PathBuf>),
    /// The file is from before a pass that changed nothing, and stands for its end.
    AsAfter,
}

/// The place of a run among the quantizer's pass managers, if it is one of those.
pub fn stage(run: &Run) -> Option<usize> {
    STAGES.iter().position(|end| run.writer == Writer::Quantizer && run.name.ends_with(end))
}

/// Joins the two files of each pass, unless other passes ran inside it. Those go between its files.
pub fn paired(entries: Vec<Entry>) -> Vec<Entry> {
    let (own, mut entries): (Vec<_>, Vec<_>) =
        entries.into_iter().partition(|entry| entry.run.writer == Writer::Quantizer);
    let (befores, afters): (Vec<_>, Vec<_>) =
        own.into_iter().partition(|entry| entry.when == Some(When::Before));
    let mut afters: FxHashMap<_, _> =
        afters.into_iter().map(|entry| ((entry.run.clone(), entry.order[0]), entry)).collect();
    for before in &befores {
        let after = afters.remove(&(before.run.clone(), before.order[0]));
        let mut before = before.clone();
        let has_inner = befores.iter().any(|inner| runs_inside(inner, &before));
        if let Some(outer) = befores.iter().find(|outer| runs_inside(&before, outer)) {
            (before.run, before.group) = (outer.run.clone(), outer.group.clone());
            before.order.insert(0, outer.order[0]);
        }
        if has_inner {
            let (path, pairing) = match after {
                Some(after) => (after.path, Pairing::None),
                None => (before.path.clone(), Pairing::AsAfter),
            };
            let order = [&before.order[..], &[i64::MAX]].concat();
            entries.push(Entry { path, pairing, order, when: Some(When::After), ..before.clone() });
        } else {
            before.pairing = Pairing::With(after.map(|after| after.path));
        }
        entries.push(before);
    }
    entries.extend(afters.into_values());
    entries
}

/// The inliner's own canonicalizer takes the next number. A pass with a manager of its own adds
/// its name to the prefix.
fn runs_inside(inner: &Entry, outer: &Entry) -> bool {
    let Some(added) = inner.run.name.strip_prefix(&outer.run.name) else { return false };
    inner.run.folder == outer.run.folder
        && match added {
            "" => {
                (&outer.pass[..], &inner.pass[..]) == ("Inliner", "Canonicalizer")
                    && inner.order[0] == outer.order[0] + 1
            }
            _ => Pass::parse(&outer.pass).is_called(added),
        }
}

/// The dumps of a file that has headers, each from before a pass followed by that from after it.
pub fn dumps(entry: &Entry, bytes: &[u8]) -> Result<Vec<Dump>> {
    let befores = split(&entry.path, bytes);
    let afters = match &entry.pairing {
        Pairing::None => return Ok(befores),
        Pairing::AsAfter => return Ok(befores.into_iter().map(as_after).collect()),
        Pairing::With(None) => Vec::new(),
        Pairing::With(Some(path)) => split(path, &files::read(path)?),
    };
    let symbol = |dump: &Dump| dump.text.as_ref().map(|text| text.summary.symbol.clone());
    let is_whole = |dump: &Dump| dump.text.as_ref().is_none_or(|text| text.summary.is_module);
    // A pass may rename the module, and a file that is cut off has no symbol.
    if let ([before], [after]) = (&befores[..], &afters[..])
        && (is_whole(before) || is_whole(after))
    {
        return Ok(vec![before.clone(), after.clone()]);
    }
    let mut sides: FxHashMap<_, [Vec<&Dump>; 2]> = FxHashMap::default();
    for (side, dumps) in [&befores, &afters].into_iter().enumerate() {
        dumps.iter().for_each(|dump| sides.entry(symbol(dump)).or_default()[side].push(dump));
    }
    // The inliner takes a function through its pass several times. If only some of those changed
    // it, nothing says which, so its changes are left to the inliner's own step.
    sides.retain(|_, [befores, afters]| afters.is_empty() || afters.len() == befores.len());
    let mut dumps = Vec::new();
    for before in &befores {
        let Some([_, afters]) = sides.get_mut(&symbol(before)) else { continue };
        let after = (!afters.is_empty()).then(|| afters.remove(0).clone());
        dumps.extend([before.clone(), after.unwrap_or_else(|| as_after(before.clone()))]);
    }
    Ok(dumps)
}

/// The same for a file without a header, which is one dump.
pub fn with_end(entry: &Entry, dump: Dump) -> Result<Vec<Dump>> {
    let header = Header { when: When::After, ..dump.header.clone() };
    let end = match &entry.pairing {
        Pairing::With(Some(path)) => {
            Dump::new(header, &files::read(path)?, Place::File(path.into()))
        }
        Pairing::With(None) => as_after(dump.clone()),
        _ => return Ok(vec![dump]),
    };
    Ok(vec![dump, end])
}

fn as_after(mut dump: Dump) -> Dump {
    dump.header.when = When::After;
    dump
}

fn split(path: &Path, bytes: &[u8]) -> Vec<Dump> {
    let found: Vec<_> = headers(bytes).collect();
    let ends = found.iter().skip(1).map(|(line, _)| line.start).chain([bytes.len()]);
    let dump = |((line, header), end): (&(std::ops::Range<usize>, Header), usize)| {
        Dump::new(header.clone(), &bytes[line.end..end], Place::Part(path.into(), line.end..end))
    };
    found.iter().zip(ends).map(dump).collect()
}
