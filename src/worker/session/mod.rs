//! The module that a worker holds, and the steps that change it.

pub mod blobs;
pub mod census;
pub mod diagnostics;
pub mod view;

use std::time::Instant;

use anyhow::{Context as _, Result};
use melior::Context;
use melior::ir::operation::OperationLike;
use melior::pass::PassManager;
use passwalk::engine::messages::is_from_verifier;
use passwalk::engine::protocol::{
    Diagnostic, Identities, OpIds, PassCall, PrintFlags, Report, Settings, Severity,
};

use crate::edge::compiler::{Compiler, load_dialects_for};
use crate::edge::module::Module;
use crate::edge::ops::text_of;
use crate::export::native::Signatures;
use crate::ir::functions::top_level;
use crate::lineage::{OpRecords, Wiring};
use crate::passes;
use blobs::BlobDigests;
use census::Census;
use diagnostics::Collector;
use view::Constants;

pub struct Session {
    pub module: Module,
    pub census: Census,
    blobs: BlobDigests,
    pub diagnostics: Collector,
    pub signatures: Signatures,
    pub constants: Constants,
    pub op_records: OpRecords,
    /// The two states that were noted last, the earlier first.
    pub wirings: [Wiring; 2],
    /// Whether the verifier has accepted the module as it is now.
    pub is_verified: bool,
    settings: Settings,
    pub follows_ops: bool,
}

impl Session {
    pub fn load(
        compiler: &Compiler,
        name: &str,
        bytes: &[u8],
        settings: Settings,
        identities: Identities,
    ) -> (Option<Self>, Report) {
        let started = Instant::now();
        let context = Box::leak(Box::new(Context::new_with_registry(&compiler.dialects, false)));
        context.set_allow_unregistered_dialects(settings.allow_unregistered);
        let diagnostics = Collector::attach(context);
        let module = Module::parse(context, name, bytes, !settings.no_implicit_module);
        context.enable_multi_threading(!settings.no_threads);
        let time = started.elapsed();

        let nothing = Census::default();
        let mut census = module.as_ref().map(|module| Census::take(module, &nothing, None));
        let follows_ops = identities != Identities::None;
        if let (Some(census), Identities::Inherited(OpIds { ids, last })) =
            (&mut census, identities)
        {
            census.inherit(&ids, last);
        }
        let report = Report {
            succeeded: module.is_some(),
            op_count: census.as_ref().map(|census| census.ops.len()),
            inventory: census
                .as_ref()
                .zip(module.as_ref())
                .map(|(census, module)| census.inventory(module).into()),
            last_id: census.as_ref().map_or(0, |census| census.next_id),
            time,
            diagnostics: diagnostics.take([&nothing, census.as_ref().unwrap_or(&nothing)]),
            ..Report::default()
        };
        let session = module.zip(census).map(|(module, census)| Self {
            blobs: BlobDigests::of_loaded(&module),
            module,
            census,
            diagnostics,
            signatures: Signatures::default(),
            constants: Constants::default(),
            op_records: OpRecords::default(),
            wirings: Default::default(),
            is_verified: true,
            settings,
            follows_ops,
        });
        (session, report)
    }

    pub fn prepare(&mut self, compiler: &Compiler, calls: &[PassCall]) -> Result<String> {
        let mut passes = Vec::new();
        for call in calls {
            passes.extend(passes::build(compiler, call)?);
        }
        Ok(load_dialects_for(&passes, self.module.context))
    }

    /// Builds a pass manager for one pass of a call, and says whether that pass is nested.
    pub fn manager(
        &self,
        compiler: &Compiler,
        call: &PassCall,
        part: usize,
    ) -> Result<(PassManager<'static>, bool)> {
        let pass = passes::build(compiler, call)?
            .into_iter()
            .nth(part)
            .context("the pipeline has no such pass")?;
        let manager = PassManager::new(self.module.context);
        manager.enable_verifier(!self.settings.no_verifier);
        let is_nested = !pass.nesting.is_empty();
        let top = manager.as_operation_pass_manager();
        // With no implicit module, a function pass is meant for the function at the top.
        let is_for_root = self.settings.no_implicit_module
            && call.nesting.is_empty()
            && pass.nesting.first() == Some(&text_of(self.census.ops[0].name));
        let nesting = pass.nesting.iter().skip(is_for_root.into());
        nesting.fold(top, |outer, name| outer.nested_under(name)).add_pass(pass.into_melior());
        Ok((manager, is_nested))
    }

    pub fn run(
        &mut self,
        compiler: &Compiler,
        call: &PassCall,
        part: usize,
        is_mid_nest: bool,
    ) -> Result<Report> {
        let (manager, is_nested) = self.manager(compiler, call, part)?;
        self.signatures.remember(&self.module);
        let (succeeded, mut report) = self.change(|module| module.run(&manager));
        self.is_verified = succeeded && !self.settings.no_verifier;

        let diagnostics = &mut report.diagnostics;
        let breaks_only_module = !succeeded && is_nested && self.is_modules_own_fault(diagnostics);
        let is_excused = breaks_only_module && is_mid_nest;
        for error in diagnostics.iter_mut().filter(|said| is_excused && said.is_error()) {
            error.severity = Severity::Warning;
        }
        Ok(Report { succeeded: succeeded || is_excused, breaks_only_module, ..report })
    }

    /// Makes a change of passwalk's own, and reports it as a step.
    pub fn edit(&mut self, work: impl FnOnce(&mut Module) -> Result<()>) -> Result<Report> {
        let (done, report) = self.change(work);
        self.is_verified = false;
        match (done, report.diagnostics.iter().find(|said| said.is_error())) {
            (Ok(()), _) => Ok(Report { succeeded: true, ..report }),
            (Err(error), Some(cause)) => Err(anyhow::anyhow!("{error:#}: {}", cause.message)),
            (Err(error), None) => Err(error),
        }
    }

    fn change<T>(&mut self, work: impl FnOnce(&mut Module) -> T) -> (T, Report) {
        let watch = self.follows_ops.then(|| self.census.watch());
        let started = Instant::now();
        let done = work(&mut self.module);
        let time = started.elapsed();
        let after = Census::take(&self.module, &self.census, watch.as_ref());
        let before = std::mem::replace(&mut self.census, after);
        let blobs_changed = self.blobs.update(&self.module);
        let changed = blobs_changed || before.structure != self.census.structure;
        let report = Report {
            changed,
            locations_changed: before.locations != self.census.locations,
            inventory: changed.then(|| self.census.inventory(&self.module).into()),
            last_id: self.census.next_id,
            op_count: Some(self.census.ops.len()),
            time,
            diagnostics: self.diagnostics.take([&before, &self.census]),
            ..Report::default()
        };
        (done, report)
    }

    pub fn print(&self, flags: PrintFlags) -> Vec<u8> {
        let mut text = self.module.print(flags, self.is_verified, None);
        text.push(b'\n');
        text
    }

    /// Whether each op inside is valid, and verifying the module gives just these errors.
    fn is_modules_own_fault(&self, reported: &[Diagnostic]) -> bool {
        let errors = |said: &[Diagnostic]| -> Vec<String> {
            said.iter().filter(|said| said.is_error()).map(|said| said.message.clone()).collect()
        };
        // Most failed passes leave a module that it would be risky to verify, and say something else.
        let is_verifiers =
            reported.iter().any(|said| said.is_error() && is_from_verifier(&said.message));
        let is_outside = is_verifiers
            && top_level(&self.module.root).all(|op| op.verify())
            && !self.module.root.verify();
        let again = self.diagnostics.take([&self.census; 2]);
        is_outside && errors(&again) == errors(reported)
    }

    /// Switching threads off ends MLIR's thread pool.
    pub fn without_threads<T>(&self, work: impl FnOnce() -> T) -> T {
        self.module.context.enable_multi_threading(false);
        let result = work();
        self.module.context.enable_multi_threading(!self.settings.no_threads);
        result
    }
}
