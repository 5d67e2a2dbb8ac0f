//! Reads source positions and names out of MLIR's locations.

use melior::ir::{Identifier, Location};
use passwalk::engine::protocol::{Frame, Origin, Position, Text, Texts};
use passwalk::ir::layer_names::{LayerNames, without_function};
use rustc_hash::FxHashMap;

use crate::edge::ops::text_of;

/// Locations share their parts, so a small one can unfold into a vast tree.
const MOST_PARTS: usize = 2000;

/// Many ops share a location or a file, so each is read once.
#[derive(Default)]
pub struct Origins {
    locations: FxHashMap<[usize; 2], Origin>,
    files: FxHashMap<usize, Text>,
}

impl Origins {
    /// Takes an op's name and its location.
    pub fn of(&mut self, op: Identifier, location: Location, texts: &mut Texts) -> Origin {
        if !location.is_file_line_col_range() {
            let known =
                self.locations.entry([op.to_raw().ptr.addr(), location.to_raw().ptr.addr()]);
            return *known.or_insert_with(|| texts.add_origin(frames(&text_of(op), location)));
        }
        let (name, line, column) = position(location);
        let file = self.files.entry(name.to_raw().ptr.addr());
        let file = *file.or_insert_with(|| texts.add(&text_of(name)));
        Origin { source: Some((file, line, column)), layer: None }
    }
}

/// The innermost frame first, then each call site. Frames that say nothing are left out.
/// Takes the name of the op that has the location, or nothing if that is unknown.
pub fn frames<'c>(op: &str, location: Location<'c>) -> impl Iterator<Item = Frame> + use<'c> {
    let named = named_parts(location);
    let layer = LayerNames::new(op, named.iter().map(|(name, _)| name.as_str()));
    let mut frames = frames_in_order(location);
    let first = frames.next().map(|first| {
        let Some(layer) = layer else { return first };
        let mut untyped = named.iter().filter(|(name, _)| !name.ends_with(':'));
        let own = untyped.nth(layer.position()).and_then(|part| frames_in_order(part.1).next());
        let position = own.and_then(|own| own.position).or(first.position);
        Frame { name: Some(layer.name().into()), position }
    });
    first.into_iter().chain(frames)
}

/// Of a fused location, each frame has the first name and the first position.
fn frames_in_order(location: Location) -> impl Iterator<Item = Frame> {
    let mut callers = vec![location];
    let mut budget = MOST_PARTS;
    let next_frame = move || {
        let mut parts = vec![callers.pop()?];
        let mut frame = Frame::default();
        while let Some(part) = parts.pop().filter(|_| frame.position.is_none()) {
            budget = budget.checked_sub(1)?;
            if part.is_call_site() {
                callers.push(part.call_site_caller());
                parts.push(part.call_site_callee());
            } else if part.is_fused() {
                parts.extend(
                    (0..part.fused_num_locations()).rev().map(|at| part.fused_location(at)),
                );
            } else if part.is_name() {
                frame.name = frame.name.or(layer_name(part));
                parts.push(part.name_child_location());
            } else if part.is_file_line_col_range() {
                let (file, line, column) = position(part);
                frame.position = Some(Position { file: text_of(file).into(), line, column });
            }
        }
        Some(frame)
    };
    std::iter::from_fn(next_frame).filter(|frame| *frame != Frame::default())
}

/// The names of all that went into an op, without those of its callers, as [`LayerNames`] takes them.
pub fn names(location: Location) -> Vec<String> {
    named_parts(location).into_iter().map(|(name, _)| name).collect()
}

fn named_parts(location: Location) -> Vec<(String, Location)> {
    let (mut parts, mut names) = (vec![location], Vec::new());
    for _ in 0..MOST_PARTS {
        let Some(part) = parts.pop() else { break };
        if part.is_call_site() {
            parts.push(part.call_site_callee());
        } else if part.is_fused() {
            parts.extend((0..part.fused_num_locations()).rev().map(|at| part.fused_location(at)));
        } else if part.is_name() {
            let name = text_of(part.name_value());
            parts.extend((!is_layer_name(&name)).then(|| part.name_child_location()));
            names.extend((!name.is_empty()).then_some((name, part)));
        }
    }
    names
}

fn layer_name(location: Location) -> Option<String> {
    let name = text_of(location.name_value());
    is_layer_name(&name).then(|| without_function(&name).into())
}

/// TensorFlow puts the op's type, as `Conv2D:`, before its layer.
fn is_layer_name(name: &str) -> bool {
    !name.is_empty() && !name.ends_with(':')
}

/// The file, the line and the column of a location that has them.
pub fn position(location: Location<'_>) -> (Identifier<'_>, u32, u32) {
    (
        location.file_line_col_range_filename(),
        location.file_line_col_range_start_line() as u32,
        location.file_line_col_range_start_column() as u32,
    )
}
