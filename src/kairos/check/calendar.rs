//! Business calendars, the words derived from them, and axes.

use std::rc::Rc;

use super::arguments::Arguments;
use super::declarations::PremiseId;
use super::scope::ScopeId;
use super::term::{Env, Flow, Term};
use super::{Checker, words};
use crate::kairos::error::Result;
use crate::kairos::graph::{Hours, Op};
use crate::kairos::lattice::Lattice;
use crate::kairos::syntax::ast::{Expr, Member, SetOperator};

const SESSION_WORDS: [&str; 2] = ["sessionOpens", "sessionCloses"];

impl<'a> Checker<'a> {
    /// The stream given under `key`, or else by the `axis:` member.
    pub(super) fn axis(&mut self, arguments: Arguments<'a>, key: &str, env: &Env<'a>) -> Result<Rc<Flow<'a>>> {
        if arguments.get(key).is_none()
            && let Some(axis) = self.read_member(env, Member::Axis, Self::axis_in)?
        {
            return Ok(axis);
        }
        self.axis_in(arguments.required(key)?, env)
    }

    /// As an axis, the name of a calendar stands for its business days.
    fn axis_in(&mut self, expr: &'a Expr<'a>, env: &Env<'a>) -> Result<Rc<Flow<'a>>> {
        let name = expr.as_name().filter(|name| env.local(name).is_none());
        let Some((name, &calendar)) = name.and_then(|name| Some((name, self.declared.premise_named.get(name)?))) else {
            return self.stream(expr, env);
        };
        self.at(expr.span, |this| {
            if this.lookup(name, env.scope)?.is_some() {
                return Err(this.fail(format!("`{name}` is both a binding and a premise"), "rename one of them"));
            }
            this.business_days(calendar, env.scope).map(Rc::new)
        })
    }

    fn calendar_stream(&mut self, word: &'a str, inside: ScopeId) -> Result<Rc<Flow<'a>>> {
        let term = self.required_word(word, inside)?;
        self.flow_of(term)
    }

    /// The calendar's days off and its scope, once it is shown to be a calendar.
    fn days_off(&mut self, calendar: PremiseId, used_in: ScopeId) -> Result<(Rc<Flow<'a>>, ScopeId)> {
        let name = self.declared.premises[calendar].name;
        if !self.defines(calendar, "nonWorking") {
            return Err(self.fail(
                format!("`{name}` is not a business calendar"),
                "a calendar is a premise that defines `nonWorking`, its days off",
            ));
        }
        self.require_own_zone(calendar, "is a business calendar")?;
        if self.defines(calendar, SESSION_WORDS[0]) != self.defines(calendar, SESSION_WORDS[1]) {
            return Err(self.fail(
                format!("`{name}` defines only one of `sessionOpens` and `sessionCloses`"),
                "define both, or neither",
            ));
        }
        let inside = self.enter(calendar, used_in);
        let days_off = self.calendar_stream("nonWorking", inside)?;
        let days = super::Alignment::On(Lattice::days(self.clock(&Env::of(inside))?));
        if days_off.alignment.shared_with(&days).is_none() {
            let help = "list dates without times, or add `snapTo(day)`; opening hours go in `sessionOpens` and `sessionCloses`";
            return Err(self.fail(format!("`{name}.nonWorking` must be whole days in that calendar's zone"), help));
        }
        Ok((days_off, inside))
    }

    fn business_days(&mut self, calendar: PremiseId, used_in: ScopeId) -> Result<Flow<'a>> {
        let (days_off, _) = self.days_off(calendar, used_in)?;
        let days = self.every_day(used_in)?;
        self.combine(&days, [(SetOperator::Difference, &*days_off)])
    }

    /// `bizOpen` or `bizClose`.
    pub(super) fn sessions(
        &mut self,
        calendar: PremiseId,
        used_in: ScopeId,
        closes: bool,
    ) -> Result<(Flow<'a>, Hours)> {
        let (days_off, inside) = self.days_off(calendar, used_in)?;
        if !self.defines(calendar, SESSION_WORDS[0]) {
            let message = format!("the calendar `{}` has no business hours", self.declared.premises[calendar].name);
            return Err(
                self.fail(message, "define `sessionOpens` and `sessionCloses` in it, such as `everyDay |> at(T09:00)`")
            );
        }
        let (opening, closing) =
            (self.calendar_stream(SESSION_WORDS[0], inside)?, self.calendar_stream(SESSION_WORDS[1], inside)?);
        let clock = self.clock(&Env::of(inside))?;
        let day = self.add_grid(Lattice::days(clock.clone()), clock.day_start(0));
        let hours = Hours { opens: opening.id, closes: closing.id, non_working: days_off.id, day };
        let id = self.add_stream(Op::Sessions { hours, closes }, self.pace(opening.id).min(self.pace(closing.id)));
        Ok((Flow::plain(id, if closes { &closing } else { &opening }.alignment.clone()), hours))
    }

    pub(super) fn derived(&mut self, word: &str, calendar: PremiseId, used_in: ScopeId) -> Result<Term<'a>> {
        match word {
            "bizDay" => self.business_days(calendar, used_in).map(Term::from),
            "isOpen" => Ok(Term::Builtin(&words::IS_OPEN, self.enter(calendar, used_in))),
            _ => Ok(self.sessions(calendar, used_in, word == "bizClose")?.0.into()),
        }
    }
}
