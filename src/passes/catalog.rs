//! The passes that an engine has, read from the pass section of its `--help`.

use anyhow::Result;
use serde::Serialize;

use super::{iree, syntax};
use crate::engine::protocol::{PassCall, request};
use crate::engine::{TENSORFLOW, Worker};
use crate::text::nearest_hint;

/// In MLIR's help, passes are indented this far and their options further.
const PASS_INDENT: usize = 6;

/// passwalk's own step, as MLIR would list it.
const CALIBRATE_HELP: &str = "      --calibrate - Run the model on the --input data, and record each value's range for a quantizer
        --symmetric - Centre each range on zero, as 16-bit kernels need";

#[derive(Debug, Default)]
pub struct Catalog {
    pub passes: Vec<PassInfo>,
}

#[derive(Debug, Serialize)]
pub struct PassInfo {
    pub name: String,
    pub description: String,
    pub is_pipeline: bool,
    pub options: Vec<PassOption>,
}

#[derive(Debug, Serialize)]
pub struct PassOption {
    pub name: String,
    /// `bool`, `string`, `int` and so on, or `value` for one of `choices`.
    pub kind: String,
    pub description: String,
    pub choices: Vec<String>,
    /// What the help says of each choice.
    #[serde(skip)]
    pub meanings: Vec<String>,
    pub default: Option<String>,
}

impl Catalog {
    pub fn read(worker: &mut Worker) -> Result<Self> {
        worker.take_output();
        worker.ask(request::PassHelp)?;
        let mut catalog = Self::parse(&String::from_utf8_lossy(&worker.take_output().stdout));
        let names = catalog.passes.iter().map(|pass| pass.name.clone()).collect();
        let defaults: Vec<String> = worker.ask(request::Defaults(names))?;
        for (pass, text) in catalog.passes.iter_mut().zip(defaults) {
            let options = syntax::parse(&text)
                .unwrap_or_default()
                .pop()
                .map(|call| call.options)
                .unwrap_or_default();
            for (name, value) in
                syntax::split_options(&options).filter_map(|option| option.split_once('='))
            {
                if let Some(option) = pass.options.iter_mut().find(|option| option.name == name) {
                    option.default = Some(value.to_owned()).filter(|value| !value.is_empty());
                }
            }
        }
        if *worker.engine == TENSORFLOW {
            catalog.passes.extend(Self::parse(CALIBRATE_HELP).passes);
        }
        Ok(catalog)
    }

    pub fn find(&self, name: &str) -> Option<&PassInfo> {
        self.passes.iter().find(|pass| pass.name == name)
    }

    /// Says what is wrong with a call that names a pass, an option or a choice that does not exist.
    pub fn misspelling(&self, call: &PassCall) -> Option<String> {
        let Some(pass) = self.find(&call.name) else {
            if call.name == iree::COMPILE {
                return Some("only the iree engine runs what iree-compile does".into());
            }
            let passes = self.passes.iter().map(|pass| pass.name.as_str());
            let flags = iree::flag_names().filter(|_| call.name.starts_with("iree-"));
            let hint = nearest_hint(&call.name, passes.chain(flags));
            return Some(format!("there is no pass '{}'{hint}", call.name));
        };
        syntax::split_options(&call.options).find_map(|given| {
            let (name, value) = given.split_once('=').unwrap_or((given, ""));
            let names = || pass.options.iter().map(|option| option.name.as_str());
            let Some(option) = pass.options.iter().find(|option| option.name == name) else {
                let all = names().collect::<Vec<_>>().join(", ");
                let all = if all.is_empty() {
                    "It has no options".into()
                } else {
                    format!("Its options are: {all}")
                };
                return Some(format!(
                    "'{}' has no option '{name}'{} {all}",
                    pass.name,
                    nearest_hint(name, names())
                ));
            };
            let is_choice = |value: &str| {
                option.choices.is_empty() || option.choices.iter().any(|choice| choice == value)
            };
            if !value.trim_matches(['{', '}', '"', '\'']).split(',').all(is_choice) {
                let hint = nearest_hint(value, option.choices.iter().map(String::as_str));
                return Some(format!(
                    "'{name}' cannot be '{value}'{hint} It can be: {}",
                    option.choices.join(", ")
                ));
            }
            None
        })
    }

    pub fn parse(help: &str) -> Self {
        let mut passes: Vec<PassInfo> = Vec::new();
        let mut is_pipeline = false;
        for line in help.lines() {
            let entry = line.trim_start();
            let (head, description) = entry.split_once(' ').unwrap_or((entry, ""));
            let description = description.trim_start().trim_start_matches('-').trim().to_owned();
            let last_option = passes.last_mut().and_then(|pass| pass.options.last_mut());
            if entry == "Pass Pipelines:" {
                is_pipeline = true;
            } else if let Some(choice) = head.strip_prefix('=') {
                if let Some(option) = last_option {
                    option.choices.push(choice.into());
                    option.meanings.push(description);
                }
            } else if let Some(name) = head.strip_prefix("--") {
                if line.len() - entry.len() == PASS_INDENT {
                    passes.push(PassInfo {
                        name: name.into(),
                        description,
                        is_pipeline,
                        options: Vec::new(),
                    });
                } else if let Some(pass) = passes.last_mut() {
                    let (name, kind) = name.split_once('=').unwrap_or((name, "bool"));
                    let (name, kind) = (name.into(), kind.trim_matches(['<', '>']).into());
                    pass.options.push(PassOption {
                        name,
                        kind,
                        description,
                        choices: Vec::new(),
                        meanings: Vec::new(),
                        default: None,
                    });
                }
            } else if let Some(pass) = passes.last_mut().filter(|_| !entry.is_empty()) {
                let carried_on = pass
                    .options
                    .last_mut()
                    .map_or(&mut pass.description, |option| &mut option.description);
                carried_on.extend([" ", entry]);
            }
        }
        passes.sort_by(|a, b| a.name.cmp(&b.name));
        Self { passes }
    }
}

impl PassInfo {
    /// Whether a `name=value` says only what the pass does anyway.
    pub fn is_default(&self, given: &str) -> bool {
        let Some((name, value)) = given.split_once('=') else { return false };
        let option = self.options.iter().find(|option| option.name == name);
        option.is_some_and(|option| option.default.as_deref().unwrap_or_default() == value)
    }

    /// Its description and options, as plain text.
    pub fn manual(&self) -> String {
        let options = self.options.iter().map(PassOption::manual);
        Vec::from_iter([self.description.clone()].into_iter().chain(options)).join("\n\n")
    }
}

impl PassOption {
    /// Its values and its default, with its description on a second line.
    pub fn manual(&self) -> String {
        let kind = if self.choices.is_empty() { self.kind.clone() } else { self.choices.join("|") };
        let default = self.default.as_ref().map(|value| format!(" (default {value})"));
        format!("{}=<{kind}>{}\n  {}", self.name, default.unwrap_or_default(), self.description)
    }
}
