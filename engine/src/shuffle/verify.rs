//! The verifier: one sum over each list, the rows of (B), and then the other equations on the host.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Mutex;

use num_bigint::BigUint;
use rayon::prelude::*;

use super::{Answer, Checks, Claim, Inputs, List, Lists, Ruling, Scalars, chain};
use crate::Result;
use crate::job::Session;
use crate::report::{Findings, Item};
use crate::spool::{Spool, Ticket};
use crate::sums::{self, Numbers, Sum, Total};

/// Checks a proof, and hands `report` what it finds, under the name of the `prover`.
pub fn verify(
    session: &Session,
    claim: &Claim,
    lists: &dyn Lists,
    (checks, prover): (Checks, &Item),
    report: &mut (dyn FnMut(Findings) -> Result<()> + Send),
) -> Result<Ruling> {
    let mut judge = Judge { checks, prover, report, holds: true };
    let (group, q) = (claim.group, claim.group.order());
    let blocks = sums::blocks(session, group, claim.rows);
    let replies = Replies::read(lists, &blocks, q, &mut judge)?;
    let totals = sum_lists(session, claim, lists, &replies, &mut judge)?;
    let total = |list: List| totals.iter().find(|(it, _)| *it == list).and_then(|(_, total)| total.as_ref());
    let v = lists.challenge()?;
    let last = claim.permutation.as_ref().map(|closing| {
        let read_replies = |rows| replies.get(rows);
        chain::check(session, claim, (lists, &read_replies), (&closing.start, &v), &mut judge)
    });
    let last: Option<Vec<u8>> = last.transpose()?.flatten();

    // Each equation is x^v · commitment = base^reply · y, and cannot be judged without its x and y.
    let (g, one, quotient) = (group.generator(), group.identity(), |a, b| group.multiply(a, &group.inverse(b)));
    let powers = |x: List, y: List| {
        let (x, y) = total(x).zip(total(y)).filter(|_| replies.in_range)?;
        Some((x.power.clone(), y.power.clone()))
    };
    let mut equations =
        vec![(checks.a, "(A)".to_owned(), &claim.a, g.clone(), powers(List::Permutation, List::Generators))];
    if let Some(closing) = &claim.permutation {
        let c = total(List::Permutation).zip(total(List::Generators)).map(|(u, h)| quotient(&u.product, &h.product));
        let power = group.power(&closing.start, &batching_product(lists, &blocks, q)?);
        let d = last.as_ref().map(|last| quotient(last, &power));
        equations.push((checks.c, "(C)".to_owned(), &closing.c, g.clone(), c.map(|x| (x, one.clone()))));
        equations.push((checks.d, "(D)".to_owned(), &closing.d, g.clone(), d.map(|x| (x, one.clone()))));
    }
    for (j, (key, answer)) in claim.columns.iter().enumerate() {
        let name = format!("(F) in column {j}");
        equations.push((checks.f, name, answer, group.inverse(key), powers(List::Input(j), List::Output(j))));
    }
    let findings = equations.into_par_iter().map(|(check, name, Answer { commitment, reply }, base, known)| {
        session.monitor().check_stop()?;
        let mut findings = Findings::default();
        let decodes = group.decodes(commitment);
        let holds = known.filter(|_| decodes && reply < q).map(|(x, y)| {
            group.multiply(&group.power(&x, &v), commitment) == group.multiply(&group.power(&base, reply), &y)
        });
        // All else in the equation is a member, so if it holds the commitment is one too.
        let is_member = holds == Some(true) || group.contains(commitment);
        findings.judge(checks.members, is_member, || (prover, format!("the commitment of {name} is not in the group")));
        findings.judge(checks.range, reply < q, || (prover, format!("the reply of {name} is not below q")));
        findings.judge(check, holds.filter(|_| is_member), || (prover, format!("equation {name} does not hold")));
        Result::Ok(findings)
    });
    judge.add(findings.try_reduce(Findings::default, |a, b| Ok(a.merge(b)))?)?;

    let outputs_are_members = (0..claim.columns.len()).all(|j| total(List::Output(j)).is_some());
    Ok(Ruling { holds: judge.holds, outputs: if outputs_are_members { Inputs::Members } else { Inputs::Tainted } })
}

/// Passes findings on, and remembers whether all were clean.
pub(super) struct Judge<'a> {
    pub checks: Checks,
    prover: &'a Item,
    report: &'a mut (dyn FnMut(Findings) -> Result<()> + Send),
    holds: bool,
}

impl Judge<'_> {
    pub fn row(&self, row: usize) -> Item {
        self.prover.part(format_args!("row {row}"))
    }

    pub fn add(&mut self, findings: Findings) -> Result<()> {
        self.holds &= findings.all_passed();
        (self.report)(findings)
    }
}

/// k_E, which is needed for every column. An honest one is far shorter than a large q, and is kept that short.
struct Replies {
    spool: Mutex<Spool>,
    /// By the first row of the block.
    tickets: HashMap<usize, Ticket>,
    in_range: bool,
}

impl Replies {
    fn read(lists: &dyn Lists, blocks: &[Range<usize>], q: &BigUint, judge: &mut Judge) -> Result<Self> {
        let (mut spool, mut tickets, mut in_range) = (Spool::default(), HashMap::new(), true);
        for rows in blocks {
            let (replies, mut findings) =
                (lists.scalars(Scalars::Replies, rows.clone())?.narrowed(), Findings::default());
            let large = replies.at_least(q);
            for row in &large {
                findings.judge(judge.checks.range, false, || (judge.row(rows.start + row), "k_E is not below q"));
            }
            findings.pass(judge.checks.range, rows.len() - large.len());
            judge.add(findings)?;
            in_range &= large.is_empty();
            tickets.insert(rows.start, spool.put(&replies)?);
        }
        Ok(Self { spool: Mutex::new(spool), tickets, in_range })
    }

    fn get(&self, block: Range<usize>) -> Result<Numbers> {
        self.spool.lock().expect("nothing panics under the lock").get(self.tickets[&block.start])
    }
}

/// Each list's total: under k_E for h and W', and then under e for u and W.
fn sum_lists(
    session: &Session,
    claim: &Claim,
    lists: &dyn Lists,
    replies: &Replies,
    judge: &mut Judge,
) -> Result<Vec<(List, Option<Total>)>> {
    let columns = 0..claim.columns.len();
    let inputs = columns.clone().filter(|_| !matches!(claim.inputs, Inputs::Tainted)).map(List::Input);
    let order =
        [List::Generators].into_iter().chain(columns.map(List::Output)).chain([List::Permutation]).chain(inputs);
    let order: Vec<List> = order.collect();
    let sum = |&list: &List| Sum {
        rows: claim.rows,
        elements: Box::new(move |rows| lists.elements(list, rows)),
        exponents: Some(match list {
            List::Generators | List::Output(_) => Box::new(|rows| replies.get(rows)),
            _ => Box::new(|rows| lists.scalars(Scalars::Batching, rows)),
        }),
        are_members: matches!((list, &claim.inputs), (List::Generators, _) | (List::Input(_), Inputs::Members)),
        with_product: claim.permutation.is_some() && matches!(list, List::Generators | List::Permutation),
    };
    let sums: Vec<Sum> = order.iter().map(sum).collect();
    let (mut outsiders, mut findings) = (0, Findings::default());
    let totals = sums::totals(session, (claim.group, &claim.scope), &sums, |sum, row| {
        let (item, what) = match (order[sum], &claim.inputs) {
            (List::Input(j), Inputs::Untested(name)) => (name.part(format_args!("row {row}")), format!("column {j}")),
            (List::Input(j), _) => (judge.row(row), format!("column {j} of the input")),
            (List::Output(j), _) => (judge.row(row), format!("column {j} of the output")),
            (List::Generators, _) => (judge.row(row), "the generator".to_owned()),
            _ => (judge.row(row), "the commitment to the permutation".to_owned()),
        };
        let mut findings = Findings::default();
        findings.judge(judge.checks.members, false, || (item, format!("{what} is not in the group")));
        outsiders += 1;
        judge.add(findings)
    })?;
    let tested = sums.iter().filter(|sum| !sum.are_members).count() * claim.rows;
    findings.pass(judge.checks.members, tested.saturating_sub(outsiders));
    judge.add(findings)?;
    Ok(order.into_iter().zip(totals).collect())
}

/// ∏ e_i mod q.
fn batching_product(lists: &dyn Lists, blocks: &[Range<usize>], q: &BigUint) -> Result<BigUint> {
    let (one, times) = (|| BigUint::from(1u8), |a: BigUint, b: BigUint| a * b % q);
    let block = |rows: &Range<usize>| {
        let e = lists.scalars(Scalars::Batching, rows.clone())?;
        Ok((0..rows.len()).map(|row| e.get(row)).fold(one(), times))
    };
    blocks.par_iter().map(block).try_reduce(one, |a, b| Ok(times(a, b)))
}
