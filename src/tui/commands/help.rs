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
          ◆ made, changed or removed the cursor's op
          ◇ did so to a relative of it
  Inside  ● pattern   ○ fold or other change   ↶ undone   · no match
  Runs    = same IR   ≠ other IR   ✗ failed   ? no IR to compare
  Scales  + set or changed by this step
          ! under 20 dB, or wrong on its face
  Graph   ┬ one value with several users   ─│─ two that only cross";

/// The keys of a command that has more than fit here go on in its next row.
const KEYS_WIDTH: usize = 14;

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
    let help_width = Pager::text_width(app.screen).saturating_sub(KEYS_WIDTH + 3).max(20);
    let wrap = |text: &str, width: usize| -> Vec<String> {
        let options =
            textwrap::Options::new(width).word_splitter(textwrap::WordSplitter::NoHyphenation);
        textwrap::wrap(text, options).into_iter().map(Into::into).collect()
    };
    let mut text = String::new();
    for Section { title, commands, .. } in SECTIONS {
        text.push_str(&format!("{title}\n"));
        for command in *commands {
            let keys = wrap(&keys_of(app, command).join(" "), KEYS_WIDTH);
            let help = wrap(command.help, help_width);
            for row in 0..keys.len().max(help.len()) {
                let [keys, help] =
                    [&keys, &help].map(|rows| rows.get(row).map_or("", String::as_str));
                text.push_str(format!("  {keys:<KEYS_WIDTH$} {help}").trim_end());
                text.push('\n');
            }
        }
        text.push('\n');
    }
    Pager::open(app, "Keys", text + LEGEND);
}
