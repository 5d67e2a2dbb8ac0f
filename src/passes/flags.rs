//! mlir-opt's command line.

use std::mem::take;

use anyhow::{Context, Result, bail};

use super::{iree, syntax};
use crate::engine::protocol::{PassCall, PrintFlags, Settings};

/// Flags of TensorFlow's tools that a pass reads in place of options of its own.
/// They are listed one by one, since others of that kind load libraries.
const TOOL_OPTIONS: [&str; 1] = ["quant-test-stats"];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Flags {
    pub calls: Vec<PassCall>,
    pub settings: Settings,
    pub print: PrintFlags,
    /// The line that divides a file into cases, if `--split-input-file` was given.
    pub case_marker: Option<String>,
    /// Options of the whole tool that came with no pass to read them.
    pub spare_options: Vec<(String, String)>,
}

impl Flags {
    pub const CASE_MARKER: &str = "// -----";

    /// These flags change only standard error, so they matter only where that is checked.
    pub const REPORTING: [&str; 7] = [
        "dump-pass-pipeline",
        "mlir-print-ir-",
        "mlir-print-op-on-diagnostic",
        "mlir-print-stacktrace-on-diagnostic",
        "mlir-timing",
        "mlir-pass-statistics",
        "debug-only",
    ];

    /// Stepping can ignore these flags, but they may change a test's verdict.
    pub const UNFOLLOWED: [&str; 6] = [
        "verify-roundtrip",
        "emit-bytecode",
        "run-reproducer",
        "mlir-pass-pipeline-",
        "mlir-generate-reproducer",
        "debug",
    ];

    /// Reads a pipeline as people paste it: bare, in quotes, or as flags, over several lines or one.
    pub fn add_pipeline(&mut self, text: &str) -> Result<()> {
        let text = text.replace("\\\r\n", " ").replace("\\\n", " ");
        let text = text.trim();
        if !text.starts_with(['-', '\'', '"']) {
            self.calls.extend(syntax::parse(text)?);
            return Ok(());
        }
        if let Some(bare) = text.trim_start_matches('-').strip_prefix("pass-pipeline=")
            && !bare.starts_with(['\'', '"'])
            && bare.ends_with(')')
        {
            return self.add_pipeline(bare);
        }
        match &shlex::split(text).context("the pipeline has a quote that is never closed")?[..] {
            [quoted] if !text.starts_with('-') && quoted != text => self.add_pipeline(quoted),
            words => self.add_words(words),
        }
    }

    /// A flag that is not known is taken for a pass. Words that are not flags must not be left over.
    /// iree-compile's flags with no pass stand for all that iree-compile runs.
    pub fn add_words(&mut self, words: &[String]) -> Result<()> {
        if let Some(word) = self.add_flags(words)?.first() {
            bail!("'{word}' is not a flag: write a pass as '--{word}'");
        }
        if self.calls.is_empty() && self.spare_options.iter().any(|(name, _)| iree::is_flag(name)) {
            let (name, tool_options) = (iree::COMPILE.into(), take(&mut self.spare_options));
            self.calls.push(PassCall { name, tool_options, ..PassCall::default() });
        }
        Ok(())
    }

    /// Returns the words that are not flags.
    pub fn add_flags<'a>(&mut self, words: &'a [String]) -> Result<Vec<&'a str>> {
        let (mut others, mut tool_options) = (Vec::new(), Vec::new());
        let mut words = words.iter().map(String::as_str);
        while let Some(word) = words.next() {
            let flag = word.trim_start_matches('-');
            if flag.len() == word.len() || flag.is_empty() {
                others.push(word);
                continue;
            }
            let (name, attached) =
                flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
            let mut value = || {
                attached.or_else(|| words.next()).with_context(|| format!("--{name} needs a value"))
            };
            let number = |text: &str| {
                text.parse().map(Some).with_context(|| format!("--{name} needs a number"))
            };
            let is_on = !matches!(attached, Some("0" | "false" | "False" | "FALSE"));
            match name {
                "pass-pipeline" | "p" => self.calls.extend(syntax::parse(value()?)?),
                "split-input-file" => {
                    self.case_marker = Some(attached.unwrap_or(Self::CASE_MARKER).into())
                }
                "allow-unregistered-dialect" => self.settings.allow_unregistered = is_on,
                "no-implicit-module" => self.settings.no_implicit_module = is_on,
                "verify-each" | "verify" => self.settings.no_verifier = !is_on,
                "mlir-disable-threading" => self.settings.no_threads = is_on,
                "mlir-print-op-generic" => self.print.generic = is_on,
                "mlir-print-debuginfo" => self.print.locations = is_on,
                "mlir-pretty-debuginfo" => self.print.pretty_locations = is_on,
                "mlir-print-local-scope" => self.print.local_scope = is_on,
                "mlir-print-skip-regions" => self.print.skip_regions = is_on,
                "mlir-print-value-users" => self.print.value_users = is_on,
                "mlir-print-unique-ssa-ids" => self.print.unique_ids = is_on,
                "mlir-use-nameloc-as-prefix" => self.print.names_from_locations = is_on,
                "mlir-elide-elementsattrs-if-larger" => {
                    self.print.elide_elements_above = number(value()?)?
                }
                "mlir-elide-resource-strings-if-larger" => {
                    self.print.elide_resources_above = number(value()?)?
                }
                "mlir-print-elementsattrs-with-hex-if-larger" => {
                    self.print.hex_above = number(value()?)?
                }
                "o" | "output-format" | "mlir-print-ir-after" | "mlir-print-ir-before" => {
                    _ = value()?
                }
                _ if let Some(takes_value) = iree::takes_value(name) => {
                    iree::check_allowed(name)?;
                    let value = if takes_value { value()? } else { attached.unwrap_or("true") };
                    tool_options.push((name.into(), value.into()))
                }
                _ if TOOL_OPTIONS.contains(&name) => {
                    tool_options.push((name.into(), value()?.into()))
                }
                "load-pass-plugin" | "load-dialect-plugin" => {
                    bail!(
                        "--{name} loads nothing here. If you trust the plug-in, give it with --plugin"
                    )
                }
                "irdl-file" => bail!("--{name} is not supported"),
                "verify-diagnostics" => {}
                _ if (Self::REPORTING.iter().chain(&Self::UNFOLLOWED))
                    .any(|ignored| name.starts_with(ignored)) => {}
                _ => {
                    let options = attached.unwrap_or_default();
                    self.calls.extend(syntax::parse(&format!("{name}{{{options}}}"))?);
                }
            }
        }
        self.calls.iter_mut().for_each(|call| call.tool_options.extend_from_slice(&tool_options));
        if self.calls.is_empty() {
            self.spare_options.extend(tool_options);
        }
        Ok(others)
    }

    /// The options that an `*-opt` tool needs beside a pipeline of these calls.
    pub fn opt_options(calls: &[PassCall]) -> Vec<(String, String)> {
        let given = calls.iter().map(|call| &call.tool_options).find(|given| !given.is_empty());
        let is_read = |(name, _): &&(String, String)| !iree::is_only_for_compile(name);
        given.into_iter().flatten().filter(is_read).cloned().collect()
    }

    /// Options as a shell takes them, each after a space.
    pub fn quoted(options: &[(String, String)]) -> Result<String> {
        let word = |(name, value): &(String, String)| {
            Ok(format!(" --{name}={}", shlex::try_quote(value)?))
        };
        options.iter().map(word).collect()
    }

    pub fn words_for_printing(flags: PrintFlags) -> Vec<String> {
        let switches = [
            (flags.generic, "print-op-generic"),
            (flags.locations, "print-debuginfo"),
            (flags.pretty_locations, "pretty-debuginfo"),
            (flags.local_scope, "print-local-scope"),
            (flags.skip_regions, "print-skip-regions"),
            (flags.value_users, "print-value-users"),
            (flags.unique_ids, "print-unique-ssa-ids"),
            (flags.names_from_locations, "use-nameloc-as-prefix"),
        ];
        let limits = [
            (flags.elide_elements_above, "elide-elementsattrs-if-larger"),
            (flags.elide_resources_above, "elide-resource-strings-if-larger"),
            (flags.hex_above, "print-elementsattrs-with-hex-if-larger"),
        ];
        let switches = switches
            .into_iter()
            .filter(|switch| switch.0)
            .map(|(_, name)| format!("--mlir-{name}"));
        switches
            .chain(
                limits
                    .into_iter()
                    .filter_map(|(limit, name)| Some(format!("--mlir-{name}={}", limit?))),
            )
            .collect()
    }

    /// The flags that would give these settings.
    pub fn words_for(settings: Settings) -> Vec<&'static str> {
        let flags = [
            (settings.allow_unregistered, "--allow-unregistered-dialect"),
            (settings.no_implicit_module, "--no-implicit-module"),
            (settings.no_verifier, "--verify-each=false"),
            (settings.no_threads, "--mlir-disable-threading"),
        ];
        flags.into_iter().filter_map(|(is_set, flag)| is_set.then_some(flag)).collect()
    }
}
