//! Finding the window that an instant lies in.

use super::{Evaluator, Mode, OVERHEAD, Stop};
use crate::kairos::clock::{BEGINNING, END, Ms};
use crate::kairos::error::{Error, Result, Span};
use crate::kairos::gaps::{Gaps, Interval};
use crate::kairos::graph::{Cut, Function, Shape, Treatment, WindowId};
use crate::kairos::value::Value;

/// One window of a sequence of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tile {
    pub start: Ms,
    pub end: Ms,
    /// Its ordinal, where that is arithmetic and needs no counting.
    pub ordinal: Option<i64>,
    /// It ends only because the markers' coverage does.
    pub cut_short: bool,
}

impl Tile {
    fn plain(start: Ms, end: Ms) -> Self {
        Self { start, end, ordinal: None, cut_short: false }
    }

    pub fn interval(self) -> Interval {
        (self.start, self.end)
    }
}

#[derive(Debug, Default)]
pub struct WindowMemo {
    /// The two latest tiles, since `ordinalIn` goes back and forth between two.
    recent: [Option<Tile>; 2],
    /// The latest parent of a `split`: its start, and then the end of each part.
    parts: Vec<Ms>,
    /// A tile whose ordinal was counted out.
    pub counted: Option<(Tile, i64)>,
    /// For a `span` of computed sizes, the units in the first windows from 0 on, and from -1 back.
    pub totals: [Vec<i64>; 2],
    pub gaps: Option<Gaps>,
}

impl Evaluator<'_> {
    #[inline]
    pub fn locate(&mut self, window: WindowId, at: Ms) -> Result<Option<Tile>> {
        self.memory.steps_left -= 1;
        let recent = &self.memory.windows[window].recent;
        match recent.iter().flatten().find(|tile| tile.start <= at && at < tile.end) {
            Some(tile) => Ok(Some(*tile)),
            None => self.locate_anew(window, at),
        }
    }

    fn locate_anew(&mut self, window: WindowId, at: Ms) -> Result<Option<Tile>> {
        if !(BEGINNING..END).contains(&at) {
            return Ok(None);
        }
        let found = &self.graph.windows[window];
        let tile = self.nested(OVERHEAD, found.span, |this| match found.shape {
            Shape::Segments(cut) => this.segment_at(window, cut, at),
            Shape::Split { parent, unit, ref sizes, uses_ordinal } => {
                this.part_at(window, (parent, unit), (sizes, uses_ordinal), at)
            }
            _ => this.numbered_tile_at(window, at),
        })?;
        let tile = tile.filter(|tile| tile.start <= at && at < tile.end);
        if tile.is_some() {
            let recent = &mut self.memory.windows[window].recent;
            *recent = [tile, recent[0]];
        }
        Ok(tile)
    }

    /// None where data for the windows is missing. Anywhere else, a point outside them is a mistake.
    pub(super) fn locate_or_excuse(&mut self, window: WindowId, at: Ms, span: Span) -> Result<Option<Tile>> {
        let tile = self.locate(window, at)?;
        if tile.is_none() && !self.excused((at, at + 1), |this| this.window_gaps(window))? {
            let help = "keep only points inside the markers, as with `since`, or give `segmentBy` `edges: clip`";
            return Err(span.error(format!("{} lies in none of these windows", self.text(at)), help));
        }
        Ok(tile)
    }

    /// The start of the window around `at`, or `at` if there is none.
    pub(super) fn floor(&mut self, window: WindowId, at: Ms) -> Result<Ms> {
        Ok(if at <= BEGINNING { at } else { self.locate(window, at)?.map_or(at, |tile| tile.start) })
    }

    /// The end of the window around the instant before `at`, or `at` if there is none.
    pub(super) fn ceiling(&mut self, window: WindowId, at: Ms) -> Result<Ms> {
        Ok(if at >= END { at } else { self.locate(window, at - 1)?.map_or(at, |tile| tile.end) })
    }

    /// The first window that ends after `at`.
    pub fn tile_from(&mut self, window: WindowId, mut at: Ms) -> Result<Option<Tile>> {
        loop {
            let tile = self.locate(window, at)?;
            let (None, Some(markers)) = (tile, self.markers_of(window)) else { return Ok(tile) };
            let Some(marker) = self.next(markers, at + 1)? else { return Ok(None) };
            at = marker;
        }
    }

    /// The last window that starts before `at`.
    pub(super) fn tile_before(&mut self, window: WindowId, at: Ms) -> Result<Option<Tile>> {
        let mut at = at - 1;
        loop {
            let tile = self.locate(window, at)?;
            let (None, Some(markers)) = (tile, self.markers_of(window)) else { return Ok(tile) };
            let Some(marker) = self.previous(markers, at)? else { return Ok(None) };
            at = marker;
        }
    }

    /// The markers on which these windows are built in the end, if any.
    fn markers_of(&self, mut window: WindowId) -> Option<crate::kairos::graph::StreamId> {
        loop {
            window = match self.graph.windows[window].shape {
                Shape::Segments(cut) => return Some(cut.markers),
                Shape::Span { unit: inner, .. } | Shape::Split { parent: inner, .. } => inner,
                Shape::Grid { .. } | Shape::Months(_) => return None,
            };
        }
    }

    fn segment_at(&mut self, window: WindowId, cut: Cut, at: Ms) -> Result<Option<Tile>> {
        let clips = cut.edges == Treatment::Keep;
        let (epoch, span) = (self.graph.windows[window].epoch, self.graph.windows[window].span);
        let (start, end) = match (self.previous(cut.markers, at + 1)?, self.next(cut.markers, at + 1)?) {
            (Some(start), Some(end)) => (start, end),
            (None, Some(end)) => return Ok(clips.then_some(Tile::plain(epoch, end))),
            (Some(start), None) => {
                let gaps = self.gaps(cut.markers)?;
                let end = gaps.iter().filter(|gap| gap.to > start).map(|gap| gap.from.max(start)).min().unwrap_or(END);
                let last = Tile { cut_short: end < END, ..Tile::plain(start, end) };
                return Ok(if at < end { Some(last) } else { clips.then_some(Tile::plain(end, END)) });
            }
            (None, None)
                if self.memory.mode == Mode::Provisional
                    && self.excused((at, at + 1), |this| this.gaps(cut.markers))? =>
            {
                return Ok(None);
            }
            (None, None) => {
                return Err(
                    span.error("`segmentBy` has no markers to cut at", "give it a stream with at least one point")
                );
            }
        };
        if cut.empties == Treatment::Keep || self.first_in(cut.input, (start, end))?.is_some() {
            return Ok(Some(Tile::plain(start, end)));
        }
        if cut.empties == Treatment::Error && !self.excused((start, end), |this| this.gaps(cut.input))? {
            let message = format!("the window from {} is empty, and `empties: error` forbids that", self.text(start));
            return Err(span.error(message, "check the markers, or write `empties: keep` or `empties: drop`"));
        }
        Ok((cut.empties == Treatment::Error).then_some(Tile::plain(start, end)))
    }

    fn part_at(
        &mut self,
        window: WindowId,
        (parent, unit): (WindowId, WindowId),
        (sizes, uses_ordinal): (&Function, bool),
        at: Ms,
    ) -> Result<Option<Tile>> {
        let Some(whole) = self.locate(parent, at)?.filter(|whole| BEGINNING < whole.start && whole.end < END) else {
            return Ok(None);
        };
        if self.memory.windows[window].parts.first() != Some(&whole.start) {
            let ordinal = if uses_ordinal { self.ordinal(parent, whole)? } else { 0 };
            let sizes = self.size_of(window, sizes, ordinal)?;
            self.memory.windows[window].parts = self.divide(whole, unit, &sizes, self.graph.windows[window].span)?;
        }
        let parts = &self.memory.windows[window].parts;
        let after = parts.partition_point(|&boundary| boundary <= at);
        Ok(Some(Tile::plain(parts[after - 1], parts[after])))
    }

    /// The result of the function given to `span` or `split`.
    pub(super) fn size_of(&mut self, window: WindowId, size: &Function, ordinal: i64) -> Result<Value> {
        self.call(size, Value::Number(ordinal as f64))
            .map_err(|stop: Stop| stop.into_error(self.graph.windows[window].span))
    }

    fn divide(&mut self, whole: Tile, unit: WindowId, sizes: &Value, span: Span) -> Result<Vec<Ms>> {
        let refused = |(message, help)| span.error(message, help);
        let mut boundaries = vec![whole.start];
        if self.floor(unit, whole.start)? != whole.start || self.ceiling(unit, whole.end)? != whole.end {
            return Err(self.misfit(
                whole,
                span,
                "does not start and end where `by:` units do",
                "split a window made of those units, such as `isoYear` by `isoWeek`",
            ));
        }
        let mut reached = whole.start;
        for size in sizes.items().map_err(refused)?.iter() {
            reached = self.shifted(unit, reached, size.count().map_err(refused)?)?;
            boundaries.push(reached);
        }
        if reached != whole.end {
            return Err(self.misfit(
                whole,
                span,
                "is not as long as the sizes add up to",
                "make the sizes add up to the number of units in each window",
            ));
        }
        Ok(boundaries)
    }

    fn misfit(&self, whole: Tile, span: Span, problem: &str, help: &str) -> Error {
        span.error(format!("`split`: the window from {} {problem}", self.text(whole.start)), help)
    }
}
