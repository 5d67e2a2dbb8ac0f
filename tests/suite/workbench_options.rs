//! Completing a pass's options, and the help in a small terminal.

use passwalk::passes::Catalog;

use crate::workbench::{SMALL, open};

#[test]
fn tab_completes_names_and_then_values() {
    let mut screen = open("matmul.mlir", "canonicalize", SMALL);
    screen.press("o").shows("max-iterations=").shows("top-down=").shows("Tab complete");
    screen.press("top tab").shows("› top-down=").shows("true   (default)").press("down tab");
    screen.press("simp tab").shows("aggressive").shows("region-simplify=<").press("agg tab");
    screen.shows("› top-down=false region-simplify=aggressive").hides("top-down=  ");
    screen.press("max-it tab").shows("(default 10)").press("3 enter");
    let expected = "canonicalize{top-down=false region-simplify=aggressive max-iterations=3}";
    assert_eq!(screen.step_names(), [expected]);
}

#[test]
fn the_word_at_the_cursor_is_completed_and_the_rest_stays() {
    let help = "      --p - A pass\n        --fast - Hurry\n        --label=<string> - A name
        --modes=<value> - Ways\n    =left - West\n    =right - East";
    let catalog = Catalog::parse(help);
    // The bar is the cursor.
    let cases = [
        ("|", "fast=|"),
        ("--fa|", "fast=|"),
        ("fast |", "fast label=|"),
        ("fast=f|", "fast=false |"),
        ("fast=false|", "fast=true |"),
        ("fa|=true modes=left", "fast=|true modes=left"),
        ("modes=r| fast", "modes=right| fast"),
        ("modes=left,r|", "modes=left,right |"),
        ("modes={r|,left}", "modes={right|,left}"),
        ("{modes=R|}", "{modes=right|}"),
        ("label=\"é modes\" mo|", "label=\"é modes\" modes=|"),
        ("label=\"a mo|\"", ""),
        ("label=|", ""),
        ("unknown=|", ""),
        ("fast=true fast|", ""),
    ];
    for (typed, expected) in cases {
        let (text, cursor) = (typed.replace('|', ""), typed.find('|').unwrap());
        let found = catalog.passes[0].complete(&text, cursor);
        let completed = found.candidates.first().map(|first| found.apply(&text, first));
        let completed = completed.map(|(text, at)| format!("{}|{}", &text[..at], &text[at..]));
        assert_eq!(completed.unwrap_or_default(), expected, "{typed}");
    }
}

#[test]
fn no_row_of_the_help_is_broken_in_80_columns() {
    let mut screen = open("matmul.mlir", "", (80, 300));
    let text = screen.press("?").shows("100%").text();
    let rows =
        Vec::from_iter(text.lines().filter_map(|line| line.split_once("│ ")).map(|row| row.1));
    assert!(rows.len() > 100, "{text}");
    // A row that the pager broke would start at the margin, where only a title follows a blank row.
    for pair in rows.windows(2).filter(|pair| !pair[1].starts_with(' ')) {
        assert!(pair[0].starts_with(&" ".repeat(72)), "{pair:#?}");
    }
}
