//! The words that make windows and cycles: `grid`, `span`, `split`, `cycle` and `rephase`.

use std::rc::Rc;

use super::arguments::Arguments;
use super::declarations::PremiseId;
use super::scope::ScopeId;
use super::term::{Env, Flow, Labels, Term, WindowFacts};
use super::{Checker, words};
use crate::kairos::clock::{BEGINNING, DAY, END, Ms};
use crate::kairos::error::Result;
use crate::kairos::graph::{Function, Shape, Size, Treatment, Window, WindowId};
use crate::kairos::lattice::Lattice;
use crate::kairos::syntax::ast::{Argument, Expr, Member};
use crate::kairos::value::{Kind, Value};

/// What the standard `month` is made of. While none of it is replaced, months are plain arithmetic.
const MONTH_INGREDIENTS: [&str; 7] = ["day", "daysInMonth", "monthLengths", "isLeap", "yearOf", "monthOf", "epochYear"];

/// How far back an equal window is looked for, so that `of: month` finds `Gregorian.month`.
const WINDOWS_COMPARED: usize = 200;

fn same_shape(one: &Shape, other: &Shape) -> bool {
    match (one, other) {
        (Shape::Grid { lattice, .. }, Shape::Grid { lattice: other, .. }) => lattice == other,
        (Shape::Months(clock), Shape::Months(other)) => clock == other,
        (
            Shape::Span { unit, size: Size::Fixed(size), phase },
            Shape::Span { unit: other_unit, size: Size::Fixed(other_size), phase: other_phase },
        ) => (unit, size, phase) == (other_unit, other_size, other_phase),
        _ => false,
    }
}

impl<'a> Checker<'a> {
    pub(super) fn add_window(&mut self, shape: Shape, epoch: Ms, longest: Option<Ms>, facts: WindowFacts) -> WindowId {
        let mut recent = self.graph.windows.iter().enumerate().rev().take(WINDOWS_COMPARED);
        if let Some((id, _)) = recent.find(|(_, window)| window.epoch == epoch && same_shape(&window.shape, &shape)) {
            return id;
        }
        self.graph.windows.push(Window {
            shape,
            span: self.site,
            epoch,
            longest: longest.map(|longest| longest.min(END)),
        });
        self.window_facts.push(facts);
        self.graph.windows.len() - 1
    }

    pub(super) fn add_grid(&mut self, lattice: Lattice, epoch: Ms) -> WindowId {
        let Flow { id, alignment, .. } = self.ticks(lattice.clone(), BEGINNING);
        let (origin, spacing) = (lattice.ceiling(epoch), lattice.spacing());
        self.add_window(
            Shape::Grid { lattice, origin },
            epoch,
            Some(spacing),
            WindowFacts { elements: id, starts: alignment.clone(), alignment },
        )
    }

    /// Windows that are made of `unit`.
    fn add_bundle(&mut self, shape: Shape, unit: WindowId, longest: Option<Ms>) -> WindowId {
        self.add_window(shape, self.graph.windows[unit].epoch, longest, self.window_facts[unit].clone())
    }

    fn add_span(&mut self, unit: WindowId, size: i64, phase: i64) -> WindowId {
        let longest = self.graph.windows[unit].longest.map(|longest| longest.saturating_mul(size));
        let phase = if phase < 0 { phase.rem_euclid(size) } else { phase };
        self.add_bundle(Shape::Span { unit, size: Size::Fixed(size), phase }, unit, longest)
    }

    /// As a stream, a window is its elements, already grouped.
    fn window_term(&self, window: WindowId, labels: Option<Labels<'a>>) -> Term<'a> {
        let WindowFacts { elements, alignment, .. } = self.window_facts[window].clone();
        Flow { id: elements, alignment, open_windows: vec![window], window: Some(window), labels: labels.map(Rc::new) }
            .into()
    }

    pub(super) fn generate(&mut self, word: &str, arguments: &'a [Argument<'a>], env: &Env<'a>) -> Result<Term<'a>> {
        let signature = words::find(&words::GENERATORS, word).unwrap_or(&words::GENERATORS[0]);
        let arguments = self.arguments(signature, arguments)?;
        let window = match word {
            "grid" => self.grid(arguments, env)?,
            "span" => self.span(arguments, env)?,
            "split" => self.split(arguments, env)?,
            _ => {
                let window = self.window(arguments.nth(0)?, env)?;
                return Ok(Term::Cycle(Rc::new(self.cycle(
                    window,
                    arguments.nth(1)?,
                    arguments.required("anchor")?,
                    env,
                )?)));
            }
        };
        let function = arguments.get("label").map(|label| self.closure(label, env)).transpose()?;
        Ok(self.window_term(window, function.map(|function| Labels::Computed { window, function })))
    }

    fn grid(&mut self, arguments: Arguments<'a>, env: &Env<'a>) -> Result<WindowId> {
        if !matches!(self.term(arguments.nth(0)?, env)?, Term::Chronos) {
            return Err(arguments.misused("divides only `chronos`; other windows are divided by `split`"));
        }
        let (width, epoch) = (self.width(arguments.nth(1)?, env)?, self.epoch(env)?);
        let anchor = arguments.get("anchor").map_or(Ok(epoch), |anchor| self.instant(anchor, env))?;
        let clock = self.clock(env)?;
        Ok(self.add_grid(Lattice::through(anchor, width, clock), epoch))
    }

    /// Windows whose ordinals cannot move when data is edited.
    fn partition(&mut self, expr: &'a Expr<'a>, env: &Env<'a>) -> Result<WindowId> {
        let window = self.window(expr, env)?;
        if let Shape::Segments(cut) = self.graph.windows[window].shape
            && (cut.empties == Treatment::Drop || !self.evaluator().gaps(cut.markers)?.is_empty())
        {
            let message = "these windows come from data or drop empty ones, so they cannot be bundled or divided";
            return Err(self.fail_at(expr.span, message, "cut the windows that you want directly, with `segmentBy`"));
        }
        Ok(window)
    }

    /// The lambda of `span` or `split`, and its result if that is the same for every window.
    fn sizes(&mut self, expr: &'a Expr<'a>, kind: Kind, env: &Env<'a>) -> Result<(Function, Option<Value>)> {
        let closure = self.closure(expr, env)?;
        let (function, result, _) = self.function(Kind::Number, None, |this, ordinal| {
            let size = this.apply_to(&closure, Term::Value(ordinal))?;
            this.value_of(size, expr.span)
        })?;
        self.require_kind(&result, kind, expr.span)?;
        Ok((function, self.known(&result).cloned()))
    }

    fn is_standard_month(&self, env: &Env<'a>) -> bool {
        let lineage = self.declared.lineage(self.scopes[env.scope].premise);
        let replaced = |word: &&str| {
            lineage.clone().any(|(_, premise)| !premise.is_standard && premise.bindings.contains_key(word))
        };
        env.binding.is_some_and(|(binding, owner)| {
            binding.name.text == "month" && owner.is_some_and(|owner| self.declared.premises[owner].is_standard)
        }) && !MONTH_INGREDIENTS.iter().any(replaced)
            && self.member(env, Member::Epoch).is_none()
    }

    fn span(&mut self, arguments: Arguments<'a>, env: &Env<'a>) -> Result<WindowId> {
        let unit = self.partition(arguments.nth(0)?, env)?;
        if self.is_standard_month(env) {
            let clock = self.clock(env)?;
            return Ok(self.add_bundle(Shape::Months(clock), unit, Some(31 * DAY)));
        }
        let phase = arguments.get("phase").map_or(Ok(0), |phase| self.fixed(phase, env, Value::whole))?;
        match self.sizes(arguments.nth(1)?, Kind::Number, env)? {
            (_, Some(size)) => {
                let size = size.count().map_err(|refusal| self.refuse(refusal))?;
                Ok(self.add_span(unit, size, phase))
            }
            (_, None) if phase < 0 => Err(arguments.misused("of varying sizes cannot have a phase below 0")),
            (size, None) => Ok(self.add_bundle(Shape::Span { unit, size: Size::Computed(size), phase }, unit, None)),
        }
    }

    fn split(&mut self, arguments: Arguments<'a>, env: &Env<'a>) -> Result<WindowId> {
        let (parent, unit) = (self.partition(arguments.nth(0)?, env)?, self.partition(arguments.required("by")?, env)?);
        let (sizes, fixed) = self.sizes(arguments.nth(1)?, Kind::List, env)?;
        let largest =
            fixed.as_ref().and_then(|sizes| sizes.items().ok()?.iter().filter_map(|size| size.count().ok()).max());
        let longest = largest.zip(self.graph.windows[unit].longest).map(|(units, unit)| unit.saturating_mul(units));
        Ok(self.add_bundle(Shape::Split { parent, unit, sizes, uses_ordinal: fixed.is_none() }, unit, longest))
    }

    /// The window that `premise` makes of its base's by `rephase`.
    pub(super) fn rephased(&mut self, premise: PremiseId, scope: ScopeId) -> Result<Term<'a>> {
        let premise = &self.declared.premises[premise];
        let (name, span, arguments) = premise.rephased.unwrap_or(("", self.site, &[]));
        self.at(span, |this| {
            let (arguments, env) = (this.arguments(&words::REPHASE, arguments)?, Env::of(scope));
            let meaning = this
                .word_of(premise.base, name, scope)
                .ok_or_else(|| arguments.misused("names a window that the base lacks"))?;
            let original = this.realise(meaning, name, scope)?;
            let by = this.fixed(arguments.nth(0)?, &env, Value::whole)?;
            let (window, named_unit) =
                (this.window_of(&original, span)?, this.window(arguments.required("unit")?, &env)?);
            let window = match this.graph.windows[window].shape {
                Shape::Span { unit, size: Size::Fixed(size), phase } if unit == named_unit => {
                    this.add_span(unit, size, (phase + by).rem_euclid(size))
                }
                _ => return Err(arguments.misused("moves only a window that is a fixed number of its `unit:`")),
            };
            let labels = match this.flow_of(original)?.labels.as_deref() {
                Some(Labels::Computed { function, .. }) => {
                    Some(Labels::Computed { window, function: function.clone() })
                }
                _ => None,
            };
            Ok(this.window_term(window, labels))
        })
    }
}
