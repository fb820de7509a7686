//! A man page from a page of the manual.

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};

const PAGES: [(&str, u8); 4] = [("crestic", 1), ("crestic.yaml", 5), ("crestic-kairos", 7), ("crestic-generator", 8)];

pub fn page(name: &str, section: u8, purpose: &str, markdown: &str) -> String {
    let mut roff = Roff::default();
    roff.request(&format!(
        ".TH {} {section} 2027-01-02 \"crestic {}\"",
        name.to_uppercase(),
        env!("CARGO_PKG_VERSION")
    ));
    [".nh", ".ad l", ".SH NAME", &format!("{name} \\- {purpose}")].into_iter().for_each(|line| roff.request(line));
    if section == 1 {
        [".SH SYNOPSIS", "\\fBcrestic\\fR [\\fIOPTIONS\\fR] \\fICOMMAND\\fR [\\fIARGUMENTS\\fR]"]
            .into_iter()
            .for_each(|line| roff.request(line));
    }
    roff.request(".SH DESCRIPTION");
    let (_title, body) = markdown.split_once('\n').unwrap();
    Parser::new_ext(body, Options::ENABLE_TABLES).for_each(|event| roff.add(event));
    roff.request(".SH SEE ALSO");
    let others =
        PAGES.iter().filter(|(other, _)| *other != name).map(|(other, section)| format!("\\fB{other}\\fR({section})"));
    roff.request(&others.collect::<Vec<_>>().join(", "));
    roff.text
}

/// A table becomes a list of its first column, which reads better at any width.
#[derive(Default)]
struct Roff {
    text: String,
    headings: Vec<String>,
    is_in_table_head: bool,
    column: usize,
    /// The next number of each open list that is numbered.
    lists: Vec<Option<u64>>,
}

impl Roff {
    fn add(&mut self, event: Event<'_>) {
        match event {
            Event::Start(Tag::TableHead) => (self.is_in_table_head, self.headings) = (true, Vec::new()),
            Event::End(TagEnd::TableHead) => self.is_in_table_head = false,
            Event::Start(Tag::TableCell) if self.is_in_table_head => self.headings.push(String::new()),
            Event::Text(text) | Event::Code(text) if self.is_in_table_head => {
                *self.headings.last_mut().unwrap() += &text
            }
            Event::Start(Tag::TableRow) => {
                self.request(".TP");
                self.column = 0;
            }
            Event::Start(Tag::TableCell) => {
                self.column += 1;
                self.request(if self.column > 2 { ".br" } else { "" });
                if self.column > 1 && self.headings.len() > 2 {
                    self.write(&format!("{}: ", self.headings[self.column - 1]));
                }
            }
            Event::Start(Tag::Heading { level, .. }) => {
                self.request("");
                self.text += if level == HeadingLevel::H2 { ".SH " } else { ".SS " };
            }
            Event::Start(Tag::Paragraph) if self.lists.is_empty() => self.request(".PP"),
            Event::Start(Tag::List(first)) => self.lists.push(first),
            Event::End(TagEnd::List(_)) => drop(self.lists.pop()),
            Event::Start(Tag::Item) => {
                let number = self.lists.last_mut().unwrap().as_mut().map(|next| std::mem::replace(next, *next + 1));
                self.request(&number.map_or(".IP \\(bu 2".to_owned(), |number| format!(".IP {number}. 4")));
            }
            Event::Start(Tag::CodeBlock(_)) => self.request(".PP\n.RS 4\n.nf"),
            Event::End(TagEnd::CodeBlock) => self.request(".fi\n.RE"),
            Event::Start(Tag::Strong | Tag::Emphasis) => self.text += "\\fI",
            Event::End(TagEnd::Strong | TagEnd::Emphasis) => self.text += "\\fR",
            Event::Code(code) => {
                self.text += "\\fB";
                self.write(&code);
                self.text += "\\fR";
            }
            Event::Text(text) | Event::InlineHtml(text) => self.write(&text),
            Event::SoftBreak => self.request(""),
            _ => {}
        }
    }

    /// Ends the open line, and adds `line` unless that is empty.
    fn request(&mut self, line: &str) {
        if !self.text.is_empty() && !self.text.ends_with('\n') {
            self.text.push('\n');
        }
        self.text.extend((!line.is_empty()).then(|| format!("{line}\n")));
    }

    fn write(&mut self, text: &str) {
        for c in text.chars() {
            match c {
                '.' if self.text.ends_with('\n') => self.text += "\\&.",
                '\\' => self.text += "\\e",
                '-' => self.text += "\\-",
                '\'' => self.text += "\\(aq",
                '"' => self.text += "\\(dq",
                '`' => self.text += "\\(ga",
                '~' => self.text += "\\(ti",
                _ if c.is_ascii() => self.text.push(c),
                _ => self.text += &format!("\\[u{:04X}]", u32::from(c)),
            }
        }
    }
}
