//! Text as it must stand in a unit file to stay text, and the way back.

use std::ffi::OsStr;
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::log;

/// For `Description=`.
pub fn description(text: &str) -> String {
    let shown = log::printable(&text[..text.floor_char_boundary(150)]);
    // A backslash at the end would join the next line to this one.
    shown.trim_end_matches(|c: char| c == '\\' || c.is_whitespace()).replace('%', "%%")
}

/// For a setting that takes one path and knows no quoting. `None` if this one cannot be written so.
pub fn path(path: &Path) -> Option<String> {
    let text = path.to_str().filter(|text| !text.contains(char::is_control) && !text.ends_with([' ', '\\']))?;
    Some(text.replace('%', "%%"))
}

/// One word of a list, as in `Environment=`.
pub fn word(text: &OsStr) -> String {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"/-_.:=+,@".contains(byte);
    if !text.is_empty() && text.as_bytes().iter().all(is_plain) {
        return text.to_string_lossy().into_owned();
    }
    let mut quoted = String::from('"');
    for chunk in text.as_bytes().utf8_chunks() {
        for c in chunk.valid().chars() {
            let _ = match c {
                '"' | '\\' => write!(quoted, "\\{c}"),
                '%' => write!(quoted, "%%"),
                _ if c.is_control() => c.to_string().bytes().try_for_each(|byte| write!(quoted, "\\x{byte:02x}")),
                _ => write!(quoted, "{c}"),
            };
        }
        let _ = chunk.invalid().iter().try_for_each(|byte| write!(quoted, "\\x{byte:02x}"));
    }
    quoted + "\""
}

/// One argument in `ExecStart=`.
pub fn argument(text: impl AsRef<OsStr>) -> String {
    word(text.as_ref()).replace('$', "$$")
}

/// The start of `ExecStart=`.
pub fn program(path: &Path) -> String {
    let is_accepted =
        path.to_str().is_some_and(|text| !text.contains(|c: char| c.is_control() || "\"'\\$*?[".contains(c)));
    if is_accepted {
        return argument(path);
    }
    // systemd refuses these characters in a program's path, but not in its arguments.
    format!("/bin/sh -c {} {}", argument(r#"exec "$0" "$@""#), argument(path))
}

/// A setting's value with `%%` undone. Other specifiers mean something only in a file.
pub fn without_specifiers(value: &str) -> Result<String> {
    let parts: Vec<&str> = value.split("%%").collect();
    let is_specifier =
        |part: &&str| part.split('%').skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_alphabetic()));
    if parts.iter().any(is_specifier) {
        bail!("specifiers such as %h work only in unit files; write the value out");
    }
    Ok(parts.join("%"))
}

/// The words of a list, as systemd splits it.
pub fn split_words(value: &str) -> Result<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    let mut bytes = value.bytes();
    while let Some(byte) = bytes.next() {
        let literal = match (byte, quote) {
            (b' ' | b'\t', None) => {
                words.extend(word.take());
                continue;
            }
            (b'"' | b'\'', _) if quote.is_none_or(|open| open == byte) => {
                quote = quote.xor(Some(byte));
                None
            }
            (b'\\', _) => Some(unescape(&mut bytes).context("it has an unknown escape sequence")?),
            _ => Some(byte),
        };
        word.get_or_insert_default().extend(literal);
    }
    if quote.is_some() {
        bail!("a quote is not closed");
    }
    words.into_iter().chain(word).map(|word| String::from_utf8(word).context("D-Bus carries only UTF-8 text")).collect()
}

fn unescape(bytes: &mut impl Iterator<Item = u8>) -> Option<u8> {
    Some(match bytes.next()? {
        b'x' => u8::from_str_radix(str::from_utf8(&[bytes.next()?, bytes.next()?]).ok()?, 16).ok()?,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b's' => b' ',
        other => Some(other).filter(u8::is_ascii_punctuation)?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_word_comes_back_whole() {
        let texts = ["plain", "", "a b", ";", "100%h", "it's \"so\"\\", "line\nbreak\u{85}", "ünï", "$HOME"];
        let line = texts.map(|text| word(text.as_ref())).join(" ");
        assert!(!line.contains(char::is_control));
        assert_eq!(split_words(&without_specifiers(&line).unwrap()).unwrap(), texts);
    }

    #[test]
    fn a_path_that_would_change_its_meaning_is_left_out() {
        assert_eq!(path(Path::new("/srv/my jobs/100%/$a.yaml")).unwrap(), "/srv/my jobs/100%%/$a.yaml");
        for text in ["/a\nb", "/a\\", "/a "] {
            assert_eq!(path(Path::new(text)), None);
        }
    }
}
