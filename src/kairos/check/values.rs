//! Value expressions. What can be worked out now is; the rest becomes formulas.

use std::rc::Rc;

use super::Checker;
use super::term::{Env, Term, Typed};
use crate::kairos::clock::Clock;
use crate::kairos::error::{Result, Span};
use crate::kairos::graph::{Formula, Function, Read, Slot, Subject};
use crate::kairos::syntax::ast::{Expr, Form};
use crate::kairos::value::{Kind, Operator, Value};

const NO_SLOT: Slot = Slot::MAX;

impl<'a> Checker<'a> {
    pub(super) fn add_formula<'t>(
        &mut self,
        formula: Formula,
        kind: Option<Kind>,
        parts: impl IntoIterator<Item = &'t Typed>,
    ) -> Typed {
        self.graph.formulas.push((formula, self.site));
        let lowest_free = parts.into_iter().map(|part| part.lowest_free).min().unwrap_or(NO_SLOT);
        Typed { id: self.graph.formulas.len() - 1, kind, lowest_free, subject: Subject::Unrelated, clock: None }
    }

    pub(super) fn constant(&mut self, value: Value) -> Typed {
        let kind = value.kind();
        self.add_formula(Formula::Constant(value), Some(kind), [])
    }

    pub(super) fn known(&self, typed: &Typed) -> Option<&Value> {
        if let Formula::Constant(value) = &self.graph.formulas[typed.id].0 { Some(value) } else { None }
    }

    /// The value now, or the reason why it has none.
    pub(super) fn evaluate(&mut self, typed: &Typed) -> Result<Value> {
        if typed.lowest_free != NO_SLOT {
            return Err(self.fail(
                "this must not depend on a lambda's variable",
                "use a constant here, and test the point in the lambda's condition",
            ));
        }
        let site = self.site;
        self.evaluator().value(typed.id).map_err(|stop| stop.into_error(site))
    }

    pub(super) fn variable(&mut self, kind: Option<Kind>, subject: Subject, clock: Option<Rc<Clock>>) -> (Slot, Typed) {
        let slot = self.graph.slots;
        self.graph.slots += 1;
        (slot, Typed { lowest_free: slot, subject, clock, ..self.add_formula(Formula::Variable(slot), kind, []) })
    }

    /// A lambda that the evaluator will call, with the projections in it. `body` gets its variable.
    pub(super) fn function(
        &mut self,
        kind: Kind,
        clock: Option<&Clock>,
        body: impl FnOnce(&mut Self, Typed) -> Result<Typed>,
    ) -> Result<(Function, Typed, Vec<Read>)> {
        let (streams, windows, captures) = (self.graph.streams.len(), self.graph.windows.len(), self.captures);
        let (parameter, variable) = self.variable(Some(kind), Subject::ThePoint, clock.cloned().map(Rc::new));
        let outer_reads = std::mem::take(&mut self.reads);
        let result = body(self, variable);
        let reads = std::mem::replace(&mut self.reads, outer_reads);
        let result = result?;
        let dependents = if self.captures > captures {
            (streams..self.graph.streams.len(), windows..self.graph.windows.len())
        } else {
            (0..0, 0..0)
        };
        self.captures += usize::from(result.lowest_free < parameter);
        Ok((Function { parameter, body: result.id, dependents }, result, reads))
    }

    /// `body`, with `slot` set to `value`.
    pub(super) fn bind(&mut self, slot: Slot, value: &Typed, body: Typed) -> Typed {
        if self.known(&body).is_some() {
            return body;
        }
        let bound = self.add_formula(Formula::Let { slot, value: value.id, body: body.id }, body.kind, [value]);
        let lowest_free =
            if body.lowest_free < slot { body.lowest_free.min(bound.lowest_free) } else { bound.lowest_free };
        Typed { id: bound.id, lowest_free, ..body }
    }

    pub(super) fn value_of(&self, term: Term<'a>, span: Span) -> Result<Typed> {
        let help = match term {
            Term::Value(value) => return Ok(value),
            Term::Stream(_) => {
                "a stream cannot be computed with; test a point against it with `coincides(stream, day, d)`"
            }
            _ => "apply it to a point, as in `weekday(d)`",
        };
        Err(self.mismatch(span, "a value", &term, help))
    }

    pub(super) fn value(&mut self, expr: &'a Expr<'a>, env: &Env<'a>) -> Result<Typed> {
        let term = self.term(expr, env)?;
        self.value_of(term, expr.span)
    }

    pub(super) fn require_kind(&self, typed: &Typed, wanted: Kind, span: Span) -> Result<()> {
        match typed.kind.filter(|&kind| kind != wanted).map(|kind| kind.instead_of(wanted)) {
            Some((message, help)) => Err(self.fail_at(span, message, help)),
            None => Ok(()),
        }
    }

    fn condition(&mut self, expr: &'a Expr<'a>, env: &Env<'a>) -> Result<Typed> {
        let typed = self.value(expr, env)?;
        self.require_kind(&typed, Kind::Bool, expr.span).map(|()| typed)
    }

    pub(super) fn formula(&mut self, expr: &'a Expr<'a>, env: &Env<'a>) -> Result<Typed> {
        match &expr.form {
            Form::Binary(operator, operands) => {
                let (left, right) = (self.value(&operands[0], env)?, self.value(&operands[1], env)?);
                self.binary(*operator, &left, &right)
            }
            Form::Logic { all, operands } => self.logic(*all, operands, env),
            Form::Not(operand) => self.negation(operand, env),
            _ => self.literal(expr, env).map(|value| self.constant(value)),
        }
    }

    fn literal(&mut self, expr: &'a Expr<'a>, env: &Env<'a>) -> Result<Value> {
        Ok(match expr.form {
            Form::Number(number) => Value::Number(number),
            Form::Text(text) => self.text_value(text),
            Form::TimeOfDay(time) => Value::TimeOfDay(time),
            Form::Width(width) => Value::Width(width),
            Form::Date(date) => {
                let clock = self.clock(env)?;
                Value::Point(self.anchor(date, &clock)?)
            }
            _ => {
                return Err(self.fail(
                    "this cannot stand here",
                    "`labels: cycle` belongs to `segmentBy`, and a range of days in a table",
                ));
            }
        })
    }

    fn negation(&mut self, operand: &'a Expr<'a>, env: &Env<'a>) -> Result<Typed> {
        let operand = self.condition(operand, env)?;
        Ok(match self.known(&operand) {
            Some(&Value::Bool(truth)) => self.constant(Value::Bool(!truth)),
            _ => self.add_formula(Formula::Not(operand.id), Some(Kind::Bool), [&operand]),
        })
    }

    pub(super) fn binary(&mut self, operator: Operator, left: &Typed, right: &Typed) -> Result<Typed> {
        let mut kind = operator.check(left.kind, right.kind).map_err(|refusal| self.refuse(refusal))?;
        if let Some((left, right)) = self.known(left).zip(self.known(right)) {
            let (cost, result) = (operator.cost(left, right), operator.apply(left, right));
            self.expansions += cost as usize / 64;
            // A fault is left for the evaluator, since this may be in a branch that is never taken.
            if let Ok(value) = result {
                return Ok(self.constant(value));
            }
        }
        if let (Operator::Item, Some(Value::List(items))) = (operator, self.known(left)) {
            kind = common_kind(items.iter().map(|item| Some(item.kind())));
            self.expansions += items.len() / 64;
        }
        Ok(self.add_formula(Formula::Binary(operator, left.id, right.id), kind, [left, right]))
    }

    fn logic(&mut self, all: bool, operands: &'a [Expr<'a>], env: &Env<'a>) -> Result<Typed> {
        let mut open = Vec::new();
        for operand in operands {
            let operand = self.condition(operand, env)?;
            match self.known(&operand) {
                Some(&Value::Bool(truth)) if truth == all => {}
                Some(_) if open.is_empty() => return Ok(operand),
                _ => open.push(operand),
            }
        }
        if open.is_empty() {
            return Ok(self.constant(Value::Bool(all)));
        }
        let operands = open.iter().map(|operand| operand.id).collect();
        Ok(self.add_formula(Formula::Logic { all, operands }, Some(Kind::Bool), &open))
    }

    pub(super) fn choice(
        &mut self,
        [condition, then, otherwise]: &'a [Expr<'a>; 3],
        env: &Env<'a>,
    ) -> Result<Term<'a>> {
        let condition = self.condition(condition, env)?;
        if let Some(&Value::Bool(truth)) = self.known(&condition) {
            return self.term(if truth { then } else { otherwise }, env);
        }
        let (then, otherwise) = (self.value(then, env)?, self.value(otherwise, env)?);
        let (formula, kind) =
            (Formula::Choice([condition.id, then.id, otherwise.id]), common_kind([then.kind, otherwise.kind]));
        Ok(Term::Value(self.add_formula(formula, kind, [&condition, &then, &otherwise])))
    }

    pub(super) fn list(&mut self, items: &[Typed]) -> Typed {
        // Deeper lists are left to the evaluator, whose depth is bounded, so that no value is too deep to drop.
        let is_list = |value: &Value| value.kind() == Kind::List;
        let shallow =
            |value: &&Value| !value.items().is_ok_and(|items| items.len() > 1000 || items.iter().any(is_list));
        let flat = |item: &Typed| self.known(item).filter(shallow).cloned();
        match items.iter().map(flat).collect() {
            Some(values) => self.constant(Value::List(values)),
            None => {
                self.add_formula(Formula::List(items.iter().map(|item| item.id).collect()), Some(Kind::List), items)
            }
        }
    }
}

pub fn common_kind(kinds: impl IntoIterator<Item = Option<Kind>>) -> Option<Kind> {
    kinds.into_iter().reduce(|one, other| one.filter(|_| one == other)).flatten()
}
