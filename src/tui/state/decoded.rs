//! The packed attributes of the op under the cursor, made readable.

use std::sync::Arc;

use super::App;
use crate::diff::Side;
use crate::engine::TENSORFLOW;
use crate::engine::protocol::request;
use crate::present::attributes::{Content, packed_attributes};
use crate::timeline::Live;

/// Names and their text.
pub type Sections = Arc<Vec<(String, String)>>;

#[derive(Default)]
pub struct Decoded {
    pub sections: Sections,
    /// The line that they are for: its comparison's address, its side and its number.
    place: Option<(usize, Side, u32)>,
    is_decoding: bool,
}

impl App {
    /// One line is decoded at a time, so that holding a key down queues no work.
    pub(super) fn decode_at_cursor(&mut self) {
        let (code, side) = (&self.code, self.code.cursor.side);
        let line = code.comparison.clone().zip(code.cursor_line());
        let place =
            line.as_ref().map(|(comparison, line)| (Arc::as_ptr(comparison).addr(), side, *line));
        if place == self.decoded.place {
            return;
        }
        self.decoded.sections = Sections::default();
        if self.decoded.is_decoding {
            self.decoded.place = None;
            return;
        }
        self.decoded.place = place;
        let Some((comparison, line)) = line else { return };
        let outline = comparison.diff.outlines[side].clone();
        let words =
            ["harding", "metadata", "topology", "module =", "tf.devices", "tf.entry_function"];
        if !words
            .iter()
            .any(|word| memchr::memmem::find(outline.line(line), word.as_bytes()).is_some())
        {
            return;
        }
        self.decoded.is_decoding = true;
        let decode = move |live: &Live| {
            Ok(packed_attributes(outline.line(line))
                .into_iter()
                .map(|(name, content)| (name, text_of(live, content)))
                .collect())
        };
        self.in_background(decode, move |app, sections| {
            app.decoded.is_decoding = false;
            if app.decoded.place == place {
                app.decoded.sections = Arc::new(sections);
            }
        });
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
