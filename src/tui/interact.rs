//! Turns keys and clicks into commands.

use crossterm::event::{
    Event as Input, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseButton, MouseEvent,
    MouseEventKind,
};
use ratatui::layout::{Position, Rect};
use tui_input::InputRequest;
use tui_input::backend::crossterm::EventHandler;

use super::commands;
use super::state::{App, Event, Focus, Popup, Prompt, Reload, StepLine, click_picture, settle};
use crate::diff::Side;

const WHEEL_LINES: isize = 3;

/// Applies an event, and leaves the state ready to be drawn.
pub fn handle(app: &mut App, event: Event) {
    match event {
        Event::Terminal(Input::Resize(width, height)) => {
            app.screen = Rect::new(0, 0, width, height)
        }
        Event::Terminal(input) => app.typed_ahead.push_back(input),
        Event::Saved => commands::reload(app, Reload::Input),
        Event::Done(finish) => finish(app),
        Event::Progress | Event::Signal(_) => {}
    }
    settle(app);
    while !app.tasks.holds_keys()
        && let Some(input) = app.typed_ahead.pop_front()
    {
        apply(app, &input);
        settle(app);
    }
}

fn apply(app: &mut App, input: &Input) {
    let key = match input {
        Input::Key(key) if key.kind != KeyEventKind::Release => key_name(key),
        Input::Mouse(mouse) => return apply_mouse(app, mouse),
        Input::Paste(_) => String::new(),
        _ => return,
    };
    (app.notice, app.doc.rebuilds.unseen_since) = (None, None);
    match app.popup.take() {
        Some(popup) => apply_to_popup(app, popup, &key, input),
        None => commands::run_key(app, &key),
    }
}

/// The name of a key in the table of commands, such as `ctrl-r`, `shift-left` or `J`.
fn key_name(key: &KeyEvent) -> String {
    let held = |modifier, prefix| if key.modifiers.contains(modifier) { prefix } else { "" };
    let name = match key.code {
        KeyCode::Char(' ') => "space".into(),
        KeyCode::Char(character) => character.to_string(),
        KeyCode::BackTab => "shift-tab".into(),
        KeyCode::F(number) => format!("f{number}"),
        code => format!("{}{code:?}", held(KeyModifiers::SHIFT, "shift-")).to_lowercase(),
    };
    format!("{}{}{name}", held(KeyModifiers::CONTROL, "ctrl-"), held(KeyModifiers::ALT, "alt-"))
}

/// The popup is put back unless the key closes it.
fn apply_to_popup(app: &mut App, mut popup: Popup, key: &str, input: &Input) {
    if let Popup::Picker(picker) = &mut popup
        && let Some(shortcut) = picker.shortcut.take_if(|shortcut| shortcut.key == key)
    {
        return (shortcut.action)(app);
    }
    let page = usize::from(popup.area().height.saturating_sub(3).max(1)) as isize;
    let is_pager = matches!(popup, Popup::Pager(_));
    let lines = match key {
        "esc" | "ctrl-c" => return,
        "q" | "?" if is_pager => return,
        "enter" => return accept(app, popup),
        "ctrl-z" => {
            commands::run_key(app, key);
            0
        }
        "tab"
            if let Popup::Prompt(Prompt { completer: Some(completer), answer, .. }) =
                &mut popup =>
        {
            completer.complete(answer);
            0
        }
        "down" | "ctrl-n" | "tab" => 1,
        "up" | "ctrl-p" | "shift-tab" => -1,
        "pagedown" => page,
        "pageup" => -page,
        "j" if is_pager => 1,
        "k" if is_pager => -1,
        "space" | "ctrl-d" if is_pager => page,
        "b" | "ctrl-u" if is_pager => -page,
        "G" | "end" if is_pager => isize::MAX,
        "g" | "home" if is_pager => isize::MIN,
        _ => {
            type_into(&mut popup, input);
            0
        }
    };
    scroll_popup(&mut popup, lines);
    app.popup = Some(popup);
}

fn type_into(popup: &mut Popup, input: &Input) {
    let field = match popup {
        Popup::Picker(picker) => &mut picker.query,
        Popup::Prompt(prompt) => &mut prompt.answer,
        Popup::Pager(_) => return,
    };
    match input {
        Input::Paste(text) => {
            let text =
                text.replace("\\\r", " ").replace("\\\n", " ").replace(char::is_control, " ");
            text.chars()
                .for_each(|character| _ = field.handle(InputRequest::InsertChar(character)));
        }
        _ => _ = field.handle_event(input),
    }
    match popup {
        Popup::Picker(picker) => picker.filter(),
        Popup::Prompt(Prompt { completer: Some(completer), .. }) => completer.selected = 0,
        _ => {}
    }
}

fn scroll_popup(popup: &mut Popup, lines: isize) {
    match popup {
        Popup::Picker(picker) => {
            picker.selected = picker
                .selected
                .saturating_add_signed(lines)
                .min(picker.matches.len().saturating_sub(1))
        }
        Popup::Pager(pager) => pager.top = pager.top.saturating_add_signed(lines),
        Popup::Prompt(Prompt { completer: Some(completer), answer, .. }) => {
            completer.move_by(answer, lines)
        }
        Popup::Prompt(prompt) => {
            prompt.top = prompt.top.saturating_add_signed(lines).min(prompt.help.lines().count())
        }
    }
}

fn accept(app: &mut App, popup: Popup) {
    match popup {
        Popup::Picker(picker) => (picker.then)(
            app,
            (picker.matches.get(picker.selected).copied(), picker.query.value().into()),
        ),
        Popup::Prompt(prompt) => (prompt.then)(app, prompt.answer.value().into()),
        Popup::Pager(_) => {}
    }
}

fn apply_mouse(app: &mut App, mouse: &MouseEvent) {
    let at = Position::new(mouse.column, mouse.row);
    let wheel = match mouse.kind {
        MouseEventKind::ScrollDown => 1,
        MouseEventKind::ScrollUp => -1,
        MouseEventKind::Down(MouseButton::Left) => 0,
        _ => return,
    };
    if let Some(mut popup) = app.popup.take() {
        scroll_popup(&mut popup, wheel * WHEEL_LINES);
        if let Popup::Picker(picker) = &mut popup
            && wheel == 0
            && picker.areas().list.contains(at)
        {
            let clicked = picker.top + usize::from(at.y - picker.areas().list.y);
            if clicked < picker.matches.len()
                && std::mem::replace(&mut picker.selected, clicked) == clicked
            {
                return accept(app, popup);
            }
        }
        app.popup = Some(popup).filter(|popup| wheel != 0 || popup.area().contains(at));
        return;
    }
    if app.layout.picture.contains(at) && wheel == 0 {
        return click_picture(&mut app.doc, &app.layout, at);
    }
    if let Some(handler) = app.view.mouse_handler().filter(|_| !app.layout.steps.contains(at)) {
        return handler(app, at, wheel);
    }
    let panes = [
        (Focus::Code, app.layout.code),
        (Focus::Steps, app.layout.steps),
        (Focus::Diagnostics, app.layout.diagnostics),
    ];
    let Some((pane, area)) = panes.into_iter().find(|pane| pane.1.contains(at)) else { return };
    match usize::from(at.y - area.y).checked_sub(1) {
        _ if wheel != 0 => commands::scroll_pane(
            app,
            pane,
            wheel * if pane == Focus::Code { WHEEL_LINES } else { 1 },
        ),
        Some(row) => click(app, pane, row, at),
        None => app.focus = pane,
    }
}

/// A click on the cursor's own line opens it.
fn click(app: &mut App, pane: Focus, mut row: usize, at: Position) {
    app.notice = None;
    match pane {
        Focus::Steps if let Some(list) = app.view.list_mut() => list.select(list.top + row),
        Focus::Steps => {
            if let Some(&StepLine::Step { state, .. }) =
                app.doc.steps.lines.get(app.doc.steps.top + row)
            {
                app.select_step(state);
            }
        }
        Focus::Diagnostics if app.doc.diagnostics.top + row < app.doc.diagnostics.lines.len() => {
            (app.focus, app.doc.diagnostics.cursor) = (pane, app.doc.diagnostics.top + row);
            commands::open(app);
        }
        Focus::Diagnostics => {}
        Focus::Code => {
            let is_hit = |placed: &&super::state::Placed| {
                row.checked_sub(placed.height).map(|left| row = left).is_none()
            };
            let Some(entry) = app.doc.code.placed.iter().find(is_hit).map(|placed| placed.entry)
            else {
                return;
            };
            let side = if app.layout.columns()[Side::After].contains(at) {
                Side::After
            } else {
                Side::Before
            };
            let before = (app.focus, app.doc.code.cursor);
            app.focus = pane;
            app.doc.code.move_to_entry(entry, side);
            if before == (pane, app.doc.code.cursor)
                || matches!(app.doc.code.entries[entry], crate::present::listing::Entry::Gap(_))
            {
                commands::open(app);
            }
        }
    }
}
