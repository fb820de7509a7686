//! From text to a syntax tree.

pub mod ast;
mod cursor;
mod expression;
mod lexer;
mod literal;
mod operand;
mod statement;

use super::error::Result;
use ast::{Covering, Tree};
use cursor::Parser;
use lexer::Token;

pub use literal::date as date_literal;

pub fn parse(text: &str) -> Result<Tree<'_>> {
    Parser::new(lexer::tokens(text)?).program()
}

/// Parses text that is not the program's, so no fault may point into it.
pub fn parse_standard(text: &str) -> Result<Tree<'_>> {
    let mut tokens = lexer::tokens(text)?;
    tokens.iter_mut().for_each(|(_, span)| *span = super::error::Span::STANDARD);
    Parser::new(tokens).program()
}

/// Parses what would follow `covering:`.
pub fn parse_covering(text: &str) -> Result<Covering> {
    let mut parser = Parser::new(lexer::tokens(text)?);
    let covering = parser.covering_ranges()?;
    if parser.peek() == Token::End {
        Ok(covering)
    } else {
        Err(parser.unexpected("the end", "write ranges such as 2027..2028"))
    }
}

/// The same program without comments, and with its layout made uniform.
pub fn canonical(text: &str) -> Result<String> {
    let mut uniform = String::new();
    for (token, span) in lexer::tokens(text)? {
        if token != Token::Break {
            uniform.extend([&text[span.range()], " "]);
        } else if !uniform.is_empty() && !uniform.ends_with("{ ") {
            uniform.push_str("; ");
        }
    }
    Ok(uniform.trim_end_matches([' ', ';']).to_owned())
}
