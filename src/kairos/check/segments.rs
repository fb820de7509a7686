//! `segmentBy`, and lists of labels for windows.

use std::rc::Rc;
use std::sync::Arc;

use super::Checker;
use super::arguments::Arguments;
use super::term::{Env, Flow, Labels, WindowFacts};
use crate::kairos::clock::{BEGINNING, END, Ms};
use crate::kairos::error::Result;
use crate::kairos::graph::{Cut, Op, Shape, Treatment, WindowId};
use crate::kairos::syntax::ast::{Expr, Form};
use crate::kairos::value::Value;

const EDGES: [(&str, Treatment); 3] =
    [("drop", Treatment::Drop), ("clip", Treatment::Keep), ("error", Treatment::Error)];
const EMPTIES: [(&str, Treatment); 3] =
    [("keep", Treatment::Keep), ("drop", Treatment::Drop), ("error", Treatment::Error)];

impl<'a> Checker<'a> {
    pub(super) fn segment_by(&mut self, input: &Flow<'a>, arguments: Arguments<'a>, env: &Env<'a>) -> Result<Flow<'a>> {
        let markers = self.stream(arguments.nth(0)?, env)?;
        let edges = self.setting(arguments.required("edges")?, env, &EDGES)?;
        let empties = self.setting(arguments.required("empties")?, env, &EMPTIES)?;
        let cut = Cut { input: input.id, markers: markers.id, edges, empties };
        let facts = WindowFacts {
            elements: self.graph.streams.len(),
            alignment: markers.alignment.clone(),
            starts: markers.alignment.clone(),
        };
        let epoch = self.epoch(env)?;
        let window = self.add_window(Shape::Segments(cut), epoch, None, facts);
        self.require_same_zone(input.alignment.clock(), window)?;
        let id = self.add_stream(Op::Segmented { window, cut }, self.pace(input.id).min(self.pace(markers.id)));
        self.window_facts[window] =
            WindowFacts { elements: id, alignment: input.alignment.clone(), starts: markers.alignment.clone() };
        let labels = match (arguments.get("label"), arguments.get("labels")) {
            (Some(_), Some(_)) => return Err(arguments.misused("takes `label:` or `labels:`, not both")),
            (Some(label), None) => Some(Labels::Computed { window, function: self.closure(label, env)? }),
            (None, Some(list)) => Some(self.at(list.span, |this| this.marker_labels(window, cut, list, env))?),
            (None, None) => None,
        };
        let mut flow =
            Flow { window: Some(window), labels: labels.map(Rc::new), ..input.then(id, input.alignment.clone()) };
        flow.open_windows.push(window);
        Ok(flow)
    }

    fn marker_labels(&mut self, window: WindowId, cut: Cut, list: &'a Expr<'a>, env: &Env<'a>) -> Result<Labels<'a>> {
        if cut.edges == Treatment::Keep || cut.empties == Treatment::Drop {
            return Err(self.fail(
                "`labels:` needs one window for each marker",
                "write `edges: drop` and `empties: keep`, or compute labels with `label:`",
            ));
        }
        let extent = self.evaluator().extent(cut.markers)?;
        let first = if extent.0 > BEGINNING && extent.1 < END {
            self.evaluator().first_in(cut.markers, extent)?
        } else {
            let help =
                "for repeating labels write `name = windows cycle [A, B] anchor: DATE`, or compute them with `label:`";
            return Err(self.fail("`labels:` needs markers from a table, and these never end", help));
        };
        let gaps = self.evaluator().gaps(cut.markers)?;
        let mut splits_markers =
            gaps.len() > 2 && crate::kairos::gaps::complement(gaps.iter().map(|gap| (gap.from, gap.to))).len() != 1;
        for gap in gaps.iter() {
            splits_markers |= self.evaluator().first_in(cut.markers, (gap.from, gap.to))?.is_some();
        }
        if splits_markers {
            let help = "give the markers one unbroken coverage that holds them all, as in `markers = (a | b) covering: 2027..2028`";
            return Err(self.fail("`labels:` cannot be matched to markers whose coverage is broken", help));
        }
        if let Form::CycleLabels(parts) = &list.form {
            return self.cycle(window, &parts[0], &parts[1], env);
        }
        let (labels, markers) = (self.label_list(list, env)?, self.evaluator().count(cut.markers, extent)?);
        if labels.len() as i64 != markers {
            return Err(self.fail(
                format!("there are {} labels for {markers} markers", labels.len()),
                "give one label for each marker",
            ));
        }
        let first = first.map_or(Ok(0), |first| self.ordinal_at(window, first))?;
        Ok(Labels::Listed { window, labels, first, cyclic: false })
    }

    fn ordinal_at(&mut self, window: WindowId, at: Ms) -> Result<i64> {
        match self.evaluator().locate(window, at)? {
            Some(tile) => self.evaluator().ordinal(window, tile),
            None => Err(self
                .fail("this anchor lies in none of the windows", "choose a covered date on or after the first marker")),
        }
    }

    pub(super) fn cycle(
        &mut self,
        window: WindowId,
        list: &'a Expr<'a>,
        anchor: &'a Expr<'a>,
        env: &Env<'a>,
    ) -> Result<Labels<'a>> {
        let labels = self.label_list(list, env)?;
        if labels.is_empty() {
            return Err(self.fail_at(list.span, "a cycle needs at least one label", "write labels such as `[A, B]`"));
        }
        let at = self.instant(anchor, env)?;
        let first = self.at(anchor.span, |this| this.ordinal_at(window, at))?;
        Ok(Labels::Listed { window, labels, first, cyclic: true })
    }

    /// In a list of labels, a bare name is a label even if a binding has that name.
    pub(super) fn label_list(&mut self, expr: &'a Expr<'a>, env: &Env<'a>) -> Result<Arc<[Value]>> {
        let Form::List(list) = &expr.form else {
            return self.fixed(expr, env, |list| list.items().cloned());
        };
        self.expansions += list.items.len() / 8;
        let label = |item: &'a Expr<'a>| match item.as_name().filter(|name| env.local(name).is_none()) {
            Some(name) => Ok(self.text_value(name)),
            None => self.fixed(item, env, |label| Ok(label.clone())),
        };
        list.items.iter().map(label).collect()
    }
}
