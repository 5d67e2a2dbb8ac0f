//! Ties each use of a name to its definition, as the parser meets them.

use rustc_hash::FxHashMap;

use super::{ItemId, Mention, Role, Slot, Span, Target};

#[derive(Default)]
pub struct Names<'a> {
    text: &'a [u8],
    mentions: Vec<Mention>,
    visible: FxHashMap<&'a [u8], Binding>,
    /// What each definition in an open scope hid, so that closing the scope can restore it.
    hidden: Vec<(&'a [u8], Option<Binding>)>,
    scopes: Vec<Scope>,
    /// Uses that came before any definition, and arguments that may yet prove to be such uses.
    waiting: FxHashMap<&'a [u8], Vec<u32>>,
    /// Supposed arguments that proved to be uses, and what they really point at.
    corrections: FxHashMap<Target, Target>,
}

#[derive(Clone, Copy)]
struct Binding {
    target: Target,
    depth: usize,
}

struct Scope {
    first_hidden: usize,
    first_mention: u32,
    /// How many regions are open, counting this scope if it is one.
    depth: usize,
}

impl<'a> Names<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, ..Self::default() }
    }

    pub fn count(&self) -> u32 {
        self.mentions.len() as u32
    }

    /// Opens the scope of a region, or that of the arguments that an op's header names.
    pub fn open_scope(&mut self, is_region: bool) {
        let depth = self.depth() + usize::from(is_region);
        self.scopes.push(Scope {
            first_hidden: self.hidden.len(),
            first_mention: self.count(),
            depth,
        });
    }

    pub fn close_scope(&mut self) {
        let Some(scope) = self.scopes.pop() else { return };
        for (name, binding) in self.hidden.drain(scope.first_hidden..).rev() {
            match binding {
                Some(binding) => self.visible.insert(name, binding),
                None => self.visible.remove(name),
            };
        }
    }

    /// Starts a new case of a test file.
    pub fn forget_all(&mut self) {
        self.visible.clear();
        self.waiting.clear();
    }

    /// Records a definition. Its name means nothing until [`Self::bind`].
    pub fn declare(&mut self, span: Span, target: Target) -> u32 {
        let role = Role::Definition;
        self.mentions.push(Mention { span, owner: target.item, role, target: Some(target) });
        self.count() - 1
    }

    /// Makes a declared name visible, also to the uses in this scope that were waiting for it.
    pub fn bind(&mut self, index: u32) {
        let mention = self.mentions[index as usize];
        let Some(target) = mention.target else { return };
        let (name, _) = split_result_number(&self.text[mention.span.range()]);
        self.make_visible(name, target);
        if self.waiting.is_empty() {
            return;
        }
        let Some(waiting) = self.waiting.get_mut(name) else { return };
        let scope_start = self.scopes.last().map_or(0, |scope| scope.first_mention);
        for early in waiting.split_off(waiting.partition_point(|&early| early < scope_start)) {
            let early = &mut self.mentions[early as usize];
            let real = numbered(target, split_result_number(&self.text[early.span.range()]).1);
            if let Some(supposed) = early.target.replace(real) {
                early.role = Role::Use;
                self.corrections.insert(supposed, real);
            }
        }
        if waiting.is_empty() {
            self.waiting.remove(name);
        }
    }

    pub fn refer(&mut self, span: Span, owner: ItemId, role: Role) {
        let (name, number) = split_result_number(&self.text[span.range()]);
        // A branch cannot leave its region.
        let in_reach = |binding: &&Binding| name[0] != b'^' || binding.depth == self.depth();
        let target = self.visible.get(name).filter(in_reach).map(|b| numbered(b.target, number));
        // TensorFlow's graph dialect gives each argument an unwritten twin, `%name.ctl`.
        let twin = || match self.visible.get(name.strip_suffix(b".ctl")?)?.target {
            Target { item, slot: Slot::Argument(index) } => {
                Some(Target { item, slot: Slot::Argument(!index) })
            }
            _ => None,
        };
        let target = target.or_else(twin);
        if target.is_none() {
            let index = self.count();
            self.waiting.entry(name).or_default().push(index);
        }
        self.mentions.push(Mention { span, owner, role, target });
    }

    /// Custom syntax names a region's arguments before its `{`, where they look like operands.
    /// Takes each unknown value mentioned since `first` as the op's next argument.
    pub fn claim_arguments(&mut self, first: u32, is_function: bool, argument_count: &mut u32) {
        for index in first..self.count() {
            let mention = self.mentions[index as usize];
            let name = &self.text[mention.span.range()];
            if mention.role != Role::Use || name[0] != b'%' || name.contains(&b'#') {
                continue;
            }
            let rest = &self.text[mention.span.end as usize..];
            let has_type = rest.starts_with(b":");
            let known = self.visible.get(name).map(|binding| binding.target);
            // Only a function can reuse a name from outside.
            if known.is_some() && !(is_function && has_type) {
                if mention.target.is_none() {
                    self.mentions[index as usize].target = known;
                    self.stop_waiting(name, index);
                }
                continue;
            }
            let target = Target { item: mention.owner, slot: Slot::Argument(*argument_count) };
            *argument_count += 1;
            self.mentions[index as usize] =
                Mention { role: Role::Definition, target: Some(target), ..mention };
            self.make_visible(name, target);
            // Otherwise it may be an operand that a later block defines, so it goes on waiting.
            if has_type || is_function || rest.trim_ascii_start().starts_with(b"=") {
                self.stop_waiting(name, index);
            }
        }
    }

    pub fn finish(mut self) -> Vec<Mention> {
        if !self.corrections.is_empty() {
            for target in self.mentions.iter_mut().filter_map(|mention| mention.target.as_mut()) {
                *target = self.corrections.get(target).copied().unwrap_or(*target);
            }
        }
        self.mentions
    }

    fn depth(&self) -> usize {
        self.scopes.last().map_or(0, |scope| scope.depth)
    }

    fn make_visible(&mut self, name: &'a [u8], target: Target) {
        let hidden = self.visible.insert(name, Binding { target, depth: self.depth() });
        if !self.scopes.is_empty() {
            self.hidden.push((name, hidden));
        }
    }

    fn stop_waiting(&mut self, name: &[u8], index: u32) {
        let Some(waiting) = self.waiting.get_mut(name) else { return };
        if let Ok(at) = waiting.binary_search(&index) {
            waiting.remove(at);
        }
        if waiting.is_empty() {
            self.waiting.remove(name);
        }
    }
}

/// Splits `%name#2` into `%name` and 2.
fn split_result_number(text: &[u8]) -> (&[u8], u32) {
    match text.iter().rposition(|&byte| byte == b'#') {
        Some(at) if text[0] == b'%' => (&text[..at], decimal(&text[at + 1..])),
        _ => (text, 0),
    }
}

pub fn decimal(digits: &[u8]) -> u32 {
    str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok()).unwrap_or(u32::MAX)
}

fn numbered(target: Target, number: u32) -> Target {
    let slot = match target.slot {
        Slot::Result(first) => Slot::Result(first.saturating_add(number)),
        Slot::Argument(first) => Slot::Argument(first.saturating_add(number)),
        Slot::Whole => Slot::Whole,
    };
    Target { slot, ..target }
}
