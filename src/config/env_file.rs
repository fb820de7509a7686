//! Files of `KEY=value` lines. Nothing in a value is expanded, so a password may hold `$`.

use std::path::Path;

use anyhow::{Result, anyhow};

use crate::files;

pub fn read(path: &Path) -> Result<Vec<(String, String)>> {
    // The message never quotes the line, which may be a secret.
    parse(&files::read_text(path)?).map_err(|(line, cause)| anyhow!("{}:{line}: {cause}", path.display()))
}

fn parse(text: &str) -> Result<Vec<(String, String)>, (usize, &'static str)> {
    let text = text.replace("\r\n", "\n");
    let mut variables = Vec::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        if rest.starts_with(['#', ';']) {
            rest = split_line(rest).1;
        } else {
            let line = || text[..text.len() - rest.len()].matches('\n').count() + 1;
            let (name, value, after) = assignment(rest).map_err(|cause| (line(), cause))?;
            variables.push((name.to_owned(), value));
            rest = after;
        }
        rest = rest.trim_start();
    }
    Ok(variables)
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

/// The name and value that `text` starts with, and what follows them.
fn assignment(text: &str) -> Result<(&str, String, &str), &'static str> {
    let (name, rest) = text.split_once('=').ok_or("expected KEY=value")?;
    let name = name.strip_prefix("export ").unwrap_or(name).trim_matches([' ', '\t']);
    if name.is_empty() || name.contains(char::is_whitespace) {
        return Err("expected KEY=value");
    }
    let quoted = rest.trim_start_matches([' ', '\t']);
    let Some(quote) = quoted.chars().next().filter(|first| matches!(first, '"' | '\'')) else {
        let (line, after) = split_line(rest);
        let comment = [" #", "\t#"].iter().filter_map(|start| line.find(start)).min();
        return Ok((name, line[..comment.unwrap_or(line.len())].trim().to_owned(), after));
    };
    let (value, after_quote) = unquote(&quoted[1..], quote).ok_or("a quote is never closed")?;
    let (trailing, after) = split_line(after_quote);
    if trailing.trim().is_empty() || trailing.trim().starts_with('#') {
        Ok((name, value, after))
    } else {
        Err("there is text after the closing quote")
    }
}

/// Within double quotes a backslash protects what it would protect in a shell.
fn unquote(text: &str, quote: char) -> Option<(String, &str)> {
    let mut value = String::new();
    let mut characters = text.chars();
    loop {
        match characters.next()? {
            c if c == quote => return Some((value, characters.as_str())),
            '\\' if quote == '"' && characters.as_str().starts_with(['"', '\\', '$', '`']) => {
                value.push(characters.next()?)
            }
            c => value.push(c),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_usual_spellings() {
        let text =
            "# note\r\nexport A=1\r\n\r\nB = two words # why\nC='p$ss # x'\nD=\"a\\\"b\\n\nc\" # why\nE=\nF=a#b=c";
        let expected =
            [("A", "1"), ("B", "two words"), ("C", "p$ss # x"), ("D", "a\"b\\n\nc"), ("E", ""), ("F", "a#b=c")];
        assert_eq!(parse(text).unwrap(), expected.map(|(name, value)| (name.to_owned(), value.to_owned())));
    }

    #[test]
    fn a_fault_names_its_line() {
        assert_eq!(parse("A=1\nhunter2\nB=2\n"), Err((2, "expected KEY=value")));
        assert_eq!(parse("\n\nA='open\n"), Err((3, "a quote is never closed")));
    }
}
