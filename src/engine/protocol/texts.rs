//! Strings that many ops share, each sent and kept once.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{Frame, Position};

/// Stands for a string in [`Texts`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Text(u32);

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Texts {
    strings: Vec<Arc<str>>,
    /// It is not sent, since only the side that adds strings needs it.
    #[serde(skip)]
    index: FxHashMap<Arc<str>, Text>,
}

/// Where an op's location says that it comes from.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Origin {
    /// A file, a line and a column.
    pub source: Option<(Text, u32, u32)>,
    pub layer: Option<Text>,
}

impl Texts {
    pub fn add(&mut self, string: &str) -> Text {
        self.index.get(string).copied().unwrap_or_else(|| {
            let (text, string) = (Text(self.strings.len() as u32), Arc::<str>::from(string));
            self.strings.push(string.clone());
            self.index.insert(string, text);
            text
        })
    }

    pub fn find(&self, string: &str) -> Option<Text> {
        self.strings.iter().position(|known| **known == *string).map(|at| Text(at as u32))
    }

    pub fn add_origin(&mut self, frames: impl IntoIterator<Item = Frame>) -> Origin {
        let mut frames = frames.into_iter().peekable();
        let layer = frames.peek().and_then(|frame| Some(self.add(frame.name.as_deref()?)));
        let position = frames.find_map(|frame| frame.position);
        Origin { source: position.map(|at| (self.add(&at.file), at.line, at.column)), layer }
    }

    pub fn position(&self, origin: Origin) -> Option<Position> {
        let (file, line, column) = origin.source?;
        Some(Position { file: self.strings[file.0 as usize].clone(), line, column })
    }

    /// `None` if the location says nothing.
    pub fn frame(&self, origin: Origin) -> Option<Frame> {
        let name = origin.layer.map(|layer| self[layer].to_owned());
        Some(Frame { name, position: self.position(origin) })
            .filter(|frame| *frame != Frame::default())
    }
}

impl std::ops::Index<Text> for Texts {
    type Output = str;

    fn index(&self, text: Text) -> &str {
        &self.strings[text.0 as usize]
    }
}
