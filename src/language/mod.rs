//! The languages that a state can be in. Pure: no files, processes or terminal.
//!
//! A language is an outliner, a grammar in this folder, and a line in [`LANGUAGES`].

mod lines;

use crate::ir::{self, Outline, Outliner};

pub struct Language {
    /// The name of the export format that writes it. An export to that format is a step into it.
    pub format: &'static str,
    /// Finds the items that a diff pairs and compares.
    outliner: Outliner,
    /// A Sublime Text syntax for the highlighter, which gives it one line at a time.
    pub grammar: &'static str,
}

pub static LANGUAGES: &[Language] = &[
    language("mlir", ir::outline_mlir, include_str!("mlir.sublime-syntax")),
    language("llvm-ir", lines::outline, include_str!("llvm-ir.sublime-syntax")),
    language("asm", lines::outline, include_str!("asm.sublime-syntax")),
    language("hlo-text", lines::outline, include_str!("hlo.sublime-syntax")),
];

/// The language of every input, and the one that passes work on.
pub static MLIR: &Language = &LANGUAGES[0];

const fn language(format: &'static str, outliner: Outliner, grammar: &'static str) -> Language {
    Language { format, outliner, grammar }
}

impl Language {
    pub fn of_format(format: &str) -> Option<&'static Self> {
        LANGUAGES.iter().find(|language| language.format == format)
    }

    pub fn outline(&self, text: Vec<u8>) -> Outline {
        Outline::new(text, self.outliner)
    }
}

impl PartialEq for Language {
    fn eq(&self, other: &Self) -> bool {
        self.format == other.format
    }
}

impl Eq for Language {}

impl std::fmt::Debug for Language {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.format)
    }
}
