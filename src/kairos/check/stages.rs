//! The stages that keep or drop points, and the set operators.

use super::Checker;
use super::arguments::Arguments;
use super::scope::ScopeId;
use super::term::{Alignment, Env, Flow, Term, Typed};
use crate::kairos::clock::{BEGINNING, Clock, END};
use crate::kairos::error::{Error, Result};
use crate::kairos::graph::{Direction, Op, Projection, WindowId};
use crate::kairos::lattice::{Lattice, Width};
use crate::kairos::syntax::ast::{Expr, SetOperator};
use crate::kairos::value::{Kind, Value};

impl<'a> Checker<'a> {
    pub(super) fn stage(
        &mut self,
        input: Term<'a>,
        arguments: Arguments<'a>,
        home: ScopeId,
        env: &Env<'a>,
    ) -> Result<Flow<'a>> {
        if arguments.word() == "strideBy" {
            if !matches!(input, Term::EveryInstant) {
                self.flow_of(input)?;
            }
            return self.stride_by(arguments, env);
        }
        let input = self.flow_of(input)?;
        match arguments.word() {
            "within" => self.within(&input, arguments, env),
            "segmentBy" => self.segment_by(&input, arguments, env),
            "first" | "last" | "nth" => self.select(&input, arguments, env),
            "filter" => self.filter(&input, arguments, env),
            "roll" => self.roll(&input, arguments, env),
            "shift" => self.shift(&input, arguments, env),
            "snapTo" => self.snap(&input, arguments, env),
            "rebase" => self.rebase(&input, arguments, env),
            "since" | "before" => self.between(&input, arguments, env),
            "at" => self.at_time(&input, arguments, home, env),
            _ => self.count_through(&input, arguments, env),
        }
    }

    /// What a stage makes that keeps some of the input's points as they are.
    fn thinned(&mut self, input: &Flow<'a>, op: Op) -> Flow<'a> {
        input.then(self.add_stream(op, self.pace(input.id)), input.alignment.clone())
    }

    pub(super) fn require_aligned(&self, one: &Alignment, other: &Alignment) -> Result<Alignment> {
        one.shared_with(other).ok_or_else(|| {
            let describe = |alignment: &Alignment| match alignment {
                Alignment::On(lattice) => lattice.describe(),
                _ => "at irregular times".to_owned(),
            };
            let help = if one.day_clock().is_some() && other.day_clock().is_some() {
                "to match the same dates, move one side with `rebase(to: \"ZONE\")`"
            } else {
                "work on days and add the time last with `at`; or use `snapTo(day)`, or `filter(t => coincides(days, day, t))`"
            };
            self.fail(format!("points {} cannot be matched with points {}", describe(one), describe(other)), help)
        })
    }

    pub(super) fn require_same_zone(&self, points: Option<&Clock>, window: WindowId) -> Result<()> {
        match points.zip(self.window_facts[window].alignment.clock()).filter(|(points, windows)| points != windows) {
            Some((points, windows)) => Err(self.fail(
                format!("these points belong to {}, and the windows to {}", points.name(), windows.name()),
                format!("to keep their dates, first add `rebase(to: \"{}\")`", windows.name()),
            )),
            None => Ok(()),
        }
    }

    pub(super) fn combination(
        &mut self,
        first: &'a Expr<'a>,
        rest: &'a [(SetOperator, Expr<'a>)],
        env: &Env<'a>,
    ) -> Result<Term<'a>> {
        let first = self.stream(first, env)?;
        let mut others = Vec::new();
        for (operator, expr) in rest {
            others.push((*operator, self.stream(expr, env)?));
        }
        self.combine(&first, others.iter().map(|(operator, flow)| (*operator, &**flow))).map(Term::from)
    }

    pub(super) fn combine<'f>(
        &mut self,
        first: &Flow<'a>,
        others: impl IntoIterator<Item = (SetOperator, &'f Flow<'a>)>,
    ) -> Result<Flow<'a>>
    where
        'a: 'f,
    {
        let (mut alignment, mut pace, mut rest) = (first.alignment.clone(), self.pace(first.id), Vec::new());
        for (operator, other) in others {
            alignment = match operator {
                SetOperator::Union => alignment.shared_with(&other.alignment).unwrap_or(Alignment::None),
                _ => self.require_aligned(&alignment, &other.alignment)?,
            };
            pace = pace.min(self.pace(other.id));
            rest.push((operator, other.id));
        }
        Ok(Flow::plain(self.add_stream(Op::Combine { first: first.id, rest }, pace), alignment))
    }

    fn within(&mut self, input: &Flow<'a>, arguments: Arguments<'a>, env: &Env<'a>) -> Result<Flow<'a>> {
        let window = self.window(arguments.nth(0)?, env)?;
        self.require_same_zone(input.alignment.clock(), window)?;
        let mut windowed = input.then(input.id, input.alignment.clone());
        windowed.open_windows.push(window);
        self.expansions += windowed.open_windows.len() / 64;
        Ok(windowed)
    }

    fn select(&mut self, input: &Flow<'a>, arguments: Arguments<'a>, env: &Env<'a>) -> Result<Flow<'a>> {
        let nth = arguments.unnamed(0).map_or(Ok(1), |nth| self.fixed(nth, env, Value::count))?;
        let named = arguments.get("of").map(|of| self.window(of, env)).transpose()?;
        let Some(place) = input.open_windows.iter().rposition(|&open| named.is_none_or(|named| named == open)) else {
            return Err(arguments.misused(if named.is_some() {
                "names a window that no earlier `within` does"
            } else {
                "needs a window to choose in"
            }));
        };
        let window = input.open_windows[place];
        self.require_same_zone(input.alignment.clock(), window)?;
        let side = if arguments.word() == "last" { Direction::Backward } else { Direction::Forward };
        let id = self.add_stream(
            Op::Select { input: input.id, window, side, nth },
            self.pace(input.id).max(self.window_pace(window)),
        );
        Ok(Flow { open_windows: input.open_windows[..place].to_vec(), ..Flow::plain(id, input.alignment.clone()) })
    }

    fn filter(&mut self, input: &Flow<'a>, arguments: Arguments<'a>, env: &Env<'a>) -> Result<Flow<'a>> {
        match (arguments.unnamed(0), arguments.get("on")) {
            (Some(_), Some(_)) => Err(arguments.misused("takes a lambda or `on:`, not both")),
            (Some(lambda), None) => {
                let closure = self.closure(lambda, env)?;
                self.keep_if(input, None, |this, point| {
                    let verdict = this.apply_to(&closure, Term::Value(point))?;
                    let verdict = this.value_of(verdict, closure.body.span)?;
                    this.require_kind(&verdict, Kind::Bool, closure.body.span).map(|()| verdict)
                })
            }
            (None, _) => {
                let axis = self.axis(arguments, "on", env)?;
                let both = self.combine(input, [(SetOperator::Intersection, &*axis)])?;
                Ok(input.then(both.id, input.alignment.clone()))
            }
        }
    }

    pub(super) fn keep_if(
        &mut self,
        input: &Flow<'a>,
        instance_of: Option<WindowId>,
        test: impl FnOnce(&mut Self, Typed) -> Result<Typed>,
    ) -> Result<Flow<'a>> {
        let (test, _, reads) = self.function(Kind::Point, input.alignment.clock(), test)?;
        Ok(self.thinned(input, Op::Filter { input: input.id, test, reads, instance_of }))
    }

    fn between(&mut self, input: &Flow<'a>, arguments: Arguments<'a>, env: &Env<'a>) -> Result<Flow<'a>> {
        let bound = self.instant(arguments.nth(0)?, env)?;
        let (from, to) = if arguments.word() == "since" { (bound, END) } else { (BEGINNING, bound) };
        Ok(self.thinned(input, Op::Between { input: input.id, from, to }))
    }

    /// `stride`, `take` and `takeLast`.
    fn count_through(&mut self, input: &Flow<'a>, arguments: Arguments<'a>, env: &Env<'a>) -> Result<Flow<'a>> {
        let count = self.fixed(arguments.nth(0)?, env, Value::count)?;
        let (key, direction) =
            if arguments.word() == "takeLast" { ("until", Direction::Backward) } else { ("from", Direction::Forward) };
        let anchor = self.instant(arguments.required(key)?, env)?;
        if arguments.word() == "stride" {
            return Ok(self.thinned(input, Op::Stride { input: input.id, every: count, from: anchor }));
        }
        if !input.open_windows.is_empty() {
            let help = "to count in each window use `nth`; to count through, start from `everyDay`";
            return Err(self.windowed(arguments, help));
        }
        Ok(self.thinned(input, Op::Take { input: input.id, count, anchor, direction }))
    }

    fn windowed(&self, arguments: Arguments<'a>, help: &str) -> Error {
        self.fail(format!("`{}` cannot take points that are grouped in windows", arguments.word()), help)
    }

    fn stride_by(&mut self, arguments: Arguments<'a>, env: &Env<'a>) -> Result<Flow<'a>> {
        let width = self.width(arguments.nth(0)?, env)?;
        let from = self.fixed(arguments.required("from")?, env, |from| match from {
            Value::TimeOfDay(_) if width != Width::Days(1) => {
                Err(("a time without a date fits only `strideBy(1d, ...)`".into(), Kind::Point.example()))
            }
            Value::Point(_) | Value::TimeOfDay(_) => Ok(from.clone()),
            other => Err(other.kind().instead_of(Kind::Point)),
        })?;
        let clock = self.clock(env)?;
        Ok(match from {
            Value::Point(from) => self.ticks(Lattice::through(from, width, clock), from),
            time => self.daily(&time, clock)?,
        })
    }

    /// A time of day, on every day from 1970.
    fn daily(&mut self, time: &Value, clock: Clock) -> Result<Flow<'a>> {
        let &Value::TimeOfDay(time_of_day) = time else {
            return Err(self.refuse(time.kind().instead_of(Kind::TimeOfDay)));
        };
        let lattice = Lattice::Civil { step: 1, phase: 0, time_of_day, clock };
        let from = lattice.tick(0);
        Ok(self.ticks(lattice, from))
    }

    pub(super) fn ticks(&mut self, lattice: Lattice, from: i64) -> Flow<'a> {
        Flow::plain(
            self.add_stream(Op::Ticks { lattice: lattice.clone(), from }, lattice.spacing()),
            Alignment::On(lattice),
        )
    }

    pub(super) fn width(&mut self, expr: &'a Expr<'a>, env: &Env<'a>) -> Result<Width> {
        self.fixed(expr, env, |value| {
            if let Value::Width(width) = value { Ok(*width) } else { Err(value.kind().instead_of(Kind::Width)) }
        })
    }

    /// `at` keeps the daily ticks whose day has a point of the input.
    fn at_time(
        &mut self,
        input: &Flow<'a>,
        arguments: Arguments<'a>,
        home: ScopeId,
        env: &Env<'a>,
    ) -> Result<Flow<'a>> {
        let time = self.fixed(arguments.nth(0)?, env, |time| Ok(time.clone()))?;
        let clock = self.clock(&Env::of(home))?;
        let ticks = self.daily(&time, clock)?;
        let day = self.required_word("day", home)?;
        let window = self.window_of(&day, self.site)?;
        // Whatever starts from `day` is still grouped by days, which does no harm here.
        if input.open_windows.iter().any(|&open| open != window) {
            return Err(self.windowed(arguments, "choose the days first, as with `first` or `nth`, and put `at` last"));
        }
        self.require_same_zone(input.alignment.clock(), window)?;
        self.keep_if(&ticks, None, |this, tick| this.project(Projection::Coincides { stream: input.id, window }, &tick))
    }
}
