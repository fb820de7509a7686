//! The grammar of operands: names, literals, lists and tables, with calls and indexes after them.

use super::ast::{Argument, Expr, Form, LabelList, List, Name};
use super::cursor::Parser;
use super::expression::infix;
use super::lexer::Token;
use crate::kairos::error::Result;
use crate::kairos::value::Operator;

impl<'s> Parser<'s> {
    pub fn postfix(&mut self) -> Result<Expr<'s>> {
        let (start, outer) = (self.span(), self.depth);
        let mut expr = self.bare_atom()?;
        if let Form::List(list) = &mut expr.form {
            self.table_keys(list)?;
            expr.span = self.since(start);
        }
        while let Token::Sign(open @ ("(" | "[")) = self.peek() {
            self.skip(1);
            self.descend()?;
            let form = if open == "(" {
                Form::Call(Box::new(expr), self.separated(")", Self::argument)?)
            } else {
                self.item_of(expr)?
            };
            expr = self.finish(start, form);
        }
        self.depth = outer;
        Ok(expr)
    }

    fn item_of(&mut self, list: Expr<'s>) -> Result<Form<'s>> {
        let index = self.expression()?;
        self.expect("]", "write `list[index]`")?;
        Ok(Form::Binary(Operator::Item, Box::new([list, index])))
    }

    fn argument(&mut self) -> Result<Argument<'s>> {
        let key = self.take_key();
        let value = if key.is_some_and(|key| key.text == "labels") { self.labels() } else { self.expression() }?;
        Ok(Argument { key, value })
    }

    fn labels(&mut self) -> Result<Expr<'s>> {
        let start = self.span();
        let cyclic = self.take(Token::Word("cycle"));
        let list = self.bare_atom()?;
        self.declare_labels(&list);
        if !cyclic {
            return Ok(list);
        }
        if self.peek_key() != Some("anchor") {
            return Err(self.unexpected(
                "`anchor:`",
                "write `labels: cycle [a, b] anchor: 2027-01-04`, with no comma before `anchor:`",
            ));
        }
        self.take_key();
        let anchor = self.expression()?;
        Ok(self.finish(start, Form::CycleLabels(Box::new([list, anchor]))))
    }

    pub fn declare_labels(&mut self, list: &Expr<'s>) {
        let label = |item: &Expr<'s>| item.as_name().map(|text| Name { text, span: item.span });
        match &list.form {
            Form::List(list) => {
                self.label_lists.push(LabelList::Written(list.items.iter().filter_map(label).collect()))
            }
            Form::Name(name) | Form::Qualified(_, name) => self.label_lists.push(LabelList::BoundTo(name)),
            _ => {}
        }
    }

    /// An atom without what may follow it.
    pub fn bare_atom(&mut self) -> Result<Expr<'s>> {
        let start = self.span();
        if self.take_sign("(") {
            let inner = self.expression()?;
            self.expect(")", "close the parenthesis")?;
            return Ok(inner);
        }
        let form = if self.take_sign("[") {
            Form::List(Box::new(List { items: self.separated("]", Self::list_item)?, covering: None, labels: None }))
        } else {
            self.leaf()?
        };
        Ok(self.finish(start, form))
    }

    fn leaf(&mut self) -> Result<Form<'s>> {
        let form = match (self.peek(), self.ahead(1), self.ahead(2)) {
            (Token::Word(premise), Token::Sign("."), Token::Word(word)) => {
                self.skip(2);
                Form::Qualified(premise, word)
            }
            (Token::Word(name), ..) if infix(self.peek()).is_none() => Form::Name(name),
            (Token::Number(number), ..) => Form::Number(number),
            (Token::Text(text), ..) => Form::Text(text),
            (Token::Date(date), ..) => Form::Date(date),
            (Token::TimeOfDay(time), ..) => Form::TimeOfDay(time),
            (Token::Width(width), ..) => Form::Width(width),
            _ => {
                return Err(
                    self.unexpected("an expression", "write a name such as `everyDay`, a number, a date or a list")
                );
            }
        };
        self.skip(1);
        Ok(form)
    }

    fn list_item(&mut self) -> Result<Expr<'s>> {
        let start = self.span();
        match (self.peek(), self.ahead(1), self.ahead(2)) {
            (Token::Date(first), Token::Sign(".."), Token::Date(last)) => {
                self.skip(3);
                if first.time.or(last.time).is_some() || last.day < first.day {
                    return Err(self
                        .since(start)
                        .error("this is not a range of days", "write two dates without times, the earlier first"));
                }
                Ok(self.finish(start, Form::Days(first.day, last.day)))
            }
            _ => self.expression(),
        }
    }

    fn table_keys(&mut self, list: &mut List<'s>) -> Result<()> {
        loop {
            match self.peek_key() {
                Some("covering") if list.covering.is_none() => list.covering = Some(self.covering()?),
                Some("labels") if list.labels.is_none() => {
                    self.take_key();
                    list.labels = Some(self.labels()?);
                }
                Some(key @ ("covering" | "labels")) => {
                    return Err(self.span().error(format!("`{key}:` is given twice"), "keep one of them"));
                }
                _ => return Ok(()),
            }
        }
    }
}
