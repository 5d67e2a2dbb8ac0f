//! The packed attributes of the op under the cursor, made readable.

use std::sync::Arc;

use super::{CodeView, TaskHandle, Tasks};
use crate::diff::Side;
use crate::engine::TENSORFLOW;
use crate::engine::protocol::request;
use crate::present::attributes::{Content, packed_attributes};
use crate::timeline::Live;

pub type Sections = Arc<Vec<Section>>;

#[derive(PartialEq, Eq)]
pub struct Section {
    pub name: String,
    pub text: String,
}

#[derive(Default)]
pub struct Decoded {
    pub sections: Sections,
    /// The line that the sections are for.
    place: Option<Place>,
    is_requested: bool,
    decoding: Option<TaskHandle>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Place {
    comparison_address: usize,
    side: Side,
    line: u32,
}

impl Decoded {
    /// Returns whether sections were dropped because the cursor has left their line.
    pub(super) fn follow_cursor(&mut self, code: &CodeView) -> bool {
        let place =
            code.comparison.as_ref().zip(code.cursor_line()).map(|(comparison, line)| Place {
                comparison_address: Arc::as_ptr(comparison).addr(),
                side: code.cursor.side,
                line,
            });
        if place == self.place {
            return false;
        }
        (self.place, self.is_requested) = (place, false);
        !std::mem::take(&mut self.sections).is_empty()
    }

    /// One line is decoded at a time, so that holding a key down queues no work.
    pub(super) fn schedule(&mut self, code: &CodeView, tasks: &mut Tasks) {
        if self.decoding.is_some() || std::mem::replace(&mut self.is_requested, true) {
            return;
        }
        let Some((comparison, place @ Place { side, line, .. })) =
            code.comparison.as_ref().zip(self.place)
        else {
            return;
        };
        let outline = comparison.diff.outlines[side].clone();
        let words =
            ["harding", "metadata", "topology", "module =", "tf.devices", "tf.entry_function"];
        if !words
            .iter()
            .any(|word| memchr::memmem::find(outline.line(line), word.as_bytes()).is_some())
        {
            return;
        }
        self.decoding = Some(tasks.start_owned((), move |live, task| {
            let decode = |(name, content)| Section { name, text: text_of(live, content) };
            let sections = packed_attributes(outline.line(line)).into_iter().map(decode).collect();
            task.post(move |app| {
                let decoded = &mut app.doc.decoded;
                decoded.decoding = None;
                if decoded.place == Some(place) {
                    decoded.sections = Arc::new(sections);
                }
            });
            Ok(())
        }));
    }
}

fn text_of(live: &Live, content: Content) -> String {
    let request = match content {
        Content::Text(text) => return text,
        Content::Proto(proto, bytes) => request::Decode(Some(proto), bytes.into()),
        Content::Module(bytes) => request::Decode(None, bytes.into()),
    };
    match live.engines().start(&TENSORFLOW).and_then(|mut worker| Ok(worker.ask(request)?)) {
        Ok(text) => String::from_utf8_lossy(&text).into_owned(),
        Err(error) => format!("not decoded: {error:#}"),
    }
}
