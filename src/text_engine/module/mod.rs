//! A module that is only text, from a log or from another compiler's tool. It answers what text can.

mod agreement;
mod blockers;
mod generic_ids;
mod lineage;
mod parsed;
mod restating;
mod tags;

use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, bail, ensure};

use crate::engine::protocol::{
    Delta, Identities, Message, OpId, OpIds, Report, Request, View, request,
};
use crate::engine::{Ability, Dump, Engine, EngineSpec, Launcher, ModuleText, TextEngine};
use crate::ir::{aliases, locations};
use crate::text_engine::abbreviation::abbreviated;
pub use parsed::{TextModule, plain_view};
pub use tags::{have_same_ops, have_same_wiring, tagged};

pub static TEXT: LazyLock<Engine> =
    LazyLock::new(|| {
        EngineSpec::register("text", "no compiler", Ability::OF_TEXT, || {
            Box::new(TextWorker::default())
        })
    });

/// Until lineage has been traced, an op is known only by its text and its place there.
const UNTRACED: OpId = 1 << 63;

/// Takes the module before a step, and gives it [`tagged`] and what the step then makes of it.
pub type Rerun<'a> = &'a dyn Fn(&TextModule) -> Result<Option<[Vec<u8>; 2]>>;

#[derive(Clone, Default)]
pub struct TextWorker {
    held: Option<Held>,
    /// The ID of each op in text order, if that is known.
    labels: Option<Arc<[OpId]>>,
    follows_ops: bool,
    /// What the text calls the input, and what it should.
    pub renaming: Option<(&'static str, String)>,
    /// The IDs up to this one were given out before the module came here.
    last_foreign_id: OpId,
    traced: Option<Arc<lineage::Traced>>,
    /// Whether the text that was traced last is the one that is held.
    holds_traced: bool,
    /// The last dump since then that changed only locations.
    relocated: Option<Dump>,
}

#[derive(Clone)]
enum Held {
    File(Arc<[u8]>),
    Dump(Dump),
}

impl TextWorker {
    pub fn new(identities: &Identities) -> Self {
        let last_foreign_id =
            if let Identities::Inherited(inherited) = identities { inherited.last } else { 0 };
        Self { follows_ops: *identities != Identities::None, last_foreign_id, ..Self::default() }
    }

    /// The input of a log may be missing, and is then empty here.
    pub fn text(&self) -> Result<Vec<u8>> {
        let text = match self.held.as_ref().context("no module is loaded")? {
            Held::File(text) => text.to_vec(),
            Held::Dump(dump) => (dump.text)()?,
        };
        Ok(self.renamed(text))
    }

    pub fn renamed(&self, text: Vec<u8>) -> Vec<u8> {
        let quoted =
            |name: &str| format!("\"{}\"", name.replace('\\', "\\\\").replace('"', "\\22"));
        match &self.renaming {
            Some((old, new)) => bstr::ByteSlice::replace(&text[..], quoted(old), quoted(new)),
            None => text,
        }
    }

    /// Whether the dump is in generic form because its IR is invalid.
    pub fn is_invalid(&self) -> bool {
        matches!(&self.held, Some(Held::Dump(dump)) if dump.custom_before.is_some())
    }

    /// Takes the module in generic form, whose ops then get the IDs that they have here.
    pub fn generic_view(&self, text: Vec<u8>, with_locations: bool) -> Result<View> {
        if !self.follows_ops {
            return Ok(parsed::plain_view(text, with_locations));
        }
        let ((custom, ids), generic) = (self.parsed()?, TextModule::new(text));
        Ok(generic.view(&generic_ids::of(&custom, &ids, &generic), with_locations))
    }

    /// The text in the form of the step before, as far as it can be.
    fn comparable_text(&self) -> Result<Vec<u8>> {
        let text = self.text()?;
        let Some(Held::Dump(Dump { custom_before: Some(before), .. })) = &self.held else {
            return Ok(text);
        };
        let before = self.renamed(before()?);
        let with_aliases = if aliases::values(&text).is_empty() { &before } else { &text };
        Ok(abbreviated(&restating::restated(before.clone(), text.clone()), with_aliases))
    }

    pub fn trace(&mut self, rerun: Option<Rerun>) -> Result<Delta> {
        let relocated = self.relocated.take().map(|dump| (dump.text)()).transpose()?;
        let relocated = relocated.zip(self.traced.as_ref()).and_then(|(text, traced)| {
            traced.relocated(Arc::new(TextModule::new(self.renamed(text))))
        });
        let old = relocated.as_ref().or(self.traced.as_deref());
        let (mut traced, mut delta) = lineage::follow(old, self.outlined()?, self.last_foreign_id);
        if let Some((old, rerun)) = old.zip(rerun)
            && tags::could_tell_more(old, &delta)
            && let Some(exact) = tags::follow(old, &traced.module, rerun)?
        {
            (traced, delta) = exact;
        }
        (self.labels, self.traced) = (Some(traced.ids.clone()), Some(Arc::new(traced)));
        self.holds_traced = true;
        Ok(delta)
    }

    fn outlined(&self) -> Result<Arc<TextModule>> {
        Ok(match self.traced.as_ref().filter(|_| self.holds_traced) {
            Some(traced) => traced.module.clone(),
            None => Arc::new(TextModule::new(self.comparable_text()?)),
        })
    }

    fn parsed(&self) -> Result<(Arc<TextModule>, Arc<[OpId]>)> {
        let module = self.outlined()?;
        let labels = self.labels.clone().filter(|labels| labels.len() == module.ops.len());
        let ids = labels.unwrap_or_else(|| {
            let salt = xxhash_rust::xxh3::xxh3_64(&module.outline.text) << 32 | UNTRACED;
            (0..module.ops.len() as OpId).map(|at| salt | at).collect()
        });
        Ok((module, ids))
    }
}

impl ModuleText for TextWorker {
    fn reset(&mut self, identities: &Identities) {
        *self = Self::new(identities);
    }

    fn hold(&mut self, dump: Dump) {
        let has_same_ops = dump.is_unchanged || dump.is_missing;
        self.labels.take_if(|_| !has_same_ops);
        self.holds_traced &= has_same_ops && !dump.moves_locations;
        if dump.is_unchanged && dump.moves_locations {
            self.relocated = Some(dump.clone());
        }
        self.held = Some(Held::Dump(dump));
    }

    fn label(&mut self, ids: Option<Arc<[OpId]>>) {
        self.labels = ids;
    }

    fn labels(&self) -> Option<Arc<[OpId]>> {
        self.labels.clone()
    }

    fn print(&self, with_locations: bool, inlines: bool) -> Result<Vec<u8>> {
        let is_missing = matches!(&self.held, Some(Held::Dump(dump)) if dump.is_missing);
        ensure!(!is_missing, "the log does not show the IR at this step");
        let text = if inlines { aliases::inlined(self.text()?) } else { self.text()? };
        let is_stripped = !with_locations && locations::has_any(&text);
        Ok(if is_stripped { locations::without(&aliases::locations_inlined(text)) } else { text })
    }
}

impl TextEngine for TextWorker {
    fn module(&mut self) -> &mut dyn ModuleText {
        self
    }

    fn answer(&mut self, message: &Message, _: &mut Launcher) -> Result<Vec<u8>> {
        match message {
            Message::Ping(ping) => ping.encode(()),
            Message::Seal(seal) => seal.encode(()),
            Message::Prepare(prepare) => prepare.encode(String::new()),
            Message::Load(load @ request::Load(job)) => {
                *self = Self::new(&job.identities);
                self.held = Some(Held::File(job.bytes[..].into()));
                let op_count = Some(self.parsed()?.0.ops.len());
                load.encode(Report { succeeded: true, op_count, ..Report::default() })
            }
            Message::Print(print @ request::Print(flags)) => print.encode(
                [self.print(flags.locations, flags.local_scope)?, b"\n".into()].concat().into(),
            ),
            Message::View(view @ request::View(style)) if style.generic && self.is_invalid() => {
                view.encode(self.generic_view(self.text()?, style.locations)?)
            }
            Message::View(view @ request::View(style)) if self.follows_ops => {
                let (module, ids) = self.parsed()?;
                view.encode(module.view(&ids, style.locations))
            }
            Message::View(view @ request::View(style)) => {
                view.encode(parsed::plain_view(self.comparable_text()?, style.locations))
            }
            Message::Inventory(inventory) => inventory.encode(self.parsed()?.0.inventory()),
            Message::Ids(ids) => ids.encode(OpIds { ids: self.parsed()?.1.to_vec(), last: 0 }),
            Message::Name(name @ request::Name(wanted)) => {
                let (module, ids) = self.parsed()?;
                let at =
                    ids.iter().position(|id| id == wanted).context("this step has no such op")?;
                name.encode(module.name(at))
            }
            Message::Blockers(list @ request::Blockers(code, most)) => {
                let (module, ids) = self.parsed()?;
                list.encode(blockers::list(&module, &ids, *code, *most))
            }
            Message::Delta(request) => request.encode(self.trace(None)?),
            Message::Sources(sources) => {
                let (module, ids) = self.parsed()?;
                sources.encode(lineage::sources(&module, &ids))
            }
            _ => bail!(Ability::HoldOps.lack(TEXT.name)),
        }
    }

    fn copy(&self) -> Box<dyn TextEngine> {
        Box::new(self.clone())
    }
}
