//! `passwalk export TEST --to lit-test --update`

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use anstyle::{AnsiColor, Style};
use anyhow::{Result, ensure};

use super::check;
use crate::cli::output::{self, Styled};
use crate::cli::{Passed, Passes};
use crate::files::{self, Staged};
use crate::lit;

/// Shows the change, and writes it if the user agrees or `is_agreed` already.
pub fn run(path: &Path, passes: &Passes, is_agreed: bool) -> Result<Passed> {
    ensure!(
        passes.choice().names_no_passes() && passes.case.is_none(),
        "--update follows the test's own RUN lines, so it takes no passes and no --case"
    );
    let checker = check::checker(
        passes.engine.as_deref(),
        &passes.choice().plugins,
        passes.trust_input,
        passes.timeout,
    )?;
    let test = lit::read_test(path)?;
    let Some(updated) = lit::updated(&checker, &test)? else {
        output::progress(&format!("{} passes as it is", test.name));
        return Ok(true);
    };
    let (mut out, before) = (Styled::new(io::stdout()), String::from_utf8_lossy(&test.bytes));
    let diff = similar::TextDiff::from_lines(&*before, updated.as_str());
    for line in diff.unified_diff().header(&test.name, &test.name).to_string().lines() {
        let style = match line.chars().next() {
            Some('+') => AnsiColor::Green.on_default(),
            Some('-') => AnsiColor::Red.on_default(),
            _ => Style::new(),
        };
        out.line(style, line)?;
    }
    out.out.flush()?;
    if !is_agreed && !agrees()? {
        output::progress("nothing was written; --yes writes this change");
        return Ok(false);
    }
    ensure!(
        files::read(path)? == test.bytes,
        "{} has changed meanwhile, so nothing was written",
        test.name
    );
    files::finish_writing(|| Staged::new(path, updated.as_bytes())?.commit())?;
    output::progress(&format!("wrote {}", test.name));
    Ok(true)
}

fn agrees() -> io::Result<bool> {
    let mut answer = String::new();
    if io::stdin().is_terminal() {
        write!(io::stderr(), "Write this change? [y/N] ")?;
        io::stdin().read_line(&mut answer)?;
    }
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
