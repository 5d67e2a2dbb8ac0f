//! The table of commands as the help screen, and as the page `docs/keys.md`.

use super::bindings::keys_of;
use super::table::{Command, SECTIONS, Section};
use crate::tui::state::{App, Pager};

const LEGEND: &str = "Signs
  IR      + added   - removed   ~ changed   < moved from   > moved to
          E error   W warning   R remark
          ◇ related to the cursor's op   ? perhaps related
  Steps   ● changed   · unchanged   ✗ failed   ! crashed   - disabled
          ? a log lacks the IR before or after it
          ◆ made, changed or removed the cursor's op   ◇ a relative of it
  Inside  ● pattern   ○ fold or other change   ↶ undone   · no match
  Runs    = same IR   ≠ other IR   ✗ failed   ? no IR to compare
  Scales  + set or changed by this step   ! under 20 dB, or wrong on its face";

/// The commands as a Markdown page.
pub fn manual() -> String {
    let mut page = String::new();
    for Section { title, commands, .. } in SECTIONS {
        page.push_str(&format!(
            "\n## {title}\n\n| Keys | Command | What it does |\n|---|---|---|\n"
        ));
        for Command { name, keys, help, .. } in *commands {
            page.push_str(&format!("| `{}` | {name} | {help} |\n", keys.join("` `")));
        }
    }
    page
}

pub fn show(app: &mut App) {
    let mut text = String::new();
    for Section { title, commands, .. } in SECTIONS {
        text.push_str(&format!("{title}\n"));
        commands.iter().for_each(|command| {
            text.push_str(&format!("  {:<23} {}\n", keys_of(app, command).join(" "), command.help))
        });
        text.push('\n');
    }
    Pager::open(app, "Keys", text + LEGEND);
}
