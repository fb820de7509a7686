//! The stages that move points.

use super::arguments::Arguments;
use super::term::{Alignment, Env, Flow};
use super::{Checker, words};
use crate::kairos::clock::{DAY, Ms};
use crate::kairos::error::Result;
use crate::kairos::graph::Direction::{self, Backward, Forward};
use crate::kairos::graph::{Op, Shape, WindowId};
use crate::kairos::lattice::Lattice;
use crate::kairos::syntax::ast::{Expr, Member};
use crate::kairos::value::Value;

/// The direction, and whether it is modified to stay inside a window.
const CONVENTIONS: [(&str, (Direction, bool)); 5] = [
    ("Following", (Forward, false)),
    ("Preceding", (Backward, false)),
    ("Modified", (Forward, true)),
    ("ModifiedFollowing", (Forward, true)),
    ("ModifiedPreceding", (Backward, true)),
];

struct Convention {
    direction: Direction,
    modified: bool,
    window: Option<WindowId>,
}

impl<'a> Checker<'a> {
    pub(super) fn window_pace(&self, window: WindowId) -> Ms {
        self.graph.windows[window].longest.unwrap_or_else(|| self.pace(self.window_facts[window].elements)).min(DAY)
    }

    fn convention(&mut self, expr: &'a Expr<'a>, env: &Env<'a>) -> Result<Convention> {
        let call =
            CONVENTIONS[2..].iter().find_map(|(word, (direction, _))| Some((*direction, expr.as_call_of(word)?)));
        let Some((mut direction, arguments)) = call else {
            let (direction, modified) = self.setting(expr, env, &CONVENTIONS)?;
            return Ok(Convention { direction, modified, window: None });
        };
        let arguments = self.arguments(&words::MODIFIED, arguments)?;
        let mut window = None;
        for argument in (0..2).filter_map(|index| arguments.unnamed(index)) {
            match CONVENTIONS[..2].iter().find(|(word, _)| argument.as_name() == Some(word)) {
                Some((_, (named, _))) => direction = *named,
                None if window.is_none() => window = Some(self.window(argument, env)?),
                None => return Err(arguments.misused("takes one window")),
            }
        }
        Ok(Convention { direction, modified: true, window })
    }

    pub(super) fn roll(&mut self, input: &Flow<'a>, arguments: Arguments<'a>, env: &Env<'a>) -> Result<Flow<'a>> {
        let Convention { direction, modified, window } = match arguments.unnamed(0) {
            Some(convention) => self.convention(convention, env)?,
            None => self
                .read_member(env, Member::Roll, Self::convention)?
                .ok_or_else(|| arguments.misused("needs a convention"))?,
        };
        let inside = match (arguments.get("of"), window) {
            (Some(of), None) if modified => Some(self.window(of, env)?),
            (Some(_), _) => return Err(arguments.misused("takes `of:` only as the window of a plain `Modified`")),
            (None, None) if modified => {
                let month = self.required_word("month", env.scope)?;
                Some(self.window_of(&month, self.site)?)
            }
            (None, window) => window,
        };
        if let Some(window) = inside {
            self.require_same_zone(input.alignment.clock(), window)?;
        }
        let axis = self.axis(arguments, "on", env)?;
        self.along_axis(input, &axis, Op::Roll { input: input.id, axis: axis.id, direction, inside })
    }

    fn along_axis(&mut self, input: &Flow<'a>, axis: &Flow<'a>, op: Op) -> Result<Flow<'a>> {
        let alignment = self.require_aligned(&input.alignment, &axis.alignment)?;
        Ok(input.then(self.add_stream(op, self.pace(input.id).min(self.pace(axis.id))), alignment))
    }

    pub(super) fn shift(&mut self, input: &Flow<'a>, arguments: Arguments<'a>, env: &Env<'a>) -> Result<Flow<'a>> {
        let by = self.fixed(arguments.nth(0)?, env, Value::whole)?;
        let unit = self.axis(arguments, "unit", env)?;
        let Some(window) =
            unit.window.filter(|&window| !matches!(self.graph.windows[window].shape, Shape::Segments(_)))
        else {
            if unit.window.is_some() {
                self.warn(
                    "this unit is made by `segmentBy`, so each step is one of its points and not one window",
                    "to move a week, write `shift(7, unit: day)`",
                );
            }
            return self.along_axis(input, &unit, Op::ShiftOnAxis { input: input.id, axis: unit.id, by });
        };
        let alignment =
            input.alignment.shared_with(&unit.alignment).map_or(Alignment::None, |_| input.alignment.clone());
        let uniform = matches!(self.graph.windows[window].shape, Shape::Grid { lattice: Lattice::Elapsed { .. }, .. });
        let pace = self.pace(input.id).min(if uniform { DAY } else { self.window_pace(window) });
        Ok(input.then(self.add_stream(Op::ShiftByWindows { input: input.id, window, by }, pace), alignment))
    }

    pub(super) fn snap(&mut self, input: &Flow<'a>, arguments: Arguments<'a>, env: &Env<'a>) -> Result<Flow<'a>> {
        let window = self.window(arguments.nth(0)?, env)?;
        let id =
            self.add_stream(Op::Snap { input: input.id, window }, self.pace(input.id).max(self.window_pace(window)));
        Ok(input.then(id, self.window_facts[window].starts.clone()))
    }

    pub(super) fn rebase(&mut self, input: &Flow<'a>, arguments: Arguments<'a>, env: &Env<'a>) -> Result<Flow<'a>> {
        let to = self.clock_in(arguments.required("to")?, env)?;
        let from = match (&input.alignment, input.alignment.day_clock()) {
            (_, Some(from)) => from.clone(),
            (Alignment::Any, _) => self.clock(env)?,
            _ => {
                return Err(self.fail(
                    "`rebase` moves dates, and these points are not whole days",
                    "put it before `at`, or after `snapTo(day)`",
                ));
            }
        };
        let alignment = Alignment::On(Lattice::days(to.clone()));
        Ok(input.then(self.add_stream(Op::Rebase { input: input.id, from, to }, DAY), alignment))
    }
}
