//! Takes a walk's module to another worker: a copy, or one of another engine.

use anyhow::{Context, Result, ensure};

use super::Walk;
use crate::engine::protocol::{Identities, LoadJob, OpId, OpIds, PrintFlags, Report, request};
use crate::engine::{Ability, Engine, EngineSpec, Worker};
use crate::text_engine::module::TEXT;

/// The IDs of an engine that goes on from text start above this, clear of those of the text's lineage.
const LAST_TEXT_ID: OpId = 1 << 40;

impl Walk {
    pub fn fork(&mut self) -> Option<Self> {
        let copy = Self::new(&self.engines, self.worker.fork()?, self.limit);
        Some(Self {
            settings: self.settings,
            follows_ops: self.follows_ops,
            calls: self.calls.clone(),
            moves: self.moves,
            is_sealed: self.is_sealed,
            loaded_entry: self.loaded_entry.clone(),
            loaded_inventory: self.loaded_inventory.clone(),
            ..copy
        })
    }

    /// A copy to try things on, with the same cancel token. If the worker cannot be copied, the module
    /// first moves to one that can. Bytecode keeps the order of uses, but is not the worker itself,
    /// so a walk whose results are shown must not do this.
    pub fn spare(&mut self) -> Result<Self> {
        let mut copy = self.fork();
        if copy.is_none() {
            let bytecode = self.ask(request::Bytecode)?.into_vec();
            self.move_to(self.worker.engine, bytecode)?;
            copy = self.fork();
        }
        let mut copy = copy.context("the engine cannot be copied")?;
        copy.set_cancel_token(&self.cancel_token);
        Ok(copy)
    }

    /// A copy that leaves this walk in its worker, whatever that costs.
    pub fn copy(&mut self) -> Result<Self> {
        let mut copy = match self.fork() {
            Some(copy) => copy,
            None => {
                let bytecode = self.ask(request::Bytecode)?.into_vec();
                let mut copy = Self {
                    settings: self.settings,
                    loaded_entry: self.loaded_entry.clone(),
                    loaded_inventory: self.loaded_inventory.clone(),
                    ..self.sibling(self.worker.engine)?
                };
                copy.move_to(self.worker.engine, bytecode)?;
                copy
            }
        };
        copy.set_cancel_token(&self.cancel_token);
        Ok(copy)
    }

    /// A walk with no module, with the same cancel token.
    pub fn sibling(&self, engine: Engine) -> Result<Self> {
        let mut walk = Self::new(&self.engines, self.start(engine)?, self.limit);
        walk.set_cancel_token(&self.cancel_token);
        Ok(walk)
    }

    /// A copy in the built-in engine, which can take apart the generic form of any dialect.
    pub fn in_generic_form(&mut self) -> Result<Self> {
        let text =
            self.print(PrintFlags { generic: true, locations: true, ..PrintFlags::default() })?;
        let mut copy = self.spare()?;
        copy.settings.allow_unregistered = true;
        copy.move_to(&crate::engine::MLIR, text)?;
        Ok(copy)
    }

    /// Hands the text of a log to an engine that can run passes on it.
    pub fn go_live(&mut self, engine: Option<Engine>) -> Result<()> {
        if self.worker.engine != *TEXT {
            return Ok(());
        }
        let engine = match engine {
            Some(engine) => engine,
            None => EngineSpec::for_dialects(&self.inventory()?.dialects()),
        };
        self.enter(engine)
    }

    /// Hands the module to another engine, as text: their bytecodes need not agree.
    pub fn enter(&mut self, engine: Engine) -> Result<()> {
        if engine == self.worker.engine {
            return Ok(());
        }
        let text = self.print(PrintFlags { locations: true, ..PrintFlags::default() })?;
        // Attributes of the last engine's dialects may remain, and its ops show up as blockers later.
        self.settings.allow_unregistered = true;
        self.move_to(engine, text)
    }

    /// A walk keeps the plug-ins that it began with, in whichever engine.
    fn start(&self, engine: Engine) -> Result<Worker> {
        self.engines.start(engine.with_plugins(self.worker.engine.plugins))
    }

    fn move_to(&mut self, engine: Engine, module: Vec<u8>) -> Result<()> {
        let mut next = self.start(engine)?;
        let identities = if self.follows_ops && !self.worker.engine.can(Ability::HoldOps) {
            Identities::Inherited(OpIds {
                ids: Vec::new(),
                last: LAST_TEXT_ID * (self.moves as OpId + 1),
            })
        } else if self.follows_ops {
            Identities::Inherited(self.worker.ask(request::Ids)?)
        } else {
            Identities::None
        };
        self.cancel_token.register(&next);
        let name = format!("<from {}>", self.worker.engine.name);
        let report: Report = next.ask_within(
            request::Load(LoadJob {
                name: &name,
                bytes: module.into(),
                settings: self.settings,
                identities,
            }),
            self.limit,
        )?;
        let reason = report.diagnostics.first().map_or("", |error| &error.message);
        ensure!(report.succeeded, "the {} engine cannot read the module: {reason}", engine.name);
        self.worker = next;
        self.moves += 1;
        if self.is_sealed {
            self.seal()?;
        }
        self.load_dialects().map(drop)
    }
}
