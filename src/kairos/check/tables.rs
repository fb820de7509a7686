//! Table literals, `external` data, and coverage claims on bindings.

use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

use super::Checker;
use super::arguments::Arguments;
use super::term::{Alignment, Env, Flow, Labels, Term};
use crate::kairos::clock::{BEGINNING, Clock, DAY, END, Ms};
use crate::kairos::error::{ErrorKind, Result};
use crate::kairos::gaps;
use crate::kairos::graph::Op;
use crate::kairos::lattice::Lattice;
use crate::kairos::limits;
use crate::kairos::supply::{External, TableData};
use crate::kairos::syntax;
use crate::kairos::syntax::ast::{Covering, Date, Expr, Form, List, Member};
use crate::kairos::table::{Coverage, Table};
use crate::kairos::value::{Kind, Value};

impl<'a> Checker<'a> {
    /// The name under which coverage is reported.
    fn source_name(&self, env: &Env<'a>) -> String {
        match env
            .binding
            .map(|(binding, owner)| (owner.map_or("", |owner| self.declared.premises[owner].name), binding.name.text))
        {
            Some(("", name)) => name.to_owned(),
            Some((premise, name)) => format!("{premise}.{name}"),
            None => "(unnamed table)".to_owned(),
        }
    }

    fn coverage(&mut self, claim: &Covering, clock: &Clock, env: &Env<'a>) -> Result<Coverage> {
        self.expansions += claim.ranges.len();
        let coverage = Coverage::claimed(self.source_name(env), claim, clock);
        coverage.map_err(|(message, help)| self.fail_at(claim.span, message, help))
    }

    fn count_points(&mut self, more: usize) -> Result<()> {
        self.table_points += more;
        if self.table_points > limits::TABLE_POINTS {
            let message = format!("the tables hold more than {} points", limits::TABLE_POINTS);
            return Err(limits::exceeded(
                self.site,
                message,
                "write a long run of days as `everyDay |> since(...) |> before(...)`",
            ));
        }
        Ok(())
    }

    fn table_term(&mut self, table: Table, alignment: Alignment, declared: Option<Arc<[Value]>>) -> Term<'a> {
        let id = self.graph.tables.len();
        let labels = table.labels.is_some().then(|| Rc::new(Labels::Table { table: id, declared }));
        self.graph.tables.push(table);
        Flow { labels, ..Flow::plain(self.add_stream(Op::Table(id), DAY), alignment) }.into()
    }

    pub(super) fn list_or_table(&mut self, list: &'a List<'a>, env: &Env<'a>) -> Result<Term<'a>> {
        let dated = |item: &Expr<'_>| matches!(item.form, Form::Date(_) | Form::Days(..));
        if list.covering.is_none() && list.labels.is_none() && !list.items.iter().any(dated) {
            let items = list.items.iter().map(|item| self.value(item, env)).collect::<Result<Vec<_>>>()?;
            if items.is_empty()
                || items.iter().any(|item| self.known(item).is_none_or(|value| value.kind() != Kind::Point))
            {
                return Ok(Term::Value(self.list(&items)));
            }
        }
        self.table(list, env)
    }

    fn table(&mut self, list: &'a List<'a>, env: &Env<'a>) -> Result<Term<'a>> {
        let clock = self.data_clock(env)?;
        let (mut points, mut places, mut whole_days) = (Vec::new(), Vec::new(), true);
        for item in &list.items {
            self.count_points(if let Form::Days(first, last) = item.form { (last - first + 1) as usize } else { 1 })?;
            match item.form {
                Form::Days(first, last) => {
                    points.extend((first..=last).filter(|&day| !clock.skips(day)).map(|day| clock.day_start(day)))
                }
                Form::Date(date) => points.push(
                    self.anchor(date, &clock)
                        .map_err(|fault| self.fail_at(item.span, fault.message(), fault.help()))?,
                ),
                _ => points.push(self.instant(item, env)?),
            }
            whole_days &= matches!(item.form, Form::Days(..) | Form::Date(Date { time: None, .. }));
            places.resize(points.len(), item.span);
        }
        let mut coverage = match (&list.covering, points.first().zip(points.last())) {
            (Some(claim), _) => self.coverage(claim, &clock, env)?,
            (None, Some((&first, &last))) => Coverage::from_first_to_last(self.source_name(env), first, last, &clock),
            (None, None) => {
                return Err(self.fail(
                    "an empty table needs `covering:`",
                    "say for what time it is empty, as in `[] covering: 2027..2027`",
                ));
            }
        };
        coverage.asof = self.note(env, Member::AsOf)?;
        let labels = list.labels.as_ref().map(|labels| self.label_list(labels, env)).transpose()?;
        let table = Table { points, labels: labels.map(|labels| labels.to_vec()), coverage };
        table
            .verify(&clock, false)
            .map_err(|(at, (message, help))| self.fail_at(at.map_or(self.site, |at| places[at]), message, help))?;
        let alignment = match whole_days {
            _ if table.points.is_empty() => Alignment::Any,
            true => Alignment::On(Lattice::days(clock)),
            false => Alignment::None,
        };
        Ok(self.table_term(table, alignment, None))
    }

    pub(super) fn external(&mut self, call: &'a Expr<'a>, arguments: Arguments<'a>, env: &Env<'a>) -> Result<Term<'a>> {
        let Some((binding, Some(owner))) = env.binding.filter(|(binding, _)| std::ptr::eq(binding.value.head(), call))
        else {
            return Err(self.fail(
                "`external` can only start a binding in a premise",
                "write `premise Name { source: \"...\"; holidays = external(kind: dates) }`",
            ));
        };
        let instants = self.setting(arguments.required("kind")?, env, &[("dates", false), ("instants", true)])?;
        let clock = self.data_clock(env)?;
        let premise = self.scopes[env.scope].premise.unwrap_or(owner);
        let has_source = self.declared.premises[premise].members[Member::Source as usize].is_some();
        if arguments.get("source").map(|source| self.text(source, env)).transpose()?.is_none() && !has_source {
            return Err(self.fail(
                "`external` must say where its data comes from",
                "add a member such as `source: \"HR\"` to the premise",
            ));
        }
        let declared = arguments.get("labels").map(|labels| self.label_list(labels, env)).transpose()?;
        let name = binding.name.text;
        let mut keys: Vec<String> =
            [premise, owner].map(|id| format!("{}.{name}", self.declared.premises[id].name)).into();
        keys.dedup();
        keys.retain(|key| !key.starts_with('.'));
        keys.push(name.to_owned());
        let labels =
            declared.as_ref().map(|labels| labels.iter().map(|label| label.text(&self.graph.symbols)).collect());
        let external = External { keys, instants, labels };
        let table = self.supplied_table(&external, declared.as_deref().unwrap_or_default(), &clock, env).map_err(
            |(message, help)| {
                self.fail(format!("the data for `{}`: {message}", self.source_name(env)), help)
                    .of_kind(ErrorKind::Supply)
            },
        )?;
        self.count_points(table.points.len())?;
        Ok(self.table_term(
            table,
            if instants { Alignment::None } else { Alignment::On(Lattice::days(clock)) },
            declared,
        ))
    }

    fn supplied_table(
        &mut self,
        external: &External,
        declared: &[Value],
        clock: &Clock,
        env: &Env<'a>,
    ) -> Result<Table, (String, String)> {
        if !self.supplied.contains_key(&external.keys) {
            let data = self.supplier.supply(external)?;
            self.supplied.insert(external.keys.clone(), data);
        }
        let pinned = self.note(env, Member::AsOf).ok().flatten();
        let data = &self.supplied[&external.keys];
        let owned = |(message, help): (String, &str)| (message, help.to_owned());
        if data.covering.trim().is_empty() || data.asof.trim().is_empty() {
            return Err(owned((
                "`covering` or `asof` is missing".into(),
                r#"give both, such as "covering": "2027..2027", "asof": "2026-12-01""#,
            )));
        }
        let claim = syntax::parse_covering(&data.covering)
            .map_err(|fault| (format!("in `covering`, {}", fault.message()), fault.help().to_owned()))?;
        let mut coverage = Coverage::claimed(self.source_name(env), &claim, clock).map_err(owned)?;
        coverage.asof = Some(match pinned.filter(|pinned| *pinned != data.asof) {
            Some(pinned) => format!("{} (the premise says {pinned})", data.asof),
            None => data.asof.clone(),
        });
        coverage.label_domain.clone_from(&external.labels);
        let points = supplied_points(data, external, clock).map_err(owned)?;
        let table = Table { points, labels: supplied_labels(data, external, declared).map_err(owned)?, coverage };
        table.verify(clock, data.may_exceed_coverage).map_err(|(_, refusal)| owned(refusal))?;
        Ok(table)
    }

    /// A binding's `covering:` replaces the coverage of its parts, but only where one of them has data.
    pub(super) fn claimed(&mut self, term: Term<'a>, claim: Option<&Covering>, env: &Env<'a>) -> Result<Term<'a>> {
        let Some(claim) = claim else { return Ok(term) };
        self.at(claim.span, |this| {
            let (flow, clock) = (this.flow_of(term)?, this.data_clock(env)?);
            let coverage = Coverage { asof: this.note(env, Member::AsOf)?, ..this.coverage(claim, &clock, env)? };
            let gaps = this.evaluator().gaps(flow.id)?;
            let parts: HashSet<_> = gaps.iter().map(|gap| gap.table).collect();
            let mut vouched: Vec<_> =
                parts.iter().flat_map(|&part| this.graph.tables[part].coverage.intervals.clone()).collect();
            vouched.extend(gaps::complement(gaps.iter().map(|gap| (gap.from, gap.to))));
            vouched.extend(gaps::complement(coverage.intervals.iter().copied()));
            vouched.sort_unstable();
            this.expansions += vouched.len();
            if let Some(&(from, to)) = gaps::complement(vouched).first() {
                let place = if from > BEGINNING {
                    format!("from {}", clock.text(from))
                } else {
                    format!("before {}", clock.text(to))
                };
                return Err(this.fail(
                    format!("this claims the time {place}, which none of its tables covers"),
                    "narrow the claim, or extend a table",
                ));
            }
            this.graph.tables.push(Table { points: Vec::new(), labels: None, coverage });
            let id =
                this.add_stream(Op::Claim { input: flow.id, table: this.graph.tables.len() - 1 }, this.pace(flow.id));
            Ok(Flow { id, ..(*flow).clone() }.into())
        })
    }
}

fn supplied_points(data: &TableData, external: &External, clock: &Clock) -> Result<Vec<Ms>, (String, &'static str)> {
    let day_start = |text: &String| match syntax::date_literal(text)? {
        Date { day, time: None } if !clock.skips(day) => Ok(clock.day_start(day)),
        _ => Err((
            format!("`{text}` is not a day in {}", clock.name()),
            "write dates such as 2027-01-04, without a time",
        )),
    };
    match (&data.dates, &data.instants, external.instants) {
        (Some(dates), None, false) => dates.iter().map(day_start).collect(),
        (None, Some(instants), true) if instants.iter().all(|at| (BEGINNING + 1..END).contains(at)) => {
            Ok(instants.clone())
        }
        (_, _, true) => Err((
            "`kind: instants` needs `instants`, and no `dates`".into(),
            "give milliseconds since 1970, or declare `kind: dates`",
        )),
        _ => Err((
            "`kind: dates` needs `dates`, and no `instants`".into(),
            "give dates such as 2027-01-04, or declare `kind: instants`",
        )),
    }
}

fn supplied_labels(
    data: &TableData,
    external: &External,
    declared: &[Value],
) -> Result<Option<Vec<Value>>, (String, &'static str)> {
    match (&data.labels, &external.labels) {
        (None, None) => Ok(None),
        (Some(given), Some(domain)) => {
            let domain: std::collections::HashMap<&String, &Value> = domain.iter().zip(declared).collect();
            let undeclared =
                |label| (format!("the label `{label}` is not declared"), "add it to the `labels:` of `external`");
            given
                .iter()
                .map(|label| domain.get(label).map(|&value| value.clone()).ok_or_else(|| undeclared(label)))
                .collect::<Result<_, _>>()
                .map(Some)
        }
        (Some(_), None) => Err((
            "it has labels, and `external` declares none".into(),
            "declare them with `labels: [...]`, or leave them out",
        )),
        (None, Some(_)) => {
            Err(("it has no labels, and `external` declares some".into(), "give one label for each point"))
        }
    }
}
