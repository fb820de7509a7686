//! From a syntax tree to a graph: names are resolved, sugar and lambdas written out, and types and alignment checked.

mod arguments;
mod calendar;
mod calls;
mod declarations;
mod generators;
mod names;
mod projections;
mod scope;
mod segments;
mod stages;
mod tables;
mod term;
mod transforms;
mod values;
mod words;

use std::collections::HashMap;

use super::clock::{Clock, DAY, Ms};
use super::error::{Error, Result, Span};
use super::eval::{self, Evaluator, Memory, Mode};
use super::graph::{Graph, Op, Read, Stream, StreamId};
use super::limits;
use super::supply::{Supplier, TableData};
use super::syntax::ast::{Binding, Expr, Form, Member, Tree};
use super::value::{Refusal, Symbol, Value};
use crate::time::Zone;
use declarations::Declarations;
use scope::{Scope, ScopeId};
use term::{Env, Term, WindowFacts};

pub use term::Alignment;

/// A body expression, ready to evaluate.
#[derive(Debug)]
pub struct Body {
    pub span: Span,
    pub stream: StreamId,
    pub alignment: Alignment,
    /// The `tz:` in force where it stands.
    pub clock: Option<Clock>,
    /// Reads a point's label, if the expression is the name of something labelled.
    pub label: Option<super::graph::Function>,
}

#[derive(Debug)]
pub struct Checked {
    pub graph: Graph,
    pub bodies: Vec<Body>,
    pub warnings: Vec<Error>,
    /// Whether some `tz:` was left out, and the default zone stood in for it.
    pub uses_default_zone: bool,
}

struct Checker<'a> {
    declared: &'a Declarations<'a>,
    supplier: &'a mut dyn Supplier,
    default_zone: Option<Zone>,
    uses_default_zone: bool,
    graph: Graph,
    /// For the few checks that look at points.
    memory: Memory,
    window_facts: Vec<WindowFacts>,
    scopes: Vec<Scope<'a>>,
    symbols: HashMap<String, Symbol>,
    expanded: HashMap<(*const Binding<'a>, ScopeId), Term<'a>>,
    supplied: HashMap<Vec<String>, TableData>,
    /// The bindings and functions being written out, outermost first.
    trail: Vec<(&'a str, Option<(*const Binding<'a>, ScopeId)>)>,
    /// The innermost piece of the program's own text that is being checked.
    site: Span,
    depth: usize,
    expansions: usize,
    table_points: usize,
    /// The projections in the lambda being checked.
    reads: Vec<Read>,
    /// How many lambdas have used a variable of a lambda around them.
    captures: usize,
    warnings: Vec<Error>,
}

pub fn check<'a>(
    standard: &'a Tree<'a>,
    program: &'a Tree<'a>,
    supplier: &mut dyn Supplier,
    default_zone: Option<Zone>,
) -> Result<Checked> {
    let declared = Declarations::gather(standard, program)?;
    let mut checker = Checker {
        declared: &declared,
        supplier,
        default_zone,
        uses_default_zone: false,
        graph: Graph::default(),
        memory: Memory::new(Mode::Strict),
        window_facts: Vec::new(),
        scopes: Vec::new(),
        symbols: HashMap::new(),
        expanded: HashMap::new(),
        supplied: HashMap::new(),
        trail: Vec::new(),
        site: Span::default(),
        depth: 0,
        expansions: 0,
        table_points: 0,
        reads: Vec::new(),
        captures: 0,
        warnings: Vec::new(),
    };
    let bodies = declared.bodies.iter().map(|(expr, setting)| checker.body(expr, setting)).collect::<Result<_>>()?;
    Ok(Checked {
        graph: checker.graph,
        bodies,
        warnings: checker.warnings,
        uses_default_zone: checker.uses_default_zone,
    })
}

impl<'a> Checker<'a> {
    fn body(&mut self, expr: &'a Expr<'a>, setting: &declarations::Setting<'a>) -> Result<Body> {
        self.site = expr.span;
        let env = Env::of(self.scope_of(setting)?);
        let flow = self.stream(expr, &env)?;
        let has_zone = self.member(&env, Member::Zone).is_some();
        let clock = if has_zone { Some(self.clock(&env)?) } else { self.default_zone.map(Clock::from) };
        let named = matches!(expr.form, Form::Name(_) | Form::Qualified(..));
        // The program does not read these labels, so a fault in them is not one of the program.
        let label = flow.labels.as_deref().filter(|_| named).and_then(|labels| self.label_reader(labels).ok());
        Ok(Body { span: expr.span, stream: flow.id, alignment: flow.alignment.clone(), clock, label })
    }

    /// Runs `work` with faults pointing at `span`. Every recursion goes through here.
    fn at<T>(&mut self, span: Span, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = self.site;
        if span != Span::STANDARD {
            self.site = span;
        }
        self.depth += 1;
        self.expansions += 1;
        let result =
            if self.depth > limits::EXPANDED_DEPTH || self.is_oversized() { Err(self.runaway()) } else { work(self) };
        self.depth -= 1;
        self.site = outer;
        result
    }

    fn is_oversized(&self) -> bool {
        self.expansions > limits::EXPANSIONS || self.graph.streams.len() + self.graph.windows.len() > limits::NODES
    }

    fn runaway(&self) -> Error {
        if self.is_oversized() {
            let help =
                "look for functions that each use the one before them twice; supply long lists through `external`";
            return limits::exceeded(self.site, "with its bindings written out, the program is too large", help);
        }
        let repeats =
            |&start: &usize| self.trail[start + 1..].iter().position(|(name, _)| *name == self.trail[start].0);
        match (0..self.trail.len()).find_map(|start| Some((start, repeats(&start)?))) {
            Some((start, length)) => self.circular(start..start + length + 1),
            None => eval::too_deep(self.site),
        }
    }

    fn circular(&self, part_of_trail: std::ops::Range<usize>) -> Error {
        let names: Vec<&str> = self.trail[part_of_trail].iter().map(|(name, _)| *name).collect();
        let message = format!("`{0}` is defined in terms of itself: {1} -> {0}", names[0], names.join(" -> "));
        self.fail(message, "Kairos has no recursion; to build on a word that you replace, write `Base.word`")
    }

    fn fail(&self, message: impl Into<String>, help: impl Into<String>) -> Error {
        self.site.error(message, help)
    }

    /// A fault at `span`, or at the place of use if that is in a standard premise.
    fn fail_at(&self, span: Span, message: impl Into<String>, help: impl Into<String>) -> Error {
        if span == Span::STANDARD { self.site } else { span }.error(message, help)
    }

    fn refuse(&self, (message, help): Refusal) -> Error {
        self.fail(message, help)
    }

    fn warn(&mut self, message: &str, help: &str) {
        if !self.warnings.iter().any(|warning| warning.span() == self.site.range()) {
            self.warnings.push(self.fail(message, help));
        }
    }

    fn evaluator(&mut self) -> Evaluator<'_> {
        Evaluator::new(&self.graph, &mut self.memory)
    }

    fn add_stream(&mut self, op: Op, pace: Ms) -> StreamId {
        self.graph.streams.push(Stream { op, span: self.site, pace: pace.clamp(1, DAY) });
        self.graph.streams.len() - 1
    }

    fn pace(&self, id: StreamId) -> Ms {
        self.graph.streams[id].pace
    }

    fn text_value(&mut self, text: &str) -> Value {
        if let Some(&symbol) = self.symbols.get(text) {
            return Value::Text(symbol);
        }
        self.symbols.insert(text.to_owned(), self.graph.symbols.len());
        self.graph.symbols.push(text.to_owned());
        Value::Text(self.graph.symbols.len() - 1)
    }

    fn term(&mut self, expr: &'a Expr<'a>, env: &Env<'a>) -> Result<Term<'a>> {
        self.at(expr.span, |this| match &expr.form {
            Form::Name(name) => this.name(expr, name, env),
            Form::Qualified(premise, word) => this.qualified(premise, word, env),
            Form::Call(callee, arguments) => this.call(expr, callee, arguments, env),
            Form::Lambda(parameters, body) => Ok(Term::function(parameters, body, env)),
            Form::Pipe(head, stages) => this.pipe(head, stages, env),
            Form::Combine(first, rest) => this.combination(first, rest, env),
            Form::Generate(word, arguments) => this.generate(word, arguments, env),
            Form::List(list) => this.list_or_table(list, env),
            Form::Choice(parts) => this.choice(parts, env),
            _ => this.formula(expr, env).map(Term::Value),
        })
    }
}
