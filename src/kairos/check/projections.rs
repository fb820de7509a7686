//! Reading values from points: labels, ordinals and membership. Also the reverse, `year(2027)`.

use std::sync::Arc;

use super::Checker;
use super::arguments::Arguments;
use super::scope::ScopeId;
use super::term::{Env, Flow, Labels, Term, Typed};
use super::values::common_kind;
use crate::kairos::error::{Error, Result};
use crate::kairos::graph::{Formula, Function, Projection, Read, Shape, Subject};
use crate::kairos::syntax::ast::{Argument, Expr};
use crate::kairos::value::{Kind, Operator, Value};

fn labels_of<'t, 'a>(term: &'t Term<'a>) -> Option<&'t Labels<'a>> {
    match term {
        Term::Cycle(labels) => Some(labels),
        Term::Stream(flow) => flow.labels.as_deref(),
        _ => None,
    }
}

impl<'a> Checker<'a> {
    pub(super) fn project(&mut self, projection: Projection, point: &Typed) -> Result<Typed> {
        self.require_kind(point, Kind::Point, self.site)?;
        let kind_of = |labels: &[Value]| {
            common_kind(labels.iter().take(1000).map(|label| Some(label.kind()))).filter(|_| labels.len() <= 1000)
        };
        let (kind, windows) = match projection {
            Projection::WindowStart(window) => (Some(Kind::Point), vec![window]),
            Projection::EpochOrdinal(window) => (Some(Kind::Number), vec![window]),
            Projection::OrdinalIn { unit, frame } => (Some(Kind::Number), vec![unit, frame]),
            Projection::WindowLabel { window, ref labels, .. } => (kind_of(labels), vec![window]),
            Projection::TableLabel(table) => (self.graph.tables[table].labels.as_deref().and_then(kind_of), vec![]),
            Projection::Coincides { window, .. } => (Some(Kind::Bool), vec![window]),
            Projection::IsOpen { .. } => (Some(Kind::Bool), vec![]),
        };
        for window in windows {
            self.require_same_zone(point.clock.as_deref(), window)?;
        }
        if let Some(&Value::Point(at)) = self.known(point) {
            let site = self.site;
            if let Ok(value) = self.evaluator().project(&projection, at, site) {
                return Ok(self.constant(value));
            }
        }
        let subject = match (&projection, point.subject) {
            (Projection::WindowStart(window), Subject::ThePoint) => Subject::StartOf(*window),
            _ => Subject::Unrelated,
        };
        self.reads.push(Read { projection: projection.clone(), subject: point.subject });
        Ok(Typed { subject, ..self.add_formula(Formula::Project(projection, point.id), kind, [point]) })
    }

    fn label_at(&mut self, labels: &Labels<'a>, point: &Typed) -> Result<Typed> {
        match labels {
            Labels::Table { table, .. } => self.project(Projection::TableLabel(*table), point),
            Labels::Listed { labels, .. } if labels.is_empty() => {
                Err(self.fail("these windows have no labels yet", "add markers and their labels"))
            }
            Labels::Listed { window, labels, first, .. } => {
                self.project(Projection::WindowLabel { window: *window, labels: labels.clone(), first: *first }, point)
            }
            Labels::Computed { window, function } => {
                let start = self.project(Projection::WindowStart(*window), point)?;
                let label = self.apply_to(function, Term::Value(start))?;
                self.value_of(label, function.body.span)
            }
        }
    }

    pub(super) fn label_reader(&mut self, labels: &Labels<'a>) -> Result<Function> {
        Ok(self.function(Kind::Point, None, |this, point| this.label_at(labels, &point))?.0)
    }

    /// `name(point)` is the point's label, and `name(label)` the points of the windows with that label.
    pub(super) fn apply_labels(
        &mut self,
        callee: &Term<'a>,
        written: &Expr<'a>,
        arguments: &'a [Argument<'a>],
        env: &Env<'a>,
    ) -> Result<Term<'a>> {
        let name = written.as_name().unwrap_or("this");
        let Some(labels) = labels_of(callee) else {
            let hidden = self.declared.top_level.contains_key(&(0, name))
                && self.word_of(self.calendar_system(env.scope).ok(), name, env.scope).is_some();
            return Err(match callee {
                _ if hidden => self.fail(
                    format!("`{name}` here is the calendar system's word, which has no labels"),
                    "it hides your binding of that name; rename the binding",
                ),
                Term::Stream(_) => self.fail(
                    format!("`{name}` has no labels to read"),
                    "give it `label:` or `labels:`, or test points with `coincides`",
                ),
                Term::Stages(_) => {
                    self.fail(format!("`{name}` is a stage and cannot be called"), format!("write `stream |> {name}`"))
                }
                other => self.mismatch(written.span, "a function", other, "remove the parentheses"),
            });
        };
        let [Argument { key: None, value }] = arguments else {
            return Err(self.fail(
                format!("`{name}` takes one argument"),
                format!("write `{name}(d)` for the label of the point d"),
            ));
        };
        let argument = self.value(value, env)?;
        if argument.kind.is_none_or(|kind| kind == Kind::Point) {
            return self.label_at(labels, &argument).map(Term::Value);
        }
        let Term::Stream(flow) = callee else { return Err(self.not_a_window(name)) };
        let window = flow.window.ok_or_else(|| self.not_a_window(name))?;
        if let (Labels::Listed { labels, .. }, Some(wanted)) = (labels, self.known(&argument))
            && !labels.contains(wanted)
        {
            return Err(self.fail_at(
                value.span,
                format!("no window of `{name}` has this label"),
                "use one of those after `labels:`",
            ));
        }
        let elements = Flow::plain(flow.id, flow.alignment.clone());
        let instance = self.keep_if(&elements, Some(window), |this, point| {
            let label = this.label_at(labels, &Typed { clock: None, ..point })?;
            this.binary(Operator::Same, &label, &argument)
        });
        instance.map(Term::from)
    }

    fn not_a_window(&self, name: &str) -> Error {
        self.fail(
            format!("`{name}` is not a window, so it takes only a point"),
            format!("to find a label, write `filter(d => {name}(d) == ...)`"),
        )
    }

    pub(super) fn built_in_function(
        &mut self,
        call: &'a Expr<'a>,
        arguments: Arguments<'a>,
        home: ScopeId,
        env: &Env<'a>,
    ) -> Result<Term<'a>> {
        let (projection, point) = match arguments.word() {
            "external" => return self.external(call, arguments, env),
            "labelOrdinal" => return self.label_ordinal(arguments, env).map(Term::Value),
            "epochOrdinal" => (Projection::EpochOrdinal(self.window(arguments.nth(0)?, env)?), 1),
            "ordinalIn" => (self.ordinal_in(arguments, env)?, 2),
            "coincides" => (self.coincides(arguments, env)?, 2),
            _ => {
                let calendar = self.scopes[home].premise.ok_or_else(|| arguments.misused("needs a `calendar:`"))?;
                let (openings, hours) = self.sessions(calendar, home, false)?;
                (Projection::IsOpen { hours, openings: openings.id }, 0)
            }
        };
        let point = self.value(arguments.nth(point)?, env)?;
        self.project(projection, &point).map(Term::Value)
    }

    fn ordinal_in(&mut self, arguments: Arguments<'a>, env: &Env<'a>) -> Result<Projection> {
        let (unit, frame) = (self.window(arguments.nth(0)?, env)?, self.window(arguments.nth(1)?, env)?);
        if self.graph.windows[unit]
            .longest
            .zip(self.graph.windows[frame].longest)
            .is_some_and(|(unit, frame)| unit > 2 * frame)
        {
            return Err(arguments.misused("takes the shorter window first"));
        }
        Ok(Projection::OrdinalIn { unit, frame })
    }

    fn coincides(&mut self, arguments: Arguments<'a>, env: &Env<'a>) -> Result<Projection> {
        let (stream, window) = (self.stream(arguments.nth(0)?, env)?, self.window(arguments.nth(1)?, env)?);
        if stream.window.is_some_and(|own| !matches!(self.graph.windows[own].shape, Shape::Segments(_))) {
            let help = "a window has points everywhere; write `month |> first` or `year(2027)` for particular ones";
            return Err(self.fail_at(arguments.nth(0)?.span, "expected a stream, found a window", help));
        }
        self.require_same_zone(stream.alignment.clock(), window)?;
        Ok(Projection::Coincides { stream: stream.id, window })
    }

    fn label_ordinal(&mut self, arguments: Arguments<'a>, env: &Env<'a>) -> Result<Typed> {
        let source = self.term(arguments.nth(0)?, env)?;
        let (labels, list): (_, &Arc<[Value]>) = match labels_of(&source) {
            Some(
                labels @ (Labels::Listed { labels: list, cyclic: true, .. }
                | Labels::Table { declared: Some(list), .. }),
            ) => (labels, list),
            _ => {
                return Err(
                    arguments.misused("needs a `cycle`, windows with `labels: cycle`, or an `external` with `labels:`")
                );
            }
        };
        self.expansions += list.len() * list.len() / 256;
        if self.is_oversized() || list.iter().enumerate().any(|(at, label)| list[..at].contains(label)) {
            return Err(self
                .fail("`labelOrdinal` needs a short list in which no label repeats", "give each place its own label"));
        }
        let mut label = self.value(arguments.nth(1)?, env)?;
        if label.kind == Some(Kind::Point) {
            label = self.label_at(labels, &label)?;
        }
        let list = self.constant(Value::List(list.clone()));
        let position = self.binary(Operator::Position, &list, &label)?;
        if self.known(&label).is_some() {
            self.evaluate(&position)?;
        }
        Ok(position)
    }
}
