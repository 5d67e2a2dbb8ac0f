//! The pages that are made from the code.

use clap::{Args, Command, CommandFactory};

/// Compares all that follows the page's introduction.
fn expect_current(name: &str, generated: &str) {
    let path = format!("{}/docs/{name}", env!("CARGO_MANIFEST_DIR"));
    let page = std::fs::read_to_string(&path).unwrap();
    let current = format!("{}{generated}", &page[..page.find("\n## ").unwrap_or(page.len())]);
    if std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        return std::fs::write(path, current).unwrap();
    }
    assert!(page == current, "docs/{name} is out of date: run the tests with INSTA_UPDATE=always");
}

#[test]
fn the_page_of_keys_is_current() {
    expect_current("keys.md", &passwalk::tui::manual());
}

#[test]
fn the_page_of_options_is_current() {
    let rows = |command: &Command| {
        let mut command = command.clone().disable_help_flag(true).disable_version_flag(true);
        command.build();
        let row = |option: &clap::Arg| {
            let values = option
                .get_possible_values()
                .into_iter()
                .filter(|_| option.get_action().takes_values());
            let values = String::from_iter(values.map(|value| format!(" `{}`", value.get_name())));
            format!("| `{option}` | {}{values} |\n", option.get_help().unwrap_or_default())
        };
        Vec::from_iter(command.get_arguments().map(row))
    };
    let head = "| Argument | Meaning |\n|---|---|\n";
    let shared = rows(&passwalk::cli::Passes::augment_args(Command::new("passes")));
    let mut page = format!("\n## PASSES\n\n{head}{}", shared.concat());
    let root = passwalk::cli::Args::command();
    for command in [&root].into_iter().chain(root.get_subcommands()) {
        let mut options = rows(command);
        let takes_passes = shared.iter().all(|row| options.contains(row));
        options.retain(|row| !takes_passes || !shared.contains(row));
        let (name, about) = (command.get_name(), command.get_about().unwrap());
        let passes = if takes_passes { " It takes [PASSES](#passes)." } else { "" };
        page += &format!("\n## {name}\n\n{about}.{passes}\n\n{head}{}", options.concat());
    }
    expect_current("options.md", &page);
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let link = regex::Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|letter: char| !letter.is_alphanumeric() && letter != '-', "")
    };
    let manual =
        std::fs::read_dir(crate::root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = manual.filter(|page| page.extension().is_some_and(|ending| ending == "md"));
    let mut count = 0;
    for page in pages.chain(["README.md", "CHANGELOG.md"].map(|name| crate::root().join(name))) {
        for found in link.captures_iter(&std::fs::read_to_string(&page).unwrap()) {
            let target =
                if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let text = std::fs::read_to_string(target)
                .unwrap_or_else(|_| panic!("{page:?}: {}", &found[0]));
            let mut anchors = text.lines().filter(|line| line.starts_with('#')).map(anchor);
            let is_there =
                found.get(2).is_none_or(|wanted| anchors.any(|known| known == wanted.as_str()));
            assert!(is_there, "{page:?}: {}", &found[0]);
            count += 1;
        }
    }
    assert!(count > 20, "the links were not found");
}
