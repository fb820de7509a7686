//! What a name means: a variable, a word of a premise, a top-level binding, a label or a built-in word.

use std::rc::Rc;

use super::declarations::PremiseId;
use super::scope::ScopeId;
use super::term::{Env, Flow, Stage, Term};
use super::{Checker, words};
use crate::kairos::error::{Error, Result};
use crate::kairos::syntax::ast::{Binding, Expr, Member};
use crate::suggest;

/// Calendar systems may name calendar systems of their own, but not without end.
const MOST_SYSTEMS: usize = 8;

/// A definition, and the scope in which it is to be read.
#[derive(Clone, Copy)]
pub enum Meaning<'a> {
    Binding(&'a Binding<'a>, Option<PremiseId>, ScopeId),
    Rephased(PremiseId, ScopeId),
    At(ScopeId),
    /// `bizDay` and its kin.
    Derived(PremiseId),
}

impl<'a> Checker<'a> {
    /// Searches a premise and its bases.
    pub(super) fn word_of(&self, premise: Option<PremiseId>, name: &str, scope: ScopeId) -> Option<Meaning<'a>> {
        self.declared.lineage(premise).find_map(|(id, premise)| match premise.bindings.get(name) {
            Some(binding) => Some(Meaning::Binding(binding, Some(id), scope)),
            None if premise.rephased.is_some_and(|(window, ..)| window == name) => Some(Meaning::Rephased(id, scope)),
            None => {
                (premise.is_standard && name == words::AT.word && premise.base.is_none()).then_some(Meaning::At(scope))
            }
        })
    }

    /// The premise in force, then its calendar system.
    fn premise_word(&mut self, name: &str, mut scope: ScopeId) -> Result<Option<Meaning<'a>>> {
        for _ in 0..MOST_SYSTEMS {
            let premise = self.scopes[scope].premise;
            if let Some(meaning) = self.word_of(premise, name, scope) {
                return Ok(Some(meaning));
            }
            let system = self.calendar_system(scope)?;
            if premise == Some(system) {
                break;
            }
            scope = self.enter(system, scope);
        }
        Ok(None)
    }

    pub(super) fn lookup(&mut self, name: &'a str, scope: ScopeId) -> Result<Option<Meaning<'a>>> {
        if let Some(meaning) = self.premise_word(name, scope)? {
            return Ok(Some(meaning));
        }
        if words::DERIVED.contains(&name)
            && let Some(calendar) = self.premise_member(scope, Member::Calendar)?
        {
            return Ok(Some(Meaning::Derived(calendar)));
        }
        let binding = self
            .declared
            .blocks_around(self.scopes[scope].block)
            .find_map(|block| self.declared.top_level.get(&(block, name)));
        Ok(binding.or(self.declared.in_some_block.get(name)).map(|binding| Meaning::Binding(binding, None, scope)))
    }

    pub(super) fn name(&mut self, expr: &'a Expr<'a>, name: &'a str, env: &Env<'a>) -> Result<Term<'a>> {
        if let Some(local) = env.local(name) {
            return Ok(local.clone());
        }
        match self.lookup(name, env.scope)? {
            Some(meaning) => self.realise(meaning, name, env.scope),
            None => self.built_in(expr, name, env),
        }
    }

    fn built_in(&mut self, expr: &'a Expr<'a>, name: &'a str, env: &Env<'a>) -> Result<Term<'a>> {
        match name {
            "everyDay" => return self.every_day(env.scope).map(Term::from),
            "everyInstant" => return Ok(Term::EveryInstant),
            "chronos" => return Ok(Term::Chronos),
            "wkst" => {
                let missing = self.fail(
                    "weeks need a first day, and no `wkst:` is in force",
                    "add `wkst: Mon` or `wkst: Sun` to the premise",
                );
                return self.read_member(env, Member::WeekStart, Self::term)?.ok_or(missing);
            }
            _ => {}
        }
        if self.declared.labels.contains(name) || words::SETTINGS.contains(&name) {
            let label = self.text_value(name);
            return Ok(Term::Value(self.constant(label)));
        }
        if let Some(signature) = words::find(&words::STAGES, name) {
            let stage =
                Stage::Builtin { signature, home: env.scope, arguments: &[], env: env.clone(), span: expr.span };
            return Ok(Term::Stages(Rc::new([stage])));
        }
        words::find(&words::FUNCTIONS, name)
            .map(|signature| Term::Builtin(signature, env.scope))
            .ok_or_else(|| self.unknown(name, env))
    }

    pub(super) fn qualified(&mut self, premise: &str, word: &'a str, env: &Env<'a>) -> Result<Term<'a>> {
        let id = self.declared.premise(premise, self.site)?;
        let scope = self.enter(id, env.scope);
        let meaning = match self.premise_word(word, scope)? {
            None if words::DERIVED.contains(&word) => Some(Meaning::Derived(
                self.premise_member(scope, Member::Calendar)?.filter(|_| !self.defines(id, "nonWorking")).unwrap_or(id),
            )),
            found => found,
        };
        let Some(meaning) = meaning else {
            return Err(
                self.fail(format!("`{premise}` has no word `{word}`"), suggest::hint(word, self.words_of(Some(id))))
            );
        };
        self.realise(meaning, word, scope)
    }

    /// A word that the checker itself relies on.
    pub(super) fn required_word(&mut self, word: &'a str, scope: ScopeId) -> Result<Term<'a>> {
        let meaning = self.lookup(word, scope)?;
        let meaning = meaning.ok_or_else(|| {
            self.fail(
                format!("the calendar system has no `{word}`"),
                "define it, or derive the system from `Gregorian`",
            )
        })?;
        self.realise(meaning, word, scope)
    }

    pub(super) fn every_day(&mut self, scope: ScopeId) -> Result<Flow<'a>> {
        let day = match self.lookup("day", scope)? {
            Some(Meaning::Binding(day, owner, home)) => {
                let home = self.on_clock_of(scope, home);
                self.expand(day, owner, home)
            }
            _ => self.required_word("day", scope),
        }?;
        let day = self.flow_of(day)?;
        Ok(Flow::plain(day.id, day.alignment.clone()))
    }

    pub(super) fn realise(&mut self, meaning: Meaning<'a>, name: &'a str, used_in: ScopeId) -> Result<Term<'a>> {
        match meaning {
            Meaning::Binding(binding, owner, scope) => self.expand(binding, owner, scope),
            Meaning::Rephased(premise, scope) => self.at(self.site, |this| this.rephased(premise, scope)),
            Meaning::At(scope) => Ok(Term::Builtin(&words::AT, self.on_clock_of(used_in, scope))),
            Meaning::Derived(calendar) => self.at(self.site, |this| this.derived(name, calendar, used_in)),
        }
    }

    fn expand(&mut self, binding: &'a Binding<'a>, owner: Option<PremiseId>, scope: ScopeId) -> Result<Term<'a>> {
        let key = (std::ptr::from_ref(binding), scope);
        if let Some(term) = self.expanded.get(&key) {
            return Ok(term.clone());
        }
        if let Some(start) = self.trail.iter().position(|(_, entry)| *entry == Some(key)) {
            return Err(self.circular(start..self.trail.len()));
        }
        self.trail.push((binding.name.text, Some(key)));
        let env = Env { binding: Some((binding, owner)), ..Env::of(scope) };
        let term = self.term(&binding.value, &env).and_then(|term| self.claimed(term, binding.claim.as_ref(), &env));
        self.trail.pop();
        let term = term?;
        // A value that could not be worked out reads missing data, which each lambda that uses it must note anew.
        if !matches!(&term, Term::Value(value) if self.known(value).is_none()) {
            self.expanded.insert(key, term.clone());
        }
        Ok(term)
    }

    fn words_of(&self, premise: Option<PremiseId>) -> Vec<&'a str> {
        let mut names: Vec<&str> =
            self.declared.lineage(premise).flat_map(|(_, premise)| premise.bindings.keys().copied()).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    fn unknown(&self, name: &str, env: &Env<'a>) -> Error {
        let declared = self.declared;
        let locals = std::iter::successors(env.locals.as_deref(), |locals| locals.outer.as_deref())
            .flat_map(|locals| &locals.values);
        let mut known: Vec<&str> =
            declared.top_level.keys().map(|(_, name)| *name).chain(declared.labels.iter().copied()).collect();
        known.extend(locals.map(|(local, _)| *local));
        known.extend(words::core().chain(words::DERIVED).chain(words::SETTINGS).chain(["at"]).collect::<Vec<&str>>());
        known.extend(self.words_of(self.scopes[env.scope].premise));
        known.extend(self.words_of(self.calendar_system(env.scope).ok()));
        known.sort_unstable();
        let holder = declared.premises.iter().find(|premise| premise.bindings.contains_key(name));
        let spelt_out = known
            .iter()
            .copied()
            .find(|label| label.len() == 3 && declared.labels.contains(label) && name.starts_with(label));
        let help = if words::DERIVED.contains(&name) {
            "name a business calendar with `calendar:` in the premise; that is a premise which defines `nonWorking`"
                .to_owned()
        } else if let Some(holder) = holder {
            format!("write `{0}.{name}`, or put `@{0}` before this", holder.name)
        } else if declared.premise_named.contains_key(name) {
            format!("`{name}` is a premise; put it in force with `@{name}`, or name one of its words as `{name}.word`")
        } else if let Some(meant) = suggest::nearest(name, known.iter().copied()).or(spelt_out) {
            format!("did you mean `{meant}`?")
        } else {
            format!("define it with `{name} = ...`; a label must appear in a `cycle` or after `labels:`")
        };
        self.fail(format!("unknown name `{name}`"), help)
    }
}
