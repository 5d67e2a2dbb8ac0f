//! Highlights one line of IR at a time, so that only what is on screen costs anything.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use anyhow::Result;
use ratatui::style::{Modifier, Style};
use rustc_hash::FxHashMap;
use syntect::easy::HighlightLines;
use syntect::highlighting::FontStyle;
use syntect::parsing::{SyntaxDefinition, SyntaxSet, SyntaxSetBuilder};

use super::{Colours, Theme};
use crate::language::{Language, MLIR};

/// The rest of a longer line stays plain.
const LONGEST_LINE: usize = 1000;
const MOST_REMEMBERED: usize = 5000;

type Runs = Rc<[(Range<usize>, Style)]>;

#[derive(Default)]
pub struct Highlighter {
    /// Loading a grammar compiles its patterns, so each waits until its language is on screen.
    grammars: RefCell<FxHashMap<&'static str, SyntaxSet>>,
    remembered: RefCell<FxHashMap<(&'static str, String), Runs>>,
}

impl Highlighter {
    pub fn new() -> Result<Self> {
        let grammars = FxHashMap::from_iter([(MLIR.format, load(MLIR)?)]);
        Ok(Self { grammars: grammars.into(), ..Self::default() })
    }

    /// Must be called when the theme changes.
    pub fn forget(&mut self) {
        self.remembered.get_mut().clear();
    }

    pub fn runs(&self, language: &Language, line: &str, theme: &Theme) -> Runs {
        if theme.colours == Colours::None {
            return Runs::default();
        }
        let line = &line[..line.floor_char_boundary(LONGEST_LINE)];
        let mut remembered = self.remembered.borrow_mut();
        if remembered.len() > MOST_REMEMBERED {
            remembered.clear();
        }
        let runs = remembered.entry((language.format, line.to_owned()));
        runs.or_insert_with(|| self.highlight(language, line, theme)).clone()
    }

    fn highlight(&self, language: &Language, line: &str, theme: &Theme) -> Runs {
        let mut grammars = self.grammars.borrow_mut();
        let syntaxes =
            grammars.entry(language.format).or_insert_with(|| load(language).unwrap_or_default());
        let Some(syntax) = syntaxes.syntaxes().first() else { return Runs::default() };
        let mut highlighter = HighlightLines::new(syntax, &theme.syntax);
        let mut end = 0;
        let pieces = highlighter.highlight_line(line, syntaxes).unwrap_or_default();
        let run = |(look, piece): (syntect::highlighting::Style, &str)| {
            let mut modifiers = Modifier::empty();
            modifiers.set(Modifier::BOLD, look.font_style.contains(FontStyle::BOLD));
            modifiers.set(Modifier::ITALIC, look.font_style.contains(FontStyle::ITALIC));
            end += piece.len();
            (
                end - piece.len()..end,
                Style::new().fg(theme.colours.convert(look.foreground)).add_modifier(modifiers),
            )
        };
        pieces.into_iter().map(run).collect()
    }
}

fn load(language: &Language) -> Result<SyntaxSet> {
    let mut syntaxes = SyntaxSetBuilder::new();
    syntaxes.add(SyntaxDefinition::load_from_str(language.grammar, false, None)?);
    Ok(syntaxes.build())
}
