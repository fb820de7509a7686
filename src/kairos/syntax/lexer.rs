//! From text to tokens, with line breaks kept only where they end a statement.

use super::ast::Date;
use super::literal;
use crate::kairos::clock::Ms;
use crate::kairos::error::{Result, Span};
use crate::kairos::lattice::Width;
use crate::kairos::limits;
use crate::kairos::value::Refusal;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'s> {
    Word(&'s str),
    Sign(&'static str),
    Number(f64),
    Text(&'s str),
    Date(Date),
    TimeOfDay(Ms),
    Width(Width),
    /// A line break or `;`.
    Break,
    End,
}

/// Longer signs come before their prefixes.
const SIGNS: [&str; 28] = [
    "|>", "=>", "==", "!=", "<=", ">=", "..", "(", ")", "[", "]", ",", ":", "=", "|", "&", "\\", "<", ">", "{", "}",
    "?", "@", ".", "+", "-", "*", "/",
];

const JOINING_SIGNS: [&str; 4] = ["|>", "|", "&", "\\"];

/// These keys belong to what stands before them, and no statement starts with one.
const TRAILING_KEYS: [&str; 6] = ["covering", "labels", "label", "anchor", "phase", "by"];

pub fn tokens(text: &str) -> Result<Vec<(Token<'_>, Span)>> {
    if text.len() > limits::SOURCE_BYTES {
        let message = format!("the program is longer than {} MiB", limits::SOURCE_BYTES >> 20);
        return Err(limits::exceeded(Span::default(), message, "supply long tables through `external`"));
    }
    let mut tokens: Vec<(Token<'_>, Span)> = Vec::new();
    let (mut at, mut open_brackets) = (0, 0usize);
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        if first == '#' {
            at += rest.find(['\n', '\r']).unwrap_or(rest.len());
            continue;
        }
        let ends_line = matches!(first, '\n' | '\r');
        if (first.is_whitespace() && !(ends_line && open_brackets == 0)) || first == '\u{feff}' {
            at += first.len_utf8();
            continue;
        }
        let (length, token) = read(rest, first, matches!(tokens.last(), Some((Token::Sign("("), _))));
        let span = Span { start: at as u32, end: (at + length) as u32 };
        at += length;
        let token = token.map_err(|(message, help)| span.error(message, help))?;
        match (token, &tokens[..]) {
            (Token::Sign("(" | "["), _) => open_brackets += 1,
            (Token::Sign(")" | "]"), _) => open_brackets = open_brackets.saturating_sub(1),
            (Token::Break, [.., (Token::Break, _)]) => continue,
            (Token::Break, [.., (Token::Sign(sign), _)])
                if JOINING_SIGNS.contains(sign) || ["=", "=>"].contains(sign) =>
            {
                continue;
            }
            (Token::Sign(sign), [.., (Token::Break, _)]) if JOINING_SIGNS.contains(&sign) || sign == "}" => {
                tokens.pop();
            }
            (Token::Sign(":"), [.., (Token::Break, _), (Token::Word(key), _)]) if TRAILING_KEYS.contains(key) => {
                tokens.remove(tokens.len() - 2);
            }
            _ => {}
        }
        tokens.push((token, span));
    }
    let end = text.trim_end().len() as u32;
    tokens.push((Token::End, Span { start: end, end }));
    Ok(tokens)
}

/// Outside the start of an argument, `10:30` may be the two results of `?:`.
fn read(text: &str, first: char, is_argument: bool) -> (usize, Result<Token<'_>, Refusal>) {
    if is_argument && ["99:99", "9:99"].iter().any(|shape| literal::starts_like(text, shape)) {
        let length = text.find(|c: char| !c.is_ascii_digit() && c != ':').unwrap_or(text.len());
        return (length, Err(("a time of day needs a `T`".into(), "write it as T09:00")));
    }
    if first.is_ascii_digit() || literal::starts_like(text, "T99:") || literal::starts_like(text, "T9:99") {
        return literal::read(text);
    }
    if first.is_alphabetic() || first == '_' {
        const HYPHENATED: &str = "calendar-system";
        let is_accent = |c: char| ('\u{300}'..='\u{36f}').contains(&c);
        let length = text.find(|c: char| !c.is_alphanumeric() && c != '_' && !is_accent(c)).unwrap_or(text.len());
        let length = if text.starts_with(HYPHENATED) { HYPHENATED.len() } else { length };
        return (length, Ok(Token::Word(&text[..length])));
    }
    match first {
        '\n' | '\r' | ';' => (1, Ok(Token::Break)),
        '"' => match text[1..].find(['"', '\n']).filter(|&at| text[1 + at..].starts_with('"')) {
            Some(length) => (length + 2, Ok(Token::Text(&text[1..=length]))),
            None => (1, Err(("this text has no closing quote".into(), "end it with `\"` on the same line"))),
        },
        _ => match SIGNS.iter().find(|sign| text.starts_with(**sign)) {
            Some(sign) => (sign.len(), Ok(Token::Sign(sign))),
            None => (first.len_utf8(), Err((format!("unexpected character {first:?}"), stray_help(first)))),
        },
    }
}

fn stray_help(stray: char) -> &'static str {
    match stray {
        '\'' | '“' | '”' | '‘' | '’' => "write text in plain double quotes",
        '!' => "write `not`, or `!=` to compare",
        '%' => "write `mod`",
        '¥' | '￥' => "the difference of two streams is a backslash",
        '–' | '—' | '−' => "write a plain hyphen",
        _ => "remove it, or start a comment with `#`",
    }
}
