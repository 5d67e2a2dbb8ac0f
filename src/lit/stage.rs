//! The commands of a RUN line as work that passwalk can do exactly. An error says why it cannot.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::Checker;
use super::filecheck::FileCheck;
use super::opt::OptCall;
use crate::engine::Plugins;
use crate::engine::plugin::{require_loaded, take_load_flags};
use crate::input::shell::{self, Command};
use crate::passes::Catalog;

pub struct Stage {
    pub program: Program,
    pub must_fail: bool,
    pub input: Place,
    /// Whether it opens its input by name, which then shows in locations.
    pub names_input: bool,
    pub output: Place,
}

pub enum Program {
    Opt(Box<OptCall>),
    FileCheck(FileCheck),
    Cat,
    /// Compares its input with this.
    Diff(Place),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Place {
    Pipe,
    Test,
    /// A name that starts with `%t`. Such a file is only held in memory.
    Temporary(String),
    Nowhere,
}

/// `test` is the file's absolute path.
pub fn stages(line: &str, test: &Path, checker: &Checker) -> Result<Vec<Stage>> {
    shell::commands(line)?.iter().map(|command| Stage::of(command, test, checker)).collect()
}

impl Stage {
    fn of(command: &Command, test: &Path, checker: &Checker) -> Result<Self> {
        let name = command.name();
        ensure!(!name.is_empty(), "it has an empty command");
        ensure!(
            command.is_opt() || command.is_filecheck() || matches!(name, "cat" | "diff"),
            "it runs '{}', and passwalk runs no shell command",
            command.program
        );
        ensure!(!command.must_crash, "it expects a crash, which depends on how the tool was built");
        if let Some(other) = command.separator.filter(|joint| !matches!(*joint, "|" | "&&")) {
            bail!("it joins commands with '{other}'");
        }
        if let Some((variable, _)) =
            command.environment.iter().find(|set| set.0 != "FILECHECK_OPTS")
        {
            bail!("it sets the variable {variable}");
        }

        let mut input = Place::Pipe;
        let mut output = if command.separator == Some("|") { Place::Pipe } else { Place::Nowhere };
        let mut merges_streams = false;
        for (operator, file) in &command.redirections {
            match *operator {
                "<" => input = Place::named(file)?,
                ">" if !merges_streams => output = Place::written(file)?,
                "2>" if file == "/dev/null" && !merges_streams => {}
                "2>&1" if command.is_opt() => merges_streams = output != Place::Nowhere,
                _ => bail!("it redirects a stream with '{operator}'"),
            }
        }

        let mut words = command.arguments.clone();
        let wanted_plugins =
            if command.is_opt() { take_load_flags(&mut words) } else { Vec::new() };
        let words = words.iter().map(|word| substitute(word, test));
        let words: Vec<String> = words.collect::<Result<_>>()?;
        let (program, named) = match (name, &words[..]) {
            ("cat", [file]) => (Program::Cat, Some(file.clone())),
            ("diff", [left, right]) if left != "-" || right != "-" => {
                (Program::Diff(Place::named(right)?), Some(left.clone()))
            }
            ("cat" | "diff", _) => bail!("it gives '{name}' other arguments than its files"),
            _ if command.is_filecheck() => {
                let options = command.environment.last().map(|set| set.1.clone());
                let (filecheck, named) = FileCheck::new(options, &words)?;
                (Program::FileCheck(filecheck), named)
            }
            _ => {
                let mut call = OptCall::new(name, &words, checker.engine, merges_streams)?;
                call.engine = call.engine.with_plugins(checker.plugins);
                wanted_plugins.iter().try_for_each(|word| require_loaded(call.engine, word))?;
                if !wanted_plugins.is_empty() && !words.iter().any(|word| is_pipeline_flag(word)) {
                    require_own_passes(&call, checker)?;
                }
                if let Some(file) = call.output_file.as_ref().filter(|file| *file != "-")
                    && call.prints_module()
                {
                    ensure!(output == Place::Nowhere, "it reads a tool's streams beside its -o");
                    output = Place::written(file)?;
                }
                let named = call.input_file.clone();
                (Program::Opt(call.into()), named)
            }
        };
        let named = named.filter(|file| file != "-");
        let names_input = named.is_some() && !matches!(program, Program::Cat);
        let input = named.map_or(Ok(input), |file| Place::named(&file))?;
        Ok(Self { program, must_fail: command.must_fail, input, names_input, output })
    }
}

impl Place {
    fn named(file: &str) -> Result<Self> {
        Ok(match file {
            "-" => Self::Pipe,
            "%s" => Self::Test,
            "/dev/null" => Self::Nowhere,
            _ if file.starts_with("%t") => Self::Temporary(file.into()),
            _ => bail!("it uses the file '{file}', and passwalk follows only %s and %t"),
        })
    }

    fn written(file: &str) -> Result<Self> {
        let place = Self::named(file)?;
        ensure!(!matches!(place, Self::Test | Self::Pipe), "it writes to '{file}'");
        Ok(place)
    }
}

fn is_pipeline_flag(word: &str) -> bool {
    matches!(word.trim_start_matches('-').split('=').next(), Some("pass-pipeline" | "p"))
}

/// A real tool has made its flags before it loads a plug-in, so it would refuse what an engine accepts.
fn require_own_passes(call: &OptCall, checker: &Checker) -> Result<()> {
    if call.engine.is_tool() || call.flags.calls.is_empty() {
        return Ok(());
    }
    let own = checker.engines.with_blank(call.engine.with_plugins(Plugins::NONE), Catalog::read)?;
    match call.flags.calls.iter().find(|pass| own.find(&pass.name).is_none()) {
        Some(pass) => bail!(
            "{} has no flag --{}: it takes a plug-in's pass only in --pass-pipeline",
            call.tool,
            pass.name
        ),
        None => Ok(()),
    }
}

/// Puts in lit's `%S` and its kin. A word that is `%s` or starts with `%t` stays, as a [`Place`].
fn substitute(word: &str, test: &Path) -> Result<String> {
    let file = ["-o=", "-input-file="].into_iter().fold(word, |word, flag| {
        word.trim_start_matches('-').strip_prefix(&flag[1..]).unwrap_or(word)
    });
    if file == "%s" || file.starts_with("%t") {
        return Ok(word.into());
    }
    let folder = test.parent().context("the test is in no folder")?;
    let (mut whole, mut rest) = (String::new(), word);
    while let Some((before, after)) = rest.split_once('%') {
        whole.push_str(before);
        let mut characters = after.chars();
        match characters.next() {
            Some('%') | None => whole.push('%'),
            Some('s') => whole.push_str(&test.to_string_lossy()),
            Some('S' | 'p') => whole.push_str(&folder.to_string_lossy()),
            Some(digit @ '0'..='9') => whole.extend(['%', digit]),
            Some(_) => bail!("passwalk does not know what lit puts into '{word}'"),
        }
        rest = characters.as_str();
    }
    Ok(whole + rest)
}
