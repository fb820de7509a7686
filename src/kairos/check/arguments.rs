//! The arguments of built-in words, and reading each as the kind of thing that is wanted.

use std::rc::Rc;

use super::Checker;
use super::term::{Closure, Env, Flow, Term};
use super::words::Signature;
use crate::kairos::clock::Ms;
use crate::kairos::error::{Error, Result, Span};
use crate::kairos::graph::WindowId;
use crate::kairos::syntax::ast::{Argument, Expr};
use crate::kairos::value::{Kind, Refusal, Value};
use crate::suggest;

/// Arguments that fit their word's signature.
#[derive(Clone, Copy)]
pub struct Arguments<'a> {
    signature: &'static Signature,
    all: &'a [Argument<'a>],
    site: Span,
}

impl<'a> Arguments<'a> {
    pub fn word(self) -> &'static str {
        self.signature.word
    }

    pub fn unnamed(self, index: usize) -> Option<&'a Expr<'a>> {
        self.all.iter().filter(|argument| argument.key.is_none()).nth(index).map(|argument| &argument.value)
    }

    pub fn nth(self, index: usize) -> Result<&'a Expr<'a>> {
        self.unnamed(index).ok_or_else(|| self.misused("is missing an argument"))
    }

    pub fn get(self, key: &str) -> Option<&'a Expr<'a>> {
        self.all
            .iter()
            .find(|argument| argument.key.is_some_and(|given| given.text == key))
            .map(|argument| &argument.value)
    }

    pub fn required(self, key: &str) -> Result<&'a Expr<'a>> {
        self.get(key).ok_or_else(|| self.misused(&format!("needs `{key}:`")))
    }

    pub fn misused(self, problem: &str) -> Error {
        self.site.error(format!("`{}` {problem}", self.word()), format!("write `{}`", self.signature.usage))
    }
}

impl<'a> Checker<'a> {
    pub(super) fn arguments(&self, signature: &'static Signature, all: &'a [Argument<'a>]) -> Result<Arguments<'a>> {
        let arguments = Arguments { signature, all, site: self.site };
        let mut seen = Vec::new();
        for key in all.iter().filter_map(|argument| argument.key) {
            if !signature.keys.contains(&key.text) {
                let near = suggest::nearest(key.text, signature.keys.iter().copied());
                let help = near
                    .map_or_else(|| format!("write `{}`", signature.usage), |near| format!("did you mean `{near}:`?"));
                return Err(self.fail_at(key.span, format!("`{}` takes no `{}:`", signature.word, key.text), help));
            }
            if seen.contains(&key.text) {
                return Err(self.fail_at(key.span, format!("`{}:` is given twice", key.text), "keep one of them"));
            }
            seen.push(key.text);
        }
        match all.len() - seen.len() {
            given if given < signature.unnamed.0 => Err(arguments.misused("is missing an argument")),
            given if given > signature.unnamed.1 => Err(arguments.misused("has too many arguments without a key")),
            _ => Ok(arguments),
        }
    }

    pub(super) fn mismatch(&self, span: Span, wanted: &str, found: &Term<'a>, help: &str) -> Error {
        self.fail_at(span, format!("expected {wanted}, found {}", found.noun()), help)
    }

    pub(super) fn flow_of(&self, term: Term<'a>) -> Result<Rc<Flow<'a>>> {
        let help = match &term {
            Term::Stream(flow) => return Ok(flow.clone()),
            Term::EveryInstant | Term::Chronos => {
                "step through it first, as in `everyInstant |> strideBy(1h, from: 2027-01-01)`"
            }
            Term::Cycle(_) => "test a point's label, as in `everyDay |> filter(d => weekday(d) == Mon)`",
            Term::Stages(_) | Term::Function(_) | Term::Builtin(..) => "start from a stream, as in `everyDay |> ...`",
            Term::Value(value) if value.kind == Some(Kind::Point) => {
                "put it in a table, as in `[2027-01-04] covering: ..`"
            }
            Term::Value(value) if value.kind == Some(Kind::List) => {
                "a table lists only instants, and an empty one needs `covering:`"
            }
            Term::Value(_) => "start from `everyDay`, a window such as `month`, or a table of dates",
        };
        Err(self.mismatch(self.site, "a stream", &term, help))
    }

    pub(super) fn stream(&mut self, expr: &'a Expr<'a>, env: &Env<'a>) -> Result<Rc<Flow<'a>>> {
        let term = self.term(expr, env)?;
        self.at(expr.span, |this| this.flow_of(term))
    }

    pub(super) fn window_of(&self, term: &Term<'a>, span: Span) -> Result<WindowId> {
        match term {
            Term::Stream(flow) if let Some(window) = flow.window => Ok(window),
            _ => Err(self.mismatch(
                span,
                "a window",
                term,
                "name one such as `day`, `week` or `month`, or make one with `segmentBy`",
            )),
        }
    }

    pub(super) fn window(&mut self, expr: &'a Expr<'a>, env: &Env<'a>) -> Result<WindowId> {
        let term = self.term(expr, env)?;
        self.window_of(&term, expr.span)
    }

    pub(super) fn closure(&mut self, expr: &'a Expr<'a>, env: &Env<'a>) -> Result<Rc<Closure<'a>>> {
        match self.term(expr, env)? {
            Term::Function(closure) => Ok(closure),
            other => Err(self.mismatch(expr.span, "a lambda", &other, "write one such as `d => dayNo(d) == 1`")),
        }
    }

    /// A value that must be known before evaluation, converted by `convert`.
    pub(super) fn fixed<T>(
        &mut self,
        expr: &'a Expr<'a>,
        env: &Env<'a>,
        convert: impl FnOnce(&Value) -> Result<T, Refusal>,
    ) -> Result<T> {
        let typed = self.value(expr, env)?;
        self.at(expr.span, |this| {
            let value = this.evaluate(&typed)?;
            convert(&value).map_err(|refusal| this.refuse(refusal))
        })
    }

    pub(super) fn instant(&mut self, expr: &'a Expr<'a>, env: &Env<'a>) -> Result<Ms> {
        self.fixed(expr, env, |value| match *value {
            Value::Point(at) => Ok(at),
            _ => Err(value.kind().instead_of(Kind::Point)),
        })
    }

    pub(super) fn text(&mut self, expr: &'a Expr<'a>, env: &Env<'a>) -> Result<String> {
        let symbol = self.fixed(expr, env, |value| match *value {
            Value::Text(symbol) => Ok(symbol),
            _ => Err((format!("expected text, found {}", value.kind().noun()), "write it in double quotes")),
        })?;
        Ok(self.graph.symbols[symbol].clone())
    }

    /// One of a few fixed words. Written out, it means itself even if a binding has that name.
    pub(super) fn setting<T: Copy>(
        &mut self,
        expr: &'a Expr<'a>,
        env: &Env<'a>,
        choices: &[(&'static str, T)],
    ) -> Result<T> {
        let is_choice = |name: &str| choices.iter().any(|(choice, _)| *choice == name);
        let word = match expr.as_name().filter(|name| env.local(name).is_none()) {
            Some(name) if is_choice(name) || self.lookup(name, env.scope)?.is_none() => name.to_owned(),
            _ => self.text(expr, env)?,
        };
        choices.iter().find(|(choice, _)| *choice == word).map(|(_, meaning)| *meaning).ok_or_else(|| {
            self.fail_at(
                expr.span,
                format!("`{word}` does not fit here"),
                suggest::hint(&word, choices.iter().map(|(choice, _)| *choice)),
            )
        })
    }
}
