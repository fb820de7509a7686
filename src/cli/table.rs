//! Columns of text that fit the screen. Names and reasons are never cut: they get lines of their own.

use std::io;

use super::screen::{STRONG, Screen, Span};

const GAP: usize = 2;
const NOTE_INDENT: usize = 4;
const LEAST_NAME_WIDTH: usize = 8;
const LEAST_CUT_WIDTH: usize = 12;

pub struct Table<const COLUMNS: usize> {
    /// The first column is a name.
    pub heading: [&'static str; COLUMNS],
    /// The column that may be cut short to make room.
    pub expendable: Option<usize>,
    /// Heads the rows' remarks, if these are to stand beside the cells where they fit.
    pub remark_heading: Option<&'static str>,
}

pub struct Row<const COLUMNS: usize> {
    pub cells: [Vec<Span>; COLUMNS],
    pub remarks: Vec<Span>,
}

impl<const COLUMNS: usize> Table<COLUMNS> {
    /// Goes through `rows` twice, to measure and to write, so that it need not keep them.
    pub fn write(&self, screen: &mut Screen, rows: impl Iterator<Item = Row<COLUMNS>> + Clone) -> io::Result<()> {
        let widths = self.widths(rows.clone(), screen.width);
        let room = screen.width.saturating_sub(widths.iter().sum::<usize>() + GAP * COLUMNS);
        let strong = |text: &str| Span::new(text, STRONG);
        let heading = Row {
            cells: self.heading.map(|text| vec![strong(text)]),
            remarks: self.remark_heading.filter(|text| text.len() <= room).map(strong).into_iter().collect(),
        };
        for Row { mut cells, remarks } in [heading].into_iter().chain(rows) {
            if width(&cells[0]) > widths[0] {
                cells[0].drain(..).try_for_each(|name| screen.wrapped(Span::default(), &name))?;
            }
            let mut line = Vec::new();
            for (cell, column_width) in cells.into_iter().zip(widths) {
                let cell: Vec<Span> = cell.into_iter().map(|span| span.cut_to(column_width)).collect();
                let padding = Span::blank(column_width.saturating_sub(width(&cell)) + GAP);
                line.extend(cell.into_iter().chain([padding]));
            }
            let mut remarks = remarks.into_iter().peekable();
            line.extend(remarks.next_if(|remark| self.remark_heading.is_some() && remark.width() <= room));
            screen.line(&line)?;
            remarks.try_for_each(|remark| screen.wrapped(Span::blank(NOTE_INDENT), &remark))?;
        }
        Ok(())
    }

    fn widths(&self, rows: impl Iterator<Item = Row<COLUMNS>>, screen_width: usize) -> [usize; COLUMNS] {
        let mut widths = self.heading.map(str::len);
        for row in rows {
            widths.iter_mut().zip(&row.cells).for_each(|(widest, cell)| *widest = width(cell).max(*widest));
        }
        let cuts = self.expendable.map(|column| (column, LEAST_CUT_WIDTH));
        for (column, least) in cuts.into_iter().chain([(0, LEAST_NAME_WIDTH)]) {
            let excess = (widths.iter().sum::<usize>() + GAP * (COLUMNS - 1)).saturating_sub(screen_width);
            widths[column] = widths[column].saturating_sub(excess).max(least.min(widths[column]));
        }
        widths
    }
}

fn width(cell: &[Span]) -> usize {
    cell.iter().map(Span::width).sum()
}
