//! Turns a `.tmTheme` into the styles of the whole workbench.

use std::io::Cursor;
use std::path::Path;

use anyhow::{Context, Result, bail};
use ratatui::style::{Color, Style};
use syntect::highlighting::{self, ThemeSet};
use syntect::parsing::Scope;

use crate::diff::{Mark, Side};
use crate::engine::protocol::Severity;
use crate::files;
use crate::text::nearest_hint;

const BUILT_IN: [(&str, &[u8]); 3] = [
    ("dark", include_bytes!("../../../themes/dark.tmTheme")),
    ("light", include_bytes!("../../../themes/light.tmTheme")),
    ("colour-blind", include_bytes!("../../../themes/colour-blind.tmTheme")),
];

/// What the terminal can show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Colours {
    None,
    Indexed,
    True,
}

pub struct Theme {
    pub syntax: highlighting::Theme,
    pub colours: Colours,
    pub text: Style,
    pub dim: Style,
    pub accent: Style,
    /// The background of the cursor's line, of a selected item and of bars.
    pub selected: Style,
    pub search_match: Style,
    removed: MarkStyle,
    added: MarkStyle,
    changed: MarkStyle,
    moved: MarkStyle,
}

#[derive(Clone, Copy)]
pub struct MarkStyle {
    pub sign: Style,
    pub line: Style,
    pub word: Style,
}

impl Colours {
    pub fn of_terminal() -> Self {
        let variable = |name| std::env::var(name).unwrap_or_default();
        match (variable("NO_COLOR").is_empty(), variable("COLORTERM").as_str()) {
            (false, _) => Self::None,
            (true, "truecolor" | "24bit") => Self::True,
            (true, _) => Self::Indexed,
        }
    }

    pub fn convert(self, colour: highlighting::Color) -> Color {
        let highlighting::Color { r, g, b, .. } = colour;
        match self {
            Self::None => Color::Reset,
            Self::Indexed => {
                Color::Indexed(anstyle_lossy::rgb_to_xterm(anstyle::RgbColor(r, g, b)).0)
            }
            Self::True => Color::Rgb(r, g, b),
        }
    }
}

impl Theme {
    pub fn names() -> Vec<String> {
        let mut names: Vec<String> = BUILT_IN.iter().map(|theme| theme.0.to_owned()).collect();
        let user_names = files::user_files("themes", "tmTheme").into_iter().map(|(name, _)| name);
        names.extend(user_names.filter(|name| BUILT_IN.iter().all(|theme| theme.0 != name)));
        names
    }

    /// Looks for the name among the user's themes, then among the built-in ones, and then takes it as a path.
    pub fn load(name: &str, colours: Colours) -> Result<Self> {
        let user_file =
            files::user_files("themes", "tmTheme").into_iter().find(|file| file.0 == name);
        let built_in = BUILT_IN.iter().find(|theme| theme.0 == name.replace("color", "colour"));
        let bytes = match (user_file, built_in) {
            (Some((_, path)), _) => files::read(&path)?,
            (None, Some((_, bytes))) => bytes.to_vec(),
            (None, None) if name.contains(['/', '.']) => files::read(Path::new(name))?,
            (None, None) => {
                let names = Self::names();
                let hint = nearest_hint(name, names.iter().map(String::as_str));
                bail!("there is no theme '{name}'{hint} The themes are: {}", names.join(", "))
            }
        };
        Self::new(parse(&bytes).with_context(|| format!("{name} is not a .tmTheme file"))?, colours)
    }

    /// What a theme leaves out comes from the built-in one of like brightness.
    fn new(mut syntax: highlighting::Theme, colours: Colours) -> Result<Self> {
        let brightness = |colour: highlighting::Color| {
            u32::from(colour.r) + u32::from(colour.g) + u32::from(colour.b)
        };
        let is_light = syntax.settings.background.is_some_and(|colour| brightness(colour) > 384);
        let fallback = parse(BUILT_IN[usize::from(is_light)].1)?;
        let background =
            syntax.settings.background.or(fallback.settings.background).context("no background")?;
        let foreground =
            syntax.settings.foreground.or(fallback.settings.foreground).context("no foreground")?;
        syntax.settings.foreground = Some(foreground);

        let of_scope = |name: &str| {
            let colour_in = |theme| {
                let highlighter = highlighting::Highlighter::new(theme);
                highlighter.style_mod_for_stack(&[Scope::new(name).ok()?]).foreground
            };
            colour_in(&syntax).or_else(|| colour_in(&fallback)).unwrap_or(foreground)
        };
        let tint = |colour: highlighting::Color, strength: f32| {
            let mix = |base: u8, over: u8| {
                (f32::from(base) + (f32::from(over) - f32::from(base)) * strength) as u8
            };
            let (r, g, b) = (
                mix(background.r, colour.r),
                mix(background.g, colour.g),
                mix(background.b, colour.b),
            );
            colours.convert(highlighting::Color { r, g, b, a: 255 })
        };
        let opaque = |colour: highlighting::Color| tint(colour, f32::from(colour.a) / 255.0);
        let plain = Style::new();
        let is_plain = colours == Colours::None;
        let mark_style = |scope: &str| {
            let colour = of_scope(scope);
            let word = if is_plain {
                plain.reversed()
            } else {
                plain.fg(colours.convert(foreground)).bg(tint(colour, 0.42))
            };
            MarkStyle {
                sign: plain.fg(colours.convert(colour)).bold(),
                line: plain.bg(tint(colour, 0.15)),
                word: word.bold(),
            }
        };
        let dim = syntax.settings.gutter_foreground.map_or_else(|| tint(foreground, 0.55), opaque);
        let selected =
            syntax.settings.line_highlight.map_or_else(|| tint(foreground, 0.12), opaque);
        Ok(Self {
            colours,
            text: plain.fg(colours.convert(foreground)).bg(colours.convert(background)),
            dim: if is_plain { plain.dim() } else { plain.fg(dim) },
            accent: plain.fg(colours.convert(of_scope("keyword.control"))).bold(),
            selected: if is_plain { plain.bold() } else { plain.bg(selected) },
            search_match: plain.fg(colours.convert(of_scope("markup.changed"))).reversed(),
            removed: mark_style("markup.deleted"),
            added: mark_style("markup.inserted"),
            changed: mark_style("markup.changed"),
            moved: mark_style("markup.moved"),
            syntax,
        })
    }

    pub fn mark_style(&self, mark: Mark, side: Side) -> MarkStyle {
        match (mark, side) {
            (Mark::Same, _) => {
                MarkStyle { sign: Style::new(), line: Style::new(), word: Style::new() }
            }
            (Mark::Removed, _) => self.removed,
            (Mark::Added, _) => self.added,
            (Mark::Changed, Side::Before) => MarkStyle { word: self.removed.word, ..self.changed },
            (Mark::Changed, Side::After) => MarkStyle { word: self.added.word, ..self.changed },
            (Mark::Moved, _) => self.moved,
            (Mark::Repeated, _) => {
                MarkStyle { sign: self.dim, line: Style::new(), word: self.removed.word }
            }
        }
    }

    pub fn severity(&self, severity: Severity) -> Style {
        match severity {
            Severity::Error => self.removed.sign,
            Severity::Warning => self.changed.sign,
            Severity::Remark => self.accent,
            Severity::Note => self.dim,
        }
    }
}

fn parse(bytes: &[u8]) -> Result<highlighting::Theme> {
    Ok(ThemeSet::load_from_reader(&mut Cursor::new(bytes))?)
}
