//! The views, of which one is open at a time. A view is a file here and a line in `views!`.
//!
//! A view holds the handles of its tasks, so closing it stops them.

pub mod compare;
pub mod quant;
pub mod rewrites;
pub mod rules;
pub mod start;

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::draw::{self, Hint, PaneTitles};
use super::state::{App, ComparisonResult, Document, Layout, Sublist, Tasks};

/// Declares [`View`], which dereferences to the [`ViewBehaviour`] of its variant.
macro_rules! views {
    ($($name:ident($state:ty),)*) => {
        pub enum View {
            $($name($state),)*
        }

        impl Deref for View {
            type Target = dyn ViewBehaviour;

            fn deref(&self) -> &Self::Target {
                match self {
                    $(Self::$name(view) => view,)*
                }
            }
        }

        impl DerefMut for View {
            fn deref_mut(&mut self) -> &mut Self::Target {
                match self {
                    $(Self::$name(view) => view,)*
                }
            }
        }
    };
}

views! {
    Steps(StepsView),
    Start(start::StartView),
    Rewrites(rewrites::RewritesView),
    Rules(rules::RulesView),
    Compare(compare::CompareView),
    Quant(quant::QuantView),
}

/// The list of steps, beside the selected step's diff.
pub struct StepsView;

impl ViewBehaviour for StepsView {}

impl Default for View {
    fn default() -> Self {
        Self::Steps(StepsView)
    }
}

/// What came of asking a view to move its selection.
pub enum Jump {
    Done,
    /// There is no such row, for this reason.
    Nowhere(&'static str),
    /// The view leaves the move to the list of steps.
    AmongSteps,
}

/// Gets the place, and how far the wheel was turned. That is 0 for a click.
pub type MouseHandler = fn(&mut App, Position, isize);

/// How a view differs from [`StepsView`], whose behaviour is the default of each method.
pub trait ViewBehaviour {
    /// Whether the document has changed so that the view has to close.
    fn is_stale(&self, _doc: &Document) -> bool {
        false
    }

    /// Whether the IR is the selected step's. If not, [`Self::comparison`] supplies it.
    fn shows_step(&self) -> bool {
        true
    }

    /// Whether all that is shown is from the document's own run, so that its diagnostics and blame apply.
    fn shows_one_run(&self) -> bool {
        true
    }

    /// Whether [`Self::draw_body`] takes the IR's place. A command about the IR then closes the view.
    fn hides_ir(&self) -> bool {
        false
    }

    /// A list that takes the place of the steps, and of which the arrow keys select a row. Esc closes such a view.
    fn list(&self) -> Option<&Sublist> {
        None
    }

    fn list_mut(&mut self) -> Option<&mut Sublist> {
        None
    }

    /// What the before and after panes show, if that is ready.
    fn comparison(&mut self, doc: &mut Document) -> Option<ComparisonResult> {
        doc.comparison()
    }

    /// Sentences that stand above the diagnostics.
    fn findings(&self) -> Arc<Vec<String>> {
        Arc::default()
    }

    /// Moves the cursor in the IR that has just been put on screen. Returns whether it did.
    fn move_cursor(&mut self, _doc: &mut Document) -> bool {
        false
    }

    /// Works out whatever else the view draws, once the layout is known.
    fn derive(&mut self, _doc: &mut Document, _layout: &Layout) {}

    /// Starts the tasks that the view now needs, and drops those that it no longer does.
    fn schedule(&mut self, _doc: &Document, _tasks: &mut Tasks) {}

    /// Carries out the commands `next-changed-step` and `previous-changed-step`.
    fn go_to_change(&mut self, _forward: bool) -> Jump {
        Jump::AmongSteps
    }

    /// Carries out the command `first-failure`.
    fn go_to_failure(&mut self) -> Jump {
        Jump::AmongSteps
    }

    /// Takes the mouse everywhere but in the steps pane.
    fn mouse_handler(&self) -> Option<MouseHandler> {
        None
    }

    /// Draws everything but the footer and the popup.
    fn draw(&self, app: &App, screen: &mut Buffer) {
        draw::panes(app, screen);
    }

    /// Draws the steps pane.
    fn draw_list(&self, app: &App, area: Rect, screen: &mut Buffer) {
        draw::steps(app, area, screen);
    }

    /// Draws the part of the screen that has the IR, the picture and the diagnostics.
    fn draw_body(&self, app: &App, screen: &mut Buffer) {
        draw::ir(app, screen);
    }

    /// The heading of figures that take the place of each step's op count and time.
    fn step_heading(&self) -> Option<&'static str> {
        None
    }

    /// Those figures, for one step.
    fn step_figures(&self, _doc: &Document, _state: usize) -> Option<String> {
        None
    }

    /// The titles of the before and after panes, if they are not the step's.
    fn titles(&self, _app: &App) -> Option<PaneTitles> {
        None
    }

    /// The keys for the footer, the most useful first, if they are not those of the steps.
    fn hints(&self) -> Option<&'static [Hint]> {
        None
    }
}
