//! Reads source positions and names out of MLIR's locations.

use melior::ir::{Identifier, Location};
use passwalk::engine::protocol::{Frame, Origin, Position, Text, Texts};
use rustc_hash::FxHashMap;

use crate::edge::ops::text_of;

/// Locations share their parts, so a small one can unfold into a vast tree.
const MOST_PARTS: usize = 2000;

/// Many ops share a location or a file, so each is read once.
#[derive(Default)]
pub struct Origins {
    locations: FxHashMap<usize, Origin>,
    files: FxHashMap<usize, Text>,
}

impl Origins {
    pub fn of(&mut self, location: Location, texts: &mut Texts) -> Origin {
        if !location.is_file_line_col_range() {
            let known = self.locations.entry(location.to_raw().ptr.addr());
            return *known.or_insert_with(|| texts.add_origin(frames(location)));
        }
        let (name, line, column) = position(location);
        let file = self.files.entry(name.to_raw().ptr.addr());
        let file = *file.or_insert_with(|| texts.add(&text_of(name)));
        Origin { source: Some((file, line, column)), layer: None }
    }
}

/// The innermost frame first, then each call site. Frames that say nothing are left out.
pub fn frames(location: Location) -> impl Iterator<Item = Frame> {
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

/// The names of all the layers that went into an op, without those of its callers.
pub fn names(location: Location) -> Vec<String> {
    let (mut parts, mut names) = (vec![location], Vec::new());
    for _ in 0..MOST_PARTS {
        let Some(part) = parts.pop() else { break };
        if part.is_call_site() {
            parts.push(part.call_site_callee());
        } else if part.is_fused() {
            parts.extend((0..part.fused_num_locations()).rev().map(|at| part.fused_location(at)));
        } else if part.is_name() {
            match layer_name(part) {
                Some(name) => names.push(name),
                None => parts.push(part.name_child_location()),
            }
        }
    }
    names
}

/// TensorFlow puts the op's type, as `Conv2D:`, before its layer.
fn layer_name(location: Location) -> Option<String> {
    Some(text_of(location.name_value())).filter(|name| !name.is_empty() && !name.ends_with(':'))
}

/// The file, the line and the column of a location that has them.
pub fn position(location: Location<'_>) -> (Identifier<'_>, u32, u32) {
    (
        location.file_line_col_range_filename(),
        location.file_line_col_range_start_line() as u32,
        location.file_line_col_range_start_column() as u32,
    )
}
