//! The premise and members in force, which give names their meaning.

use super::Checker;
use super::declarations::{self, PremiseId, Setting};
use super::term::Env;
use crate::kairos::clock::{Clock, DAY, Ms};
use crate::kairos::error::Result;
use crate::kairos::syntax::ast::{Date, Expr, Form, Member};
use crate::time::WallTime;

pub type ScopeId = usize;
pub type Scope<'a> = Setting<'a>;

impl<'a> Checker<'a> {
    /// Equal scopes get one number, so that a binding is written out once for each.
    fn intern(&mut self, scope: Scope<'a>) -> ScopeId {
        let identity =
            |scope: &Scope<'a>| (scope.premise, scope.block, scope.members.map(|value| value.map(std::ptr::from_ref)));
        self.expansions += self.scopes.len() / 16;
        self.scopes.iter().position(|known| identity(known) == identity(&scope)).unwrap_or_else(|| {
            self.scopes.push(scope);
            self.scopes.len() - 1
        })
    }

    pub(super) fn scope_of(&mut self, setting: &Setting<'a>) -> Result<ScopeId> {
        let scope = self.intern(*setting);
        self.calendar_system(scope)?;
        self.premise_member(scope, Member::Calendar)?;
        Ok(scope)
    }

    /// Inside `premise`, its own members hold, and the others are those of the place of use.
    pub(super) fn enter(&mut self, premise: PremiseId, from: ScopeId) -> ScopeId {
        let (own, outer) = (self.declared.premises[premise].members, self.scopes[from]);
        let members = std::array::from_fn(|member| own[member].or(outer.members[member]));
        self.intern(Scope { premise: Some(premise), members, block: outer.block })
    }

    /// `scope` on the wall clock of `user`. Days and times of day are the user's, whatever zone a calendar system names.
    pub(super) fn on_clock_of(&mut self, user: ScopeId, scope: ScopeId) -> ScopeId {
        let (zone, mut scope) = (Member::Zone as usize, self.scopes[scope]);
        scope.members[zone] = self.scopes[user].members[zone].or(scope.members[zone]);
        self.intern(scope)
    }

    pub(super) fn member(&self, env: &Env<'a>, member: Member) -> Option<&'a Expr<'a>> {
        self.scopes[env.scope].members[member as usize]
    }

    /// Checks a member's value with `read`.
    pub(super) fn read_member<T>(
        &mut self,
        env: &Env<'a>,
        member: Member,
        read: impl FnOnce(&mut Self, &'a Expr<'a>, &Env<'a>) -> Result<T>,
    ) -> Result<Option<T>> {
        let Some(value) = self.member(env, member) else { return Ok(None) };
        self.trail.push((Member::ALL[member as usize].0, None));
        let result = self.at(value.span, |this| read(this, value, &Env::of(env.scope)));
        self.trail.pop();
        result.map(Some)
    }

    pub(super) fn premise_member(&self, scope: ScopeId, member: Member) -> Result<Option<PremiseId>> {
        let Some(value) = self.scopes[scope].members[member as usize] else { return Ok(None) };
        let name = value
            .as_name()
            .ok_or_else(|| value.span.error("expected the name of a premise", "write the name without quotes"))?;
        self.declared.premise(name, value.span).map(Some)
    }

    pub(super) fn calendar_system(&self, scope: ScopeId) -> Result<PremiseId> {
        let Some(system) = self.premise_member(scope, Member::CalendarSystem)? else {
            return self.declared.premise("Gregorian", self.site);
        };
        if self.defines(system, "nonWorking") {
            let span =
                self.scopes[scope].members[Member::CalendarSystem as usize].map_or(self.site, |value| value.span);
            let name = self.declared.premises[system].name;
            return Err(span.error(
                format!("`{name}` is a business calendar, not a calendar system"),
                format!("write `calendar: {name}`"),
            ));
        }
        Ok(system)
    }

    pub(super) fn defines(&self, premise: PremiseId, word: &str) -> bool {
        self.declared.lineage(Some(premise)).any(|(_, premise)| premise.bindings.contains_key(word))
    }

    pub(super) fn clock(&mut self, env: &Env<'a>) -> Result<Clock> {
        let clock = self.read_member(env, Member::Zone, Self::clock_in)?.map_or_else(|| self.default_clock(), Ok)?;
        self.graph.clock.get_or_insert_with(|| clock.clone());
        Ok(clock)
    }

    fn default_clock(&mut self) -> Result<Clock> {
        self.uses_default_zone = true;
        let help = r#"start the program with a line such as `premise { tz: "Europe/Berlin" }`, or add `tz:` to the premise in force"#;
        self.default_zone
            .map(Clock::from)
            .ok_or_else(|| self.fail("this needs a time zone, and no `tz:` is in force", help))
    }

    pub(super) fn clock_in(&mut self, name: &'a Expr<'a>, env: &Env<'a>) -> Result<Clock> {
        let is_unknown =
            |this: &mut Self, word| Ok(env.local(word).is_none() && this.lookup(word, env.scope)?.is_none());
        if matches!(name.form, Form::Binary(..)) || name.as_name().map_or(Ok(false), |word| is_unknown(self, word))? {
            return Err(self.fail_at(
                name.span,
                "expected the name of a time zone",
                r#"write it in quotes, as in "Europe/Berlin""#,
            ));
        }
        declarations::clock_named(&self.text(name, env)?, name.span)
    }

    /// Data keeps its dates wherever it is used, so the premise that holds it must name its zone.
    pub(super) fn data_clock(&mut self, env: &Env<'a>) -> Result<Clock> {
        if let (Some((_, Some(_))), Some(premise), None) =
            (env.binding, self.scopes[env.scope].premise, self.default_zone)
        {
            self.require_own_zone(premise, "holds dates")?;
        }
        self.clock(env)
    }

    pub(super) fn require_own_zone(&self, premise: PremiseId, because: &str) -> Result<()> {
        let premise = &self.declared.premises[premise];
        if premise.members[Member::Zone as usize].is_none() && self.default_zone.is_none() {
            let message = format!("the premise `{}` {because}, and has no `tz:` of its own", premise.name);
            return Err(self.fail(message, r#"add a member such as `tz: "Europe/Berlin"` to it"#));
        }
        Ok(())
    }

    /// Where window ordinals count from.
    pub(super) fn epoch(&mut self, env: &Env<'a>) -> Result<Ms> {
        match self.read_member(env, Member::Epoch, Self::instant)? {
            Some(epoch) => Ok(epoch),
            None => Ok(self.clock(env)?.day_start(0)),
        }
    }

    /// A literal must name exactly one instant.
    pub(super) fn anchor(&self, date: Date, clock: &Clock) -> Result<Ms> {
        let Some(time) = date.time else {
            if clock.skips(date.day) {
                return Err(self.fail(
                    format!("this date does not exist in {}", clock.name()),
                    "the zone skipped it; use the next day",
                ));
            }
            return Ok(clock.day_start(date.day));
        };
        let problem = match clock.resolve(date.day * DAY + time) {
            WallTime::Single(at) => return Ok(at.timestamp_millis()),
            WallTime::Repeated(..) => "occurs twice",
            WallTime::Skipped { .. } => "does not exist",
        };
        let help = "the clocks change then; choose another time, or write the date alone and add the time with `at`";
        Err(self.fail(format!("this time {problem} in {}", clock.name()), help))
    }

    /// `asof:` or `source:`, which are only shown.
    pub(super) fn note(&mut self, env: &Env<'a>, member: Member) -> Result<Option<String>> {
        self.read_member(env, member, |this, value, env| match value.form {
            Form::Date(date) => Ok(Clock::from(crate::time::Zone::UTC).text(date.day * DAY + date.time.unwrap_or(0))),
            Form::Name(word) => Ok(word.to_owned()),
            Form::Number(number) => Ok(number.to_string()),
            _ => this.text(value, env),
        })
    }
}
