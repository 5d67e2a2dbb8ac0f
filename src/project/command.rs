//! The shell command that does what a project does, without passwalk.

use anyhow::{Result, ensure};

use super::Project;
use crate::engine::plugin::load_flags;
use crate::engine::protocol::{ImportChoice, Settings};
use crate::input::Form;
use crate::passes::{Flags, iree, syntax};
use crate::text_engine::module::TEXT;
use crate::timeline::Route;

impl Project {
    /// The command that runs a route's passes with the engines' own tools, for a POSIX shell.
    pub fn command(&self, route: &Route) -> Result<String> {
        ensure!(
            self.engine != *TEXT,
            "no command gives the steps of a log; x exports a reproducer of the passes that you add"
        );
        ensure!(
            !(1..=route.last_state()).any(|state| route.is_not_a_pass(state)),
            "no *-opt tool calibrates or keeps layers in float; s saves a recipe, and x exports a reproducer of the later passes"
        );
        let mut file = match &self.input.path {
            Some(_) if self.input.name.starts_with(['-', '@']) => format!("./{}", self.input.name),
            Some(_) => self.input.name.clone(),
            None => "-".into(),
        };
        let mut commands = Vec::new();
        if let Form::Model(_) = self.input.form {
            commands.push(format!(
                "passwalk run {}{} -- --mlir-print-debuginfo",
                shlex::try_quote(&file)?,
                self.import_flags()?
            ));
            file = "-".into();
        }
        let mut parts = vec![(route.last_handover(route.last_state()), route.last_state())];
        while let Some(&(start @ 1.., _)) = parts.first() {
            parts.insert(0, (route.last_handover(start), start));
        }
        for (start, end) in parts {
            let mut words =
                vec![route.engine(end).opt_tool.to_owned(), shlex::try_quote(&file)?.into()];
            let settings = Settings {
                allow_unregistered: self.settings.allow_unregistered || start > 0,
                ..self.settings
            };
            words.extend(Flags::words_for(settings).into_iter().map(Into::into));
            words.extend((self.cases.len() > 1).then(|| "--split-input-file".into()));
            let calls = route.plan.calls(start..end);
            if let [call] = &calls[..]
                && call.name == iree::COMPILE
            {
                let (input, flags) = (&words[1], Flags::quoted(&call.tool_options)?);
                commands.push(format!("iree-compile {input}{flags} --output-format=vm-asm"));
                file = "-".into();
                continue;
            }
            let is_own = |name: &str| name.starts_with("passwalk-") || name == iree::COMPILE;
            let mut options = Flags::opt_options(&calls);
            if let Some(own) = calls.iter().find(|call| is_own(&call.name)) {
                options.clone_from(&own.tool_options);
                words[0] = "passwalk run".into();
                words.insert(2, format!("--engine {} --", route.engine(end).name));
            }
            for (name, value) in &options {
                words.push(format!("--{name}={}", shlex::try_quote(value)?));
            }
            let program = words.join(" ") + &load_flags(route.engine(end));
            let mut pipeline = syntax::format(&calls);
            if self.settings.no_implicit_module {
                pipeline = pipeline.replacen("builtin.module", "any", 1);
            }
            commands.push(format!("{program} --pass-pipeline={}", shlex::try_quote(&pipeline)?));
            file = "-".into();
        }
        Ok(commands.join(" | "))
    }

    fn import_flags(&self) -> Result<String> {
        let ImportChoice { signature, inputs, outputs, shapes, fixes_batch } = &self.import;
        let shape = |(name, shape): &(Option<String>, Vec<Option<u64>>)| {
            let sizes: Vec<String> =
                shape.iter().map(|size| size.map_or("?".into(), |size| size.to_string())).collect();
            format!(
                "--input-shape={}{}",
                name.as_ref().map(|name| format!("{name}=")).unwrap_or_default(),
                sizes.join("x")
            )
        };
        let mut words: Vec<String> =
            signature.iter().map(|name| format!("--signature={name}")).collect();
        words.extend(inputs.iter().map(|name| format!("--inputs={name}")));
        words.extend(outputs.iter().map(|name| format!("--outputs={name}")));
        words.extend(shapes.iter().map(shape));
        words.extend(fixes_batch.then(|| "--fixed-batch".into()));
        words.iter().map(|word| Ok(format!(" {}", shlex::try_quote(word)?))).collect()
    }
}
