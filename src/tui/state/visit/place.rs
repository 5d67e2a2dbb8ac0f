//! Where the user is in a document, in terms that outlast the process and an edit of the file.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::diff::Side;
use crate::engine::protocol::ViewStyle;
use crate::input::Input;
use crate::present::quant::Page;
use crate::tui::state::bookmark::Bookmark;
use crate::tui::state::{App, Focus, LongLines, Picture};
use crate::tui::views::{View, quant, rewrites, rules};

#[derive(Clone, Serialize, Deserialize)]
pub struct Place {
    /// Tells whether the input has changed since.
    digest: u64,
    case: usize,
    case_title: String,
    /// The selected step and the pinned one, as a note would name them.
    pub step: String,
    pub base: Option<String>,
    op: Option<Bookmark>,
    is_op_before: bool,
    /// Whether the cursor is where the op ends, as on the brace that closes its region.
    #[serde(default)]
    is_at_end: bool,
    open_view: OpenView,
    settings: Settings,
}

/// A comparison with a second run is left out, since opening it would run another program.
#[derive(Clone, Serialize, Deserialize)]
enum OpenView {
    Steps,
    Rewrites,
    Rules,
    /// It holds the page's name.
    Quant(String),
}

/// What the keys switch. A field that is added needs a default, and no new format.
#[derive(Clone, Serialize, Deserialize)]
struct Settings {
    style: ViewStyle,
    picture: Option<Picture>,
    wants_split: Option<bool>,
    long_lines: LongLines,
    followed: Option<String>,
    shows_unchanged_lines: bool,
    hides_unchanged_steps: bool,
    focus: Focus,
    is_zoomed: bool,
}

impl Place {
    pub fn of(app: &App) -> Self {
        let (doc, code) = (&app.doc, &app.doc.code);
        let plan = &doc.run.route.plan;
        let step_name = |state: usize| plan.anchor_of(state.min(plan.steps.len()));
        let shown = code.comparison.as_ref().filter(|_| app.view.shows_step());
        let op = shown.zip(code.cursor_item());
        Self {
            digest: digest(&doc.project.input),
            case: doc.case,
            case_title: doc.project.cases[doc.case].title(&doc.project.input.bytes),
            step: step_name(doc.state),
            base: doc.base.map(step_name),
            op: op.map(|(shown, item)| Bookmark::new(&shown.diff.outlines[code.cursor.side], item)),
            is_at_end: op.is_some_and(|(shown, item)| {
                let item = shown.diff.outlines[code.cursor.side].item(item);
                item.line < item.last_line && code.cursor_line() == Some(item.last_line)
            }),
            is_op_before: code.cursor.side == Side::Before,
            open_view: match app.view {
                View::Rewrites(_) => OpenView::Rewrites,
                View::Rules(_) => OpenView::Rules,
                View::Quant(_) => OpenView::Quant(doc.quant.page.name().into()),
                _ => OpenView::Steps,
            },
            settings: Settings {
                style: doc.style,
                picture: doc.picture,
                wants_split: app.wants_split,
                long_lines: code.long_lines,
                followed: doc.followed_name().map(Into::into),
                shows_unchanged_lines: code.folds.shows_unchanged,
                hides_unchanged_steps: doc.steps.hides_unchanged,
                focus: app.focus,
                is_zoomed: app.is_zoomed,
            },
        }
    }

    /// The index of its case in the file as that is now.
    pub fn case_in(&self, app: &App) -> usize {
        app.doc.project.case_titled(&self.case_title, self.case)
    }

    /// Brings back all that needs no step to have run.
    pub fn restore_settings(&self, app: &mut App) {
        let (settings, case) = (&self.settings, self.case_in(app));
        (app.wants_split, app.focus) = (settings.wants_split, settings.focus);
        app.is_zoomed = settings.is_zoomed;
        let doc = &mut app.doc;
        (doc.style, doc.picture, doc.code.long_lines) =
            (settings.style, settings.picture, settings.long_lines);
        doc.code.folds.shows_unchanged = settings.shows_unchanged_lines;
        doc.steps.hides_unchanged = settings.hides_unchanged_steps;
        if case != doc.case {
            doc.select_case(case);
        }
        settings.followed.iter().for_each(|name| doc.follow_named(name.clone()));
    }

    /// Brings back the cursor and the view, once the step's IR is on screen.
    pub fn restore_cursor(&self, app: &mut App) {
        let sides = if self.is_op_before {
            [Side::Before, Side::After]
        } else {
            [Side::After, Side::Before]
        };
        let shown = app.doc.code.comparison.clone();
        let line_in = |side: Side| {
            let outline = &shown.as_ref()?.diff.outlines[side];
            let item = outline.item(self.op.as_ref()?.find(outline)?);
            Some((side, if self.is_at_end { item.last_line } else { item.line }))
        };
        let found = sides.into_iter().find_map(line_in);
        if let Some((side, line)) = found {
            app.doc.code.jump_to(side, line);
        }
        let is_pass = app.doc.run.route.action(app.doc.state).is_some();
        match &self.open_view {
            OpenView::Rewrites if is_pass && app.doc.run.outcome(app.doc.state).is_some() => {
                rewrites::open(app)
            }
            OpenView::Rules => rules::toggle(app),
            OpenView::Quant(name) => {
                let page = Page::ALL.into_iter().find(|page| page.name() == name);
                quant::open_at(app, page.unwrap_or_default());
            }
            OpenView::Rewrites | OpenView::Steps => {}
        }
        let changed = if digest(&app.doc.project.input) == self.digest {
            ""
        } else {
            "; the file has changed since"
        };
        let gone =
            if self.op.is_some() && found.is_none() { ", but the cursor's op is gone" } else { "" };
        if app.notice.is_none() {
            let step = app.doc.run.route.label(app.doc.state);
            app.say(format!("back at {step}{gone}{changed}"));
        }
    }
}

fn digest(input: &Input) -> u64 {
    xxh3_64(&input.bytes) ^ xxh3_64(&input.variables)
}
