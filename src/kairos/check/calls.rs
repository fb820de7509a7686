//! Calls and pipes. A function of the program is written out at each use.

use std::rc::Rc;

use super::scope::ScopeId;
use super::term::{Closure, Env, Stage, Term};
use super::words::Signature;
use super::{Checker, words};
use crate::kairos::error::Result;
use crate::kairos::graph::Formula;
use crate::kairos::syntax::ast::{Argument, Expr};

impl<'a> Checker<'a> {
    /// The built-in stage that `callee` names, unless a variable or a premise has taken the name.
    fn stage_named(&mut self, callee: &'a Expr<'a>, env: &Env<'a>) -> Result<Option<&'static Signature>> {
        let Some(signature) = callee.as_name().and_then(|name| words::find(&words::STAGES, name)) else {
            return Ok(None);
        };
        Ok((env.local(signature.word).is_none() && self.lookup(signature.word, env.scope)?.is_none())
            .then_some(signature))
    }

    pub(super) fn call(
        &mut self,
        expr: &'a Expr<'a>,
        callee: &'a Expr<'a>,
        arguments: &'a [Argument<'a>],
        env: &Env<'a>,
    ) -> Result<Term<'a>> {
        let stage = |signature, home: ScopeId| {
            Term::Stages(Rc::new([Stage::Builtin { signature, home, arguments, env: env.clone(), span: expr.span }]))
        };
        if let Some(signature) = self.stage_named(callee, env)? {
            return Ok(stage(signature, env.scope));
        }
        match self.term(callee, env)? {
            Term::Builtin(signature, home) if signature.word == words::AT.word => Ok(stage(signature, home)),
            Term::Builtin(signature, home) => {
                self.built_in_function(expr, self.arguments(signature, arguments)?, home, env)
            }
            Term::Function(closure) => {
                let mut given = Vec::new();
                for argument in arguments {
                    given.push((argument.key.map(|key| key.text), self.term(&argument.value, env)?));
                }
                self.apply(&closure, given)
            }
            other => self.apply_labels(&other, callee, arguments, env),
        }
    }

    pub(super) fn apply_to(&mut self, closure: &Closure<'a>, argument: Term<'a>) -> Result<Term<'a>> {
        self.apply(closure, vec![(None, argument)])
    }

    fn apply(&mut self, closure: &Closure<'a>, given: Vec<(Option<&'a str>, Term<'a>)>) -> Result<Term<'a>> {
        let values = self.match_parameters(closure, given)?;
        self.trail.push((closure.env.binding.map_or("a lambda", |(binding, _)| binding.name.text), None));
        let result = self.write_out(closure, values);
        self.trail.pop();
        result
    }

    fn match_parameters(
        &mut self,
        closure: &Closure<'a>,
        mut given: Vec<(Option<&'a str>, Term<'a>)>,
    ) -> Result<Vec<(&'a str, Term<'a>)>> {
        let (count, mut values) = (given.len(), Vec::new());
        self.expansions += count * count / 16;
        for parameter in closure.parameters.iter().filter(|_| count == closure.parameters.len() && !self.is_oversized())
        {
            let by_key = given.iter().position(|(key, _)| *key == parameter.key);
            if let Some(place) = by_key.or_else(|| given.iter().position(|(key, _)| key.is_none())) {
                values.push((parameter.name, given.remove(place).1));
            }
        }
        if given.is_empty() && values.len() == closure.parameters.len() {
            return Ok(values);
        }
        let written = closure
            .parameters
            .iter()
            .take(20)
            .map(|p| p.key.map_or_else(|| p.name.to_owned(), |key| format!("{key}: {}", p.name)));
        let name = closure.env.binding.map_or("the lambda", |(binding, _)| binding.name.text);
        let help = format!("its parameters are `({})`", written.collect::<Vec<_>>().join(", "));
        Err(self.fail(format!("these arguments do not fit `{name}`"), help))
    }

    /// An argument that takes work is evaluated once, into a variable, if the result is a value.
    fn write_out(&mut self, closure: &Closure<'a>, values: Vec<(&'a str, Term<'a>)>) -> Result<Term<'a>> {
        let (mut shared, mut lets) = (values.clone(), Vec::new());
        for (_, term) in &mut shared {
            if let Term::Value(value) = term
                && !matches!(self.graph.formulas[value.id].0, Formula::Constant(_) | Formula::Variable(_))
            {
                let (slot, variable) = self.variable(value.kind, value.subject, value.clock.clone());
                lets.push((slot, std::mem::replace(value, variable)));
            }
        }
        match self.term(closure.body, &closure.env.with(shared))? {
            Term::Value(body) => {
                Ok(Term::Value(lets.iter().rev().fold(body, |body, (slot, value)| self.bind(*slot, value, body))))
            }
            other if lets.is_empty() => Ok(other),
            _ => self.term(closure.body, &closure.env.with(values)),
        }
    }

    pub(super) fn pipe(&mut self, head: &'a Expr<'a>, stages: &'a [Expr<'a>], env: &Env<'a>) -> Result<Term<'a>> {
        let mut term = self.term(head, env)?;
        if matches!(term, Term::Value(_) | Term::Cycle(_)) {
            self.at(head.span, |this| this.flow_of(term.clone()))?;
        }
        for expr in stages {
            term = self.at(expr.span, |this| this.pipe_into(term, expr, env))?;
        }
        Ok(term)
    }

    fn pipe_into(&mut self, mut input: Term<'a>, expr: &'a Expr<'a>, env: &Env<'a>) -> Result<Term<'a>> {
        let stages = match self.stage_named(expr, env)? {
            Some(signature) => {
                vec![Stage::Builtin { signature, home: env.scope, arguments: &[], env: env.clone(), span: expr.span }]
            }
            None => {
                let term = self.term(expr, env)?;
                self.stages_of(&term)?
            }
        };
        if matches!(input, Term::Stages(_) | Term::Function(_)) {
            let composed = [self.stages_of(&input)?, stages].concat();
            self.expansions += composed.len();
            return Ok(Term::Stages(composed.into()));
        }
        for stage in &stages {
            input = self.run_stage(stage, input)?;
        }
        Ok(input)
    }

    fn stages_of(&self, term: &Term<'a>) -> Result<Vec<Stage<'a>>> {
        match term {
            Term::Stages(stages) => Ok(stages.to_vec()),
            Term::Function(closure) => Ok(vec![Stage::Function(closure.clone())]),
            Term::Builtin(signature, _) => Err(self.fail(
                format!("`{}` is not a stage as it stands", signature.word),
                format!("write `{}`", signature.usage),
            )),
            other => Err(self.mismatch(
                self.site,
                "a stage",
                other,
                "to keep the points of another stream write `filter(on: ...)`, and to group by a window `within(...)`",
            )),
        }
    }

    fn run_stage(&mut self, stage: &Stage<'a>, input: Term<'a>) -> Result<Term<'a>> {
        match stage {
            Stage::Function(closure) => self.apply_to(closure, input),
            Stage::Builtin { signature, home, arguments, env, span } => self.at(*span, |this| {
                let arguments = this.arguments(signature, arguments)?;
                this.stage(input, arguments, *home, env).map(Term::from)
            }),
        }
    }
}
