//! The parser's place among the tokens.

use super::ast::{LabelList, Name};
use super::lexer::Token;
use crate::kairos::error::{Error, Result, Span};
use crate::kairos::limits;

pub struct Parser<'s> {
    tokens: Vec<(Token<'s>, Span)>,
    at: usize,
    pub depth: usize,
    pub label_lists: Vec<LabelList<'s>>,
}

impl<'s> Parser<'s> {
    /// `tokens` ends with `Token::End`.
    pub fn new(tokens: Vec<(Token<'s>, Span)>) -> Self {
        Self { tokens, at: 0, depth: 0, label_lists: Vec::new() }
    }

    pub fn ahead(&self, count: usize) -> Token<'s> {
        self.tokens.get(self.at + count).map_or(Token::End, |(token, _)| *token)
    }

    pub fn peek(&self) -> Token<'s> {
        self.ahead(0)
    }

    pub fn span(&self) -> Span {
        self.tokens[self.at].1
    }

    /// From `start` to the last token taken.
    pub fn since(&self, start: Span) -> Span {
        start.to(self.tokens[self.at.saturating_sub(1)].1)
    }

    pub fn skip(&mut self, count: usize) {
        self.at = (self.at + count).min(self.tokens.len() - 1);
    }

    pub fn take(&mut self, wanted: Token<'_>) -> bool {
        let found = self.peek() == wanted;
        self.skip(found.into());
        found
    }

    pub fn take_sign(&mut self, sign: &'static str) -> bool {
        self.take(Token::Sign(sign))
    }

    pub fn expect(&mut self, sign: &'static str, help: &str) -> Result<()> {
        if self.take_sign(sign) { Ok(()) } else { Err(self.unexpected(&format!("`{sign}`"), help)) }
    }

    pub fn name(&mut self, help: &str) -> Result<Name<'s>> {
        let (Token::Word(text), span) = (self.peek(), self.span()) else {
            return Err(self.unexpected("a name", help));
        };
        self.skip(1);
        Ok(Name { text, span })
    }

    /// The key of a `key:` that comes next.
    pub fn peek_key(&self) -> Option<&'s str> {
        match (self.peek(), self.ahead(1)) {
            (Token::Word(key), Token::Sign(":")) => Some(key),
            _ => None,
        }
    }

    pub fn take_key(&mut self) -> Option<Name<'s>> {
        let key = Name { text: self.peek_key()?, span: self.span() };
        self.skip(2);
        Some(key)
    }

    /// Whether `sign` follows the list of parameters whose `(` is `open` tokens ahead.
    pub fn parameters_then(&self, open: usize, sign: &'static str) -> bool {
        let inside = |count: &usize| matches!(self.ahead(*count), Token::Word(_) | Token::Sign("," | ":"));
        let close = open + 1 + (open + 1..).take_while(inside).count();
        [open, close, close + 1].map(|count| self.ahead(count)) == ["(", ")", sign].map(Token::Sign)
    }

    /// Items separated by commas, up to the closing sign.
    pub fn separated<T>(
        &mut self,
        close: &'static str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.take_sign(close) {
            items.push(item(self)?);
            if !self.take_sign(",") && self.peek() != Token::Sign(close) {
                return Err(
                    self.unexpected(&format!("`,` or `{close}`"), "separate items with commas, and close the bracket")
                );
            }
        }
        Ok(items)
    }

    /// Counts one more level of the tree. Whoever starts the subtree puts `depth` back.
    pub fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > limits::NESTING {
            let message = format!("this is nested more than {} deep", limits::NESTING);
            return Err(limits::exceeded(self.span(), message, "give the inner parts names of their own"));
        }
        Ok(())
    }

    pub fn unexpected(&self, wanted: &str, help: &str) -> Error {
        let found = match self.peek() {
            Token::Word(text) | Token::Sign(text) => format!("`{text:.40}`"),
            Token::Number(_) => "a number".to_owned(),
            Token::Text(_) => "text in quotes".to_owned(),
            Token::Date(_) => "a date".to_owned(),
            Token::TimeOfDay(_) => "a time of day".to_owned(),
            Token::Width(_) => "a width".to_owned(),
            Token::Break => "the end of the line".to_owned(),
            Token::End => "the end of the program".to_owned(),
        };
        let help = match self.peek() {
            Token::Sign("=") => "`=` defines a name; compare with `==`",
            _ => help,
        };
        self.span().error(format!("expected {wanted}, found {found}"), help)
    }
}
