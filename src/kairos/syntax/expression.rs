//! The grammar of expressions. Streams and values share it; the checker tells them apart.

use super::ast::{Argument, Expr, Form, Parameter, SetOperator};
use super::cursor::Parser;
use super::lexer::Token;
use crate::kairos::error::{Result, Span};
use crate::kairos::value::Operator;

const OR: u8 = 1;
const AND: u8 = 2;
const COMPARISON: u8 = 3;
const SUM: u8 = 4;
const PRODUCT: u8 = 5;
const SIGNED: u8 = 6;

/// How tightly an infix token binds, and its operator unless it is `and` or `or`.
pub fn infix(token: Token<'_>) -> Option<(u8, Option<Operator>)> {
    let (Token::Word(text) | Token::Sign(text)) = token else { return None };
    let (strength, operator) = match text {
        "or" => return Some((OR, None)),
        "and" => return Some((AND, None)),
        "==" => (COMPARISON, Operator::Equal),
        "!=" => (COMPARISON, Operator::Unequal),
        "<" => (COMPARISON, Operator::Less),
        "<=" => (COMPARISON, Operator::AtMost),
        ">" => (COMPARISON, Operator::Greater),
        ">=" => (COMPARISON, Operator::AtLeast),
        "in" => (COMPARISON, Operator::In),
        "+" => (SUM, Operator::Add),
        "-" => (SUM, Operator::Subtract),
        "*" => (PRODUCT, Operator::Multiply),
        "/" => (PRODUCT, Operator::Divide),
        "mod" => (PRODUCT, Operator::Mod),
        "div" => (PRODUCT, Operator::Div),
        _ => return None,
    };
    Some((strength, Some(operator)))
}

impl<'s> Parser<'s> {
    pub fn finish(&self, start: Span, form: Form<'s>) -> Expr<'s> {
        Expr { span: self.since(start), form }
    }

    pub fn expression(&mut self) -> Result<Expr<'s>> {
        let outer = self.depth;
        self.descend()?;
        let expr = match (self.peek(), self.ahead(1)) {
            (Token::Word(_), Token::Sign("=>")) => self.lambda(),
            (Token::Sign("("), _) if self.parameters_then(0, "=>") => self.lambda(),
            _ => self.combination(),
        };
        self.depth = outer;
        expr
    }

    fn lambda(&mut self) -> Result<Expr<'s>> {
        let start = self.span();
        let parameters = if self.peek() == Token::Sign("(") { self.parameters()? } else { vec![self.parameter()?] };
        self.skip(1);
        let body = Box::new(self.expression()?);
        Ok(self.finish(start, Form::Lambda(parameters, body)))
    }

    fn parameter(&mut self) -> Result<Parameter<'s>> {
        let key = self.take_key().map(|key| key.text);
        Ok(Parameter { key, name: self.name("write parameters as `(n, on: axis)`")?.text })
    }

    pub fn parameters(&mut self) -> Result<Vec<Parameter<'s>>> {
        self.skip(1);
        self.separated(")", Self::parameter)
    }

    fn combination(&mut self) -> Result<Expr<'s>> {
        let start = self.span();
        let first = self.pipe()?;
        let mut rest: Vec<(SetOperator, Expr<'s>)> = Vec::new();
        while let Some(operator) = self.set_operator(rest.first().map(|(operator, _)| *operator))? {
            rest.push((operator, self.pipe()?));
        }
        Ok(if rest.is_empty() { first } else { self.finish(start, Form::Combine(Box::new(first), rest)) })
    }

    fn set_operator(&mut self, earlier: Option<SetOperator>) -> Result<Option<SetOperator>> {
        let operator = match self.peek() {
            Token::Sign("|") => SetOperator::Union,
            Token::Sign("&") => SetOperator::Intersection,
            Token::Sign("\\") => SetOperator::Difference,
            _ => return Ok(None),
        };
        if self.ahead(1) == self.peek() {
            return Err(self.span().error(
                "this sign is doubled",
                "join conditions with `and` or `or`, and streams with one `&`, `|` or `\\`",
            ));
        }
        if earlier
            .is_some_and(|earlier| (earlier == SetOperator::Intersection) != (operator == SetOperator::Intersection))
        {
            return Err(self.span().error(
                "`&` is mixed with `|` or `\\`",
                "add parentheses to say which comes first, as in `(a | b) & c`",
            ));
        }
        self.skip(1);
        Ok(Some(operator))
    }

    fn pipe(&mut self) -> Result<Expr<'s>> {
        let start = self.span();
        let mut head = self.choice()?;
        if let Token::Word(word @ ("grid" | "span" | "split" | "cycle")) = self.peek() {
            head = self.generator(head, word)?;
        }
        let stages = self.stages()?;
        Ok(if stages.is_empty() { head } else { self.finish(start, Form::Pipe(Box::new(head), stages)) })
    }

    pub fn stages(&mut self) -> Result<Vec<Expr<'s>>> {
        let mut stages = Vec::new();
        while self.take_sign("|>") {
            if !matches!(self.peek(), Token::Word(_)) {
                return Err(
                    self.unexpected("a stage", "after `|>` write a stage such as `within(month)` or `at(T09:00)`")
                );
            }
            stages.push(self.postfix()?);
        }
        Ok(stages)
    }

    fn generator(&mut self, operand: Expr<'s>, word: &'s str) -> Result<Expr<'s>> {
        let start = operand.span;
        self.skip(1);
        let argument = if self.ahead(1) == Token::Sign("=>") { self.expression()? } else { self.bare_atom()? };
        if word == "cycle" {
            self.declare_labels(&argument);
        }
        let mut arguments = vec![Argument { key: None, value: operand }, Argument { key: None, value: argument }];
        while self.peek_key().is_some_and(|key| key != "covering") {
            let key = self.take_key();
            let value = if self.ahead(1) == Token::Sign("=>") { self.expression()? } else { self.choice()? };
            arguments.push(Argument { key, value });
        }
        Ok(self.finish(start, Form::Generate(word, arguments)))
    }

    pub fn choice(&mut self) -> Result<Expr<'s>> {
        let start = self.span();
        let condition = self.operators(OR)?;
        if !self.take_sign("?") {
            return Ok(condition);
        }
        self.descend()?;
        let then = self.choice()?;
        self.expect(":", "write `condition ? this : that`")?;
        let otherwise = self.choice()?;
        self.depth -= 1;
        Ok(self.finish(start, Form::Choice(Box::new([condition, then, otherwise]))))
    }

    fn operators(&mut self, weakest: u8) -> Result<Expr<'s>> {
        let (start, outer) = (self.span(), self.depth);
        let mut left = if matches!(self.peek(), Token::Word("not") | Token::Sign("-" | "+")) {
            self.prefixed()
        } else {
            self.postfix()
        }?;
        while let Some((strength, operator)) = infix(self.peek()).filter(|(strength, _)| *strength >= weakest) {
            self.descend()?;
            left = self.infixed(start, left, strength, operator)?;
        }
        self.depth = outer;
        Ok(left)
    }

    fn infixed(&mut self, start: Span, left: Expr<'s>, strength: u8, operator: Option<Operator>) -> Result<Expr<'s>> {
        let token = self.peek();
        if let Some(operator) = operator {
            self.skip(1);
            let right = self.operators(strength + 1)?;
            return Ok(self.finish(start, Form::Binary(operator, Box::new([left, right]))));
        }
        let mut operands = vec![left];
        while self.take(token) {
            operands.push(self.operators(strength + 1)?);
        }
        Ok(self.finish(start, Form::Logic { all: strength == AND, operands }))
    }

    fn prefixed(&mut self) -> Result<Expr<'s>> {
        let (start, prefix) = (self.span(), self.peek());
        self.skip(1);
        self.descend()?;
        let form = if let Token::Sign(sign) = prefix {
            let operands = [Expr { span: start, form: Form::Number(0.0) }, self.operators(SIGNED)?];
            Form::Binary(if sign == "-" { Operator::Subtract } else { Operator::Add }, Box::new(operands))
        } else {
            Form::Not(Box::new(self.operators(COMPARISON)?))
        };
        Ok(self.finish(start, form))
    }
}
