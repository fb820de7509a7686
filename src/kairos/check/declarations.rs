//! What a program declares, and the checks that apply whether or not it is used.

use std::collections::{HashMap, HashSet};

use super::words;
use crate::kairos::clock::Clock;
use crate::kairos::error::{Error, Result, Span};
use crate::kairos::limits;
use crate::kairos::syntax::ast::{Argument, Binding, Block, Expr, Form, LabelList, Member, Name, Statement, Tree};
use crate::suggest;

pub type PremiseId = usize;

/// Numbers the `@Name { ... }` blocks. 0 is the top level.
pub type BlockId = usize;

/// Indexed by `Member`.
pub type Members<'a> = [Option<&'a Expr<'a>>; Member::ALL.len()];

pub struct Premise<'a> {
    pub name: &'a str,
    pub base: Option<PremiseId>,
    /// With those that it inherits.
    pub members: Members<'a>,
    pub bindings: HashMap<&'a str, &'a Binding<'a>>,
    /// The window that `rephase` moves, and that stage's arguments.
    pub rephased: Option<(&'a str, Span, &'a [Argument<'a>])>,
    pub is_standard: bool,
}

/// The preamble in force at some statement.
#[derive(Clone, Copy, Default)]
pub struct Setting<'a> {
    pub premise: Option<PremiseId>,
    pub members: Members<'a>,
    pub block: BlockId,
}

#[derive(Default)]
pub struct Declarations<'a> {
    pub premises: Vec<Premise<'a>>,
    pub premise_named: HashMap<&'a str, PremiseId>,
    pub top_level: HashMap<(BlockId, &'a str), &'a Binding<'a>>,
    /// The first binding of each name, which is also seen from outside its block.
    pub in_some_block: HashMap<&'a str, &'a Binding<'a>>,
    /// The block around each block but the top level.
    outer_blocks: Vec<BlockId>,
    pub labels: HashSet<&'a str>,
    pub bodies: Vec<(&'a Expr<'a>, Setting<'a>)>,
}

impl<'a> Declarations<'a> {
    pub fn gather(standard: &'a Tree<'a>, program: &'a Tree<'a>) -> Result<Self> {
        let mut declared = Self::default();
        declared.define_premises(&standard.statements)?;
        declared.define_premises(&program.statements)?;
        declared.place(&program.statements, Setting::default())?;
        declared.collect_labels(standard.label_lists.iter().chain(&program.label_lists))?;
        if declared.bodies.is_empty() {
            let help = "end it with an expression on a line of its own, such as `everyDay |> at(T09:00)`";
            return Err(Span::default().error("the program has no body expression, so it names no points", help));
        }
        Ok(declared)
    }

    /// A premise and its bases, the nearest first.
    pub fn lineage(&self, premise: Option<PremiseId>) -> impl Iterator<Item = (PremiseId, &Premise<'a>)> + Clone {
        std::iter::successors(premise, |&id| self.premises[id].base).map(|id| (id, &self.premises[id]))
    }

    pub fn blocks_around(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        std::iter::successors(Some(block), |block| block.checked_sub(1).map(|inner| self.outer_blocks[inner]))
    }

    pub fn premise(&self, name: &str, span: Span) -> Result<PremiseId> {
        self.premise_named.get(name).copied().ok_or_else(|| {
            let mut names: Vec<&str> = self.premise_named.keys().copied().collect();
            names.sort_unstable();
            span.error(format!("unknown premise `{name}`"), suggest::hint(name, names))
        })
    }

    fn define_premises(&mut self, statements: &'a [Statement<'a>]) -> Result<()> {
        for statement in statements {
            match statement {
                Statement::Premise { name, base, block, stages } => self.define_premise(*name, *base, block, stages)?,
                Statement::Preamble { only: Some(inner), .. } => self.define_premises(inner)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn define_premise(
        &mut self,
        name: Name<'a>,
        base: Option<Name<'a>>,
        block: &'a Block<'a>,
        stages: &'a [Expr<'a>],
    ) -> Result<()> {
        if self.premise_named.get(name.text).is_some_and(|&earlier| !self.premises[earlier].is_standard) {
            return Err(defined_twice(name));
        }
        let base = base.map(|base| self.premise(base.text, base.span)).transpose()?;
        let uses_a_system = block.members.iter().any(|(member, _)| *member == Member::CalendarSystem);
        let mut id = self.add_premise(name, base, block, base.is_none() && !uses_a_system)?;
        for stage in stages {
            let arguments = stage.as_call_of(words::REPHASE.word).unwrap_or_default();
            let on = arguments.iter().find(|argument| argument.key.is_some_and(|key| key.text == "on"));
            let window = on.and_then(|on| on.value.as_name()).ok_or_else(|| {
                stage.span.error(
                    "a premise's only stage is `rephase`, with a window's name",
                    format!("write `{}`", words::REPHASE.usage),
                )
            })?;
            id = self.add_premise(
                name,
                Some(id),
                const { &Block { members: Vec::new(), bindings: Vec::new() } },
                false,
            )?;
            self.premises[id].rephased = Some((window, stage.span, arguments));
        }
        self.premise_named.insert(name.text, id);
        Ok(())
    }

    fn add_premise(
        &mut self,
        name: Name<'a>,
        base: Option<PremiseId>,
        block: &'a Block<'a>,
        primitive: bool,
    ) -> Result<PremiseId> {
        if self.lineage(base).count() >= limits::NESTING {
            let message = format!("this premise is derived more than {} deep", limits::NESTING);
            return Err(limits::exceeded(name.span, message, "merge some of its bases"));
        }
        let members = overlay(base.map(|base| self.premises[base].members).unwrap_or_default(), block, primitive)?;
        let mut bindings = HashMap::new();
        for binding in &block.bindings {
            if !words::NEWEST[..2].contains(&binding.name.text) {
                refuse_reserved(binding.name, &members)?;
            }
            if bindings.insert(binding.name.text, binding).is_some() {
                return Err(defined_twice(binding.name));
            }
        }
        self.premises.push(Premise {
            name: name.text,
            base,
            members,
            bindings,
            rephased: None,
            is_standard: name.span == Span::STANDARD,
        });
        Ok(self.premises.len() - 1)
    }

    fn place(&mut self, statements: &'a [Statement<'a>], mut setting: Setting<'a>) -> Result<()> {
        for statement in statements {
            match statement {
                Statement::Premise { .. } => {}
                Statement::Preamble { premise: None, block, .. } => {
                    let id = self.add_premise(Name { text: "", span: Span::default() }, None, block, false)?;
                    setting = Setting { premise: Some(id), members: self.premises[id].members, ..setting };
                }
                Statement::Preamble { premise: Some(name), block, only } => {
                    let id = self.premise(name.text, name.span)?;
                    let inner = Setting {
                        premise: Some(id),
                        members: overlay(self.premises[id].members, block, false)?,
                        ..setting
                    };
                    let Some(only) = only else {
                        setting = inner;
                        continue;
                    };
                    self.outer_blocks.push(setting.block);
                    self.place(only, Setting { block: self.outer_blocks.len(), ..inner })?;
                }
                Statement::Binding(binding) => {
                    refuse_reserved(binding.name, &setting.members)?;
                    self.in_some_block.entry(binding.name.text).or_insert(binding);
                    if self.top_level.insert((setting.block, binding.name.text), binding).is_some() {
                        return Err(defined_twice(binding.name));
                    }
                }
                Statement::Body(expr) => self.bodies.push((expr, setting)),
            }
        }
        Ok(())
    }

    fn collect_labels(&mut self, lists: impl Iterator<Item = &'a LabelList<'a>>) -> Result<()> {
        let (mut labels, mut bound) = (Vec::new(), HashSet::new());
        for list in lists {
            match list {
                LabelList::Written(names) => labels.extend(names),
                LabelList::BoundTo(name) => drop(bound.insert(*name)),
            }
        }
        for binding in self.premises.iter().flat_map(|premise| premise.bindings.values()).chain(self.top_level.values())
        {
            if let Form::List(list) = &binding.value.form
                && bound.contains(binding.name.text)
            {
                labels
                    .extend(list.items.iter().filter_map(|item| Some(Name { text: item.as_name()?, span: item.span })));
            }
        }
        if let Some(label) = labels.iter().find(|label| words::NEWEST.contains(&label.text)) {
            return Err(label
                .span
                .error(format!("`{}` is a word of the language", label.text), "choose another label"));
        }
        self.labels = labels.iter().map(|label| label.text).collect();
        Ok(())
    }
}

fn overlay<'a>(mut members: Members<'a>, block: &'a Block<'a>, primitive: bool) -> Result<Members<'a>> {
    for (member, value) in &block.members {
        match (member, &value.form) {
            (Member::Epoch, _) if !primitive => {
                let help = "only a calendar system with no base and no `calendar-system:` has one; to move a grid, use `anchor:`";
                return Err(value.span.error("`epoch:` cannot be set here", help));
            }
            (Member::Zone, Form::Text(name)) => drop(clock_named(name, value.span)?),
            _ => {}
        }
        members[*member as usize] = Some(value);
    }
    Ok(members)
}

pub fn clock_named(name: &str, span: Span) -> Result<Clock> {
    Clock::named(name).map_err(|fault| match fault.split_once("; ") {
        Some((message, help)) => span.error(message, help),
        None => span.error(fault, "write a sign, two digits up to 14, a colon and two digits"),
    })
}

fn refuse_reserved(name: Name<'_>, members: &Members<'_>) -> Result<()> {
    if words::core().any(|word| word == name.text) {
        return Err(name.span.error(format!("`{}` is a word of the language", name.text), "choose another name"));
    }
    if members[Member::Calendar as usize].is_some() && words::DERIVED.contains(&name.text) {
        let message = format!("`{}` comes from the `calendar:` in force", name.text);
        return Err(name.span.error(message, "choose another name, or change the calendar's `nonWorking`"));
    }
    Ok(())
}

fn defined_twice(name: Name<'_>) -> Error {
    name.span.error(format!("`{}` is defined twice", name.text), "rename or remove one of them")
}
