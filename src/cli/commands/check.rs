//! `passwalk check`

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use anyhow::{Result, ensure};

use crate::cli::Passed;
use crate::cli::args::seconds;
use crate::cli::output::{self, BOLD, DIM, Styled};
use crate::config::{self, Config};
use crate::engine::plugin::take_load_flags;
use crate::engine::{Ability, Engines};
use crate::lit::{self, CaseResult, Checker, Finding, Verdict};
use crate::present::lit::{Role, finding_lines, tally};
use crate::text::plural;
use crate::text_engine::tool;

/// The width of the findings in a file or a pipe.
const PLAIN_WIDTH: usize = 160;
const CONTEXT_LINES: usize = 2;

#[derive(clap::Args)]
pub struct Args {
    /// Lit tests, or folders that hold them
    #[arg(required_unless_present = "flags", value_name = "FILE_OR_FOLDER")]
    pub tests: Vec<PathBuf>,
    /// What stands in for every *-opt tool: an engine, your own tool, or a name in config.toml [default: by the tool's name]
    #[arg(long, value_name = "NAME_OR_PATH")]
    pub engine: Option<String>,
    /// Give such a tool the flags that the tests name
    #[arg(long)]
    pub trust_input: bool,
    /// Load passes and dialects from this library into the mlir or the tensorflow engine. May be repeated
    #[arg(long, value_name = "FILE.so")]
    pub plugin: Vec<PathBuf>,
    /// Stop a command that takes longer than this; 0 for no limit [default: 300, or as in config.toml]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
    /// mlir-opt's --load-pass-plugin and --load-dialect-plugin, which do as --plugin does
    #[arg(last = true, value_name = "FLAGS")]
    pub flags: Vec<String>,
}

pub fn run(args: &Args) -> Result<Passed> {
    // A name after `--` that is no such flag is a test's, as it is for any program.
    let mut rest = args.flags.clone();
    let loaded = take_load_flags(&mut rest).into_iter().map(PathBuf::from);
    let plugins = Vec::from_iter(args.plugin.iter().cloned().chain(loaded));
    let checker = checker(args.engine.as_deref(), &plugins, args.trust_input, args.timeout)?;
    let tests = args.tests.iter().cloned().chain(rest.into_iter().map(PathBuf::from));
    let tests = tests.map(|path| lit::find_tests(&path));
    let tests = tests.collect::<Result<Vec<_>>>()?.concat();
    ensure!(!tests.is_empty(), "give a test, or a folder of tests");

    let (mut out, mut cases) = (Styled::new(io::stdout()), Vec::new());
    check_all(&checker, &tests, |results| {
        if !args.json {
            write_file(&mut out, &results, tests.len() == 1)?;
        }
        cases.extend(results);
        Ok(())
    })?;
    if args.json {
        output::json(&BTreeMap::from([("cases", &cases)]))?;
    } else {
        let (count, files) = (plural(cases.len(), "case"), plural(tests.len(), "file"));
        out.line(BOLD, &format!("{count} in {files}: {}", tally(&cases)))?;
    }
    Ok(cases.iter().all(|case| case.status != Verdict::Fail))
}

pub(super) fn checker(
    engine: Option<&str>,
    plugins: &[PathBuf],
    trusts_input: bool,
    timeout: Option<Duration>,
) -> Result<Checker> {
    let engine = engine.map(tool::engine_named).transpose()?;
    if let Some(engine) = engine {
        engine.require(Ability::RunPasses)?;
        ensure!(
            trusts_input || !engine.is_tool(),
            "the tests name the flags to run. To give those to {}, add --trust-input",
            engine.name
        );
    }
    let (engines, plugins) = (Engines::new()?, config::plugins::for_any_engine(plugins, engine)?);
    // A plug-in that does not load is a mistake of the command, and says nothing about any test.
    for plugin in plugins.all().iter().filter(|plugin| engine.is_none_or(|it| it == plugin.engine))
    {
        engines.with_blank(plugin.engine.with_plugins(plugins), |_| Ok(()))?;
    }
    Ok(Checker::new(&engines, engine, Config::get()?.timeout(timeout)).with_plugins(plugins))
}

/// Checks a file on each core, and shows the results in the order of the files.
fn check_all(
    checker: &Checker,
    tests: &[PathBuf],
    mut show: impl FnMut(Vec<CaseResult>) -> Result<()>,
) -> Result<()> {
    let (next, (sender, receiver)) = (&AtomicUsize::new(0), mpsc::channel());
    let order = &lit::starting_order(tests);
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            let sender = sender.clone();
            scope.spawn(move || {
                loop {
                    let Some(&index) = order.get(next.fetch_add(1, Ordering::Relaxed)) else {
                        return;
                    };
                    let results = lit::read_test(&tests[index]).map(|test| checker.check(&test));
                    if sender.send((index, results)).is_err() {
                        return;
                    }
                }
            });
        }
        drop(sender);
        let (mut waiting, mut shown) = (BTreeMap::new(), 0);
        for (index, results) in receiver {
            waiting.insert(index, results);
            while let Some(results) = waiting.remove(&shown) {
                show(results?)?;
                shown += 1;
            }
        }
        Ok(())
    })
}

/// Among several files, only the cases that do not pass get a line.
fn write_file(
    out: &mut Styled<io::Stdout>,
    results: &[CaseResult],
    lists_all: bool,
) -> io::Result<()> {
    let Some(worst) = results.iter().max_by_key(|result| result.status) else { return Ok(()) };
    let is_common = |finding: &&Finding| {
        results.len() > 1 && results.iter().all(|result| result.findings.contains(finding))
    };
    out.line(style(worst.status), &format!("{:<12} {}", worst.status, worst.file))?;
    write_findings(out, worst.findings.iter().filter(is_common))?;
    for result in results {
        let own: Vec<&Finding> = result.findings.iter().filter(|each| !is_common(each)).collect();
        if results.len() > 1 && (lists_all || !own.is_empty()) {
            let CaseResult { status, case, title, .. } = result;
            out.line(style(*status), &format!("  {status:<10} case {case}: {title}"))?;
        }
        write_findings(out, own)?;
    }
    out.out.flush()
}

pub(super) fn write_findings<'a>(
    out: &mut Styled<io::Stdout>,
    findings: impl IntoIterator<Item = &'a Finding>,
) -> io::Result<()> {
    let terminal = io::stdout().is_terminal().then(crossterm::terminal::size).and_then(Result::ok);
    let width = terminal.map_or(PLAIN_WIDTH, |(columns, _)| columns.into()).saturating_sub(4);
    for finding in findings {
        for (role, line) in finding_lines(finding, width, CONTEXT_LINES) {
            let style = match role {
                Role::Message(_) => BOLD,
                Role::Subject => Style::new(),
                Role::Context => DIM,
            };
            out.line(style, format!("    {line}").trim_end())?;
        }
    }
    Ok(())
}

pub(super) fn style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Pass => AnsiColor::Green.on_default(),
        Verdict::Unsupported => AnsiColor::Yellow.on_default(),
        Verdict::Fail => AnsiColor::Red.on_default().bold(),
    }
}
