//! The grammar of premises, preambles, bindings and coverage claims.

use chrono::NaiveDate;

use super::ast::{Binding, Block, Covering, Date, Expr, Form, Member, Statement, Tree};
use super::cursor::Parser;
use super::lexer::Token;
use crate::kairos::clock::day_number;
use crate::kairos::error::Result;
use crate::kairos::limits;
use crate::suggest;

const RANGE_HELP: &str = "write a range such as 2027..2028 or 2027-01-01..2027-06-30; either end may be left out";

impl<'s> Parser<'s> {
    pub fn program(mut self) -> Result<Tree<'s>> {
        let statements = self.statements(Token::End)?;
        Ok(Tree { statements, label_lists: self.label_lists })
    }

    fn statements(&mut self, close: Token<'_>) -> Result<Vec<Statement<'s>>> {
        let mut statements = Vec::new();
        while self.more_before(close)? {
            statements.push(self.statement()?);
            self.end_of_statement(close)?;
        }
        Ok(statements)
    }

    fn more_before(&mut self, close: Token<'_>) -> Result<bool> {
        self.take(Token::Break);
        if self.peek() == Token::End && close != Token::End {
            return Err(self.unexpected("`}`", "close the block"));
        }
        Ok(!self.take(close))
    }

    fn end_of_statement(&self, close: Token<'_>) -> Result<()> {
        if [Token::Break, Token::End, close].contains(&self.peek()) {
            return Ok(());
        }
        Err(self
            .unexpected("the end of the statement", "put each statement on its own line, and join stages with `|>`"))
    }

    fn statement(&mut self) -> Result<Statement<'s>> {
        if self.take(Token::Word("premise")) {
            return self.premise();
        }
        if self.take_sign("@") {
            return self.preamble();
        }
        if let Some(key) = self.peek_key() {
            let help = format!("a member goes inside a premise, as in `premise {{ {key}: ... }}`");
            return Err(self.span().error(format!("`{key}:` cannot start a statement"), help));
        }
        if self.ahead(1) == Token::Sign("=") || self.parameters_then(1, "=") {
            return self.binding().map(Statement::Binding);
        }
        self.expression().map(Statement::Body)
    }

    fn premise(&mut self) -> Result<Statement<'s>> {
        if self.peek() == Token::Sign("{") {
            return Ok(Statement::Preamble { premise: None, block: self.block()?, only: None });
        }
        let name = self.name("write `premise Name { ... }`")?;
        if !self.take_sign("=") {
            return Ok(Statement::Premise { name, base: None, block: self.block()?, stages: Vec::new() });
        }
        let base = Some(self.name("write `premise Name = Base with { ... }`")?);
        let block = if self.take(Token::Word("with")) { self.block()? } else { Block::default() };
        Ok(Statement::Premise { name, base, block, stages: self.stages()? })
    }

    fn preamble(&mut self) -> Result<Statement<'s>> {
        let premise = Some(self.name("write `@` and the name of a premise")?);
        let mut block = Block::default();
        while self.peek_key().is_some() {
            self.member(&mut block)?;
        }
        let mut only = None;
        if self.take_sign("{") {
            self.descend()?;
            only = Some(self.statements(Token::Sign("}"))?);
            self.depth -= 1;
        }
        Ok(Statement::Preamble { premise, block, only })
    }

    fn block(&mut self) -> Result<Block<'s>> {
        self.take(Token::Break);
        self.expect("{", "write `premise Name { ... }` or `premise Name = Base with { ... }`")?;
        let mut block = Block::default();
        while self.more_before(Token::Sign("}"))? {
            if self.peek_key().is_some() {
                self.member(&mut block)?;
            } else {
                block.bindings.push(self.binding()?);
            }
            if self.peek_key().is_none() {
                self.end_of_statement(Token::Sign("}"))?;
            }
        }
        Ok(block)
    }

    fn member(&mut self, block: &mut Block<'s>) -> Result<()> {
        let key = self.name("write a member such as `tz:`")?;
        let member = Member::named(key.text).ok_or_else(|| {
            let typed = if key.text == "timezone" { "tz" } else { key.text };
            key.span.error(
                format!("unknown member `{}:`", key.text),
                suggest::hint(typed, Member::ALL.map(|(name, _)| name)),
            )
        })?;
        if block.members.iter().any(|(earlier, _)| *earlier == member) {
            return Err(key.span.error(format!("`{}:` is given twice", key.text), "keep one of them"));
        }
        self.skip(1);
        block.members.push((member, self.choice()?));
        Ok(())
    }

    fn binding(&mut self) -> Result<Binding<'s>> {
        const HELP: &str = "write a binding as `name = ...`, or a member as `key: value`";
        let name = self.name(HELP)?;
        let parameters = if self.peek() == Token::Sign("(") { Some(self.parameters()?) } else { None };
        self.expect("=", HELP)?;
        let mut value = self.expression()?;
        if let Some(parameters) = parameters {
            value = Expr { span: self.since(name.span), form: Form::Lambda(parameters, Box::new(value)) };
        }
        let claim = if self.peek_key() == Some("covering") { Some(self.covering()?) } else { None };
        Ok(Binding { name, value, claim })
    }

    pub fn covering(&mut self) -> Result<Covering> {
        self.take_key();
        self.covering_ranges()
    }

    pub fn covering_ranges(&mut self) -> Result<Covering> {
        let start = self.span();
        let mut ranges = Vec::new();
        loop {
            let first = self.covering_end(1, 1)?;
            self.expect("..", RANGE_HELP)?;
            ranges.push((first, self.covering_end(12, 31)?));
            if ranges.len() > limits::COVERING_RANGES {
                let message = format!("`covering:` has more than {} ranges", limits::COVERING_RANGES);
                return Err(limits::exceeded(start, message, "join neighbouring ranges"));
            }
            // In a call, the comma may instead start the next argument.
            let range_follows = [self.ahead(1), self.ahead(2)].contains(&Token::Sign(".."));
            if !(range_follows && self.take_sign(",")) {
                return Ok(Covering { span: self.since(start), ranges });
            }
            self.take(Token::Break);
        }
    }

    /// A year stands for its given month and day.
    fn covering_end(&mut self, month: u32, day: u32) -> Result<Option<Date>> {
        let date = match self.peek() {
            Token::Date(date) => date,
            Token::Number(year) => NaiveDate::from_ymd_opt(year as i32, month, day)
                .filter(|_| year.fract() == 0.0 && (1000.0..=9999.0).contains(&year))
                .map(|date| Date { day: day_number(date), time: None })
                .ok_or_else(|| self.unexpected("a date or a year of four digits", RANGE_HELP))?,
            _ => return Ok(None),
        };
        self.skip(1);
        Ok(Some(date))
    }
}
