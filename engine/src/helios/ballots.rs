//! The stage that checks each ballot by itself. Every proof states its commitments, so all equations are batched.
//!
//! The branch for the value m, with challenge c and response r, has g^r = A·α^c and y^r = B·(β/g^m)^c.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use itertools::Itertools;
use num_bigint::BigUint;
use proofmill_formats::helios::{Ballot, Envelope, Part};
use proofmill_formats::json::{self, Read};
use proofmill_formats::spelling::base64;
use proofmill_kernels::Phase;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::checks::*;
use super::election::{Election, challenge};
use crate::Result;
use crate::elgamal::urn::Lot;
use crate::elgamal::{Ciphertext, Columns, Shape, branch, half_name};
use crate::job::{Shard, Stage, Worker};
use crate::report::{CheckId, Findings, Item};
use crate::statement::{Base, EquationId, Member, Outcome, Statement};

/// Its members are whole lines, after the number of the first, in `postcard`.
#[derive(Serialize, Deserialize)]
pub struct BallotStage<'a> {
    pub election: Cow<'a, Election>,
    pub audited: bool,
    /// Whether findings go by the number of a line, and not by the tracker that it states, which may be another's.
    pub by_line: bool,
}

/// What stays in memory of each ballot.
#[derive(Serialize, Deserialize)]
pub struct Cast {
    pub line: u64,
    pub envelope: Envelope,
    pub is_readable: bool,
}

impl Cast {
    /// Its tracker, unless it has none or is audited.
    pub fn name(&self, audited: bool) -> String {
        match self.envelope.tracker.filter(|_| !audited) {
            Some(tracker) => base64(&tracker),
            None => format!("{} line {}", if audited { Part::Audited } else { Part::Ballots }.name(), self.line),
        }
    }
}

/// A proof that a ciphertext holds one of these values.
struct Interval {
    ciphertext: Ciphertext,
    values: RangeInclusive<u32>,
    /// Those of its challenge and its equations.
    checks: [CheckId; 2],
    part: String,
}

/// The proofs on a ballot in the reader's order, and the choices of each sum.
fn intervals(election: &Election) -> (Vec<Interval>, Vec<Vec<usize>>) {
    let (mut proofs, mut sums, mut choices) = (Vec::new(), Vec::new(), election.places().into_iter().enumerate());
    for (index, question) in election.description.questions.iter().enumerate() {
        let mut own = Vec::new();
        for (choice, part) in choices.by_ref().take(question.answers.len()) {
            let checks = [CHOICE_CHALLENGE, CHOICE_EQUATIONS];
            proofs.push(Interval { ciphertext: Ciphertext::Choice(choice), values: 0..=1, checks, part });
            own.push(choice);
        }
        if let Some((min, max)) = question.limits {
            let (checks, part) = ([OVERALL_CHALLENGE, OVERALL_EQUATIONS], format!("question {}", index + 1));
            proofs.push(Interval { ciphertext: Ciphertext::Sum(sums.len()), values: min..=max, checks, part });
            sums.push(own);
        }
    }
    (proofs, sums)
}

impl Stage for BallotStage<'_> {
    const NAME: &'static str = "checking Helios ballots";
    const UNIT: &'static str = "ballots";
    type Partial = Lot<Cast>;

    fn shard_bytes(&self) -> u64 {
        96 << 20
    }

    fn run(&self, shard: &Shard, worker: &Worker) -> Result<Lot<Cast>> {
        let (election, group) = (&*self.election, &self.election.group);
        let pieces =
            shard.parse(|_, piece| postcard::from_bytes(piece).map(|(first, lines)| self.read(first, lines)))?;
        let read: Vec<(Cast, Read<Ballot>)> = pieces.into_iter().flatten_ok().try_collect()?;
        let ballots = read.iter().filter_map(|(_, ballot)| ballot.as_ref().ok()).collect_vec();

        let (halves, (intervals, sums)) = (2 * election.description.choices(), intervals(election));
        let elements = halves + 2 * intervals.iter().map(|interval| interval.values.clone().count()).sum::<usize>();
        let mut statement = Statement::new(group, true);
        let bases = [statement.fixed(&Member::generator(group)), statement.fixed(&election.key)];
        let columns = ballots.iter().map(|ballot| &ballot.elements[..]).collect_vec();
        let columns = Columns::new(&mut statement, Shape { halves, elements, sums: &sums }, &columns);
        let (proofs, mut rows) = (Proofs { election, intervals, columns, halves }, 0..);
        let state = |(_, ballot): &(Cast, Read<Ballot>)| {
            let (ballot, row) = (ballot.as_ref().ok()?, rows.next()?);
            Some((row, proofs.state(&mut statement, bases, row, ballot)))
        };
        let places = read.iter().map(state).collect_vec();
        let outcome = worker.judge(&statement)?;

        let check = |mut findings: Findings, ((cast, ballot), place): (&(Cast, Read<Ballot>), Option<_>)| {
            let item = || Item::subject(&if self.by_line { cast.line.to_string() } else { cast.name(self.audited) });
            findings.flaw(FORMAT, ballot.as_ref().err().map(ToString::to_string), item);
            if let Some((ballot, place)) = ballot.as_ref().ok().zip(place) {
                let _timer = Phase::Hashing.enter();
                proofs.check(&outcome, ballot, place, &item, &mut findings);
                let tracker = ballot.tracker_holds.or(self.audited.then_some(true));
                findings.judge(TRACKER, tracker, || (item(), "this is not the hash of its vote"));
            }
            findings
        };
        let findings =
            read.par_iter().zip(places).fold(Findings::default, check).reduce(Findings::default, Findings::merge);
        let product = proofs.columns.product(&outcome).filter(|_| ballots.len() == read.len());
        let halves =
            ballots.iter().map(|it| &it.elements[..halves * group.element_bytes()]).collect_vec().concat().into();
        Ok(Lot { findings, casts: read.into_iter().map(|(cast, _)| cast).collect(), halves, product })
    }

    fn items(lot: &Lot<Cast>) -> Option<usize> {
        Some(lot.casts.len())
    }
}

impl BallotStage<'_> {
    fn read(&self, first: u64, lines: &[u8]) -> Vec<(Cast, Read<Ballot>)> {
        // Text is split far faster than bytes are.
        let lines = match str::from_utf8(lines) {
            Ok(text) => text.split('\n').map(str::as_bytes).collect_vec(),
            Err(_) => lines.split(|&byte| byte == b'\n').collect(),
        };
        let is_blank =
            |line: &[u8]| line.trim_ascii().len() <= 3 && json::text(line).is_ok_and(|it| it.trim().is_empty());
        let read = |(line, bytes)| {
            let (envelope, ballot) = Ballot::read(bytes, &self.election.description, self.audited)?;
            Some((Cast { line, envelope, is_readable: ballot.is_ok() }, ballot))
        };
        (first..).zip(lines).filter(|(_, line)| !is_blank(line)).filter_map(read).collect()
    }
}

struct Proofs<'a> {
    election: &'a Election,
    intervals: Vec<Interval>,
    columns: Columns<'a>,
    halves: usize,
}

impl Proofs<'_> {
    /// Adds the equations of A and B of each branch, then those of an opening, and returns the first.
    fn state(&self, statement: &mut Statement, [g, y]: [Base; 2], row: usize, ballot: &Ballot) -> EquationId {
        let (first, group) = (statement.next_equation(), statement.group());
        let branches = self.intervals.iter().flat_map(|it| it.values.clone().map(|m| (it.ciphertext, m)));
        for (index, ((ciphertext, m), [c, r])) in branches.zip(&ballot.scalars).enumerate() {
            let (a, b) = branch(group, [g, y], self.columns.ciphertext(row, ciphertext), m, (&group.negate(c), r));
            statement.equation(Some(self.columns.element(row, self.halves + 2 * index)), a);
            statement.equation(Some(self.columns.element(row, self.halves + 2 * index + 1)), b);
        }
        for (choice, (k, mark)) in ballot.opening.iter().enumerate() {
            let [alpha, beta] = self.columns.ciphertext(row, Ciphertext::Choice(choice));
            statement.equation(Some(alpha), [(g, k.clone())]);
            statement.equation(Some(beta), [(y, k.clone()), (g, u8::from(*mark).into())]);
        }
        first
    }

    fn check(
        &self,
        outcome: &Outcome,
        ballot: &Ballot,
        (row, mut next): (usize, EquationId),
        item: &dyn Fn() -> Item,
        findings: &mut Findings,
    ) {
        findings.judge(ELECTION, ballot.names_election, || (item(), "it names another election or fingerprint"));
        let name = |place: usize| if place < self.halves { half_name(place) } else { "a commitment".to_owned() };
        let outsider = self.columns.outsiders(outcome, row).next();
        findings.flaw(MEMBERS, outsider.map(|place| format!("{} is not in the group", name(place))), item);
        let mut hold = |count: usize| {
            let first = next;
            next = first.plus(count);
            (0..count).try_fold(true, |all, index| Some(all & outcome.holds_among_members(first.plus(index))?))
        };
        let (q, mut scalars) = (self.election.group.order(), ballot.scalars.iter());
        for (Interval { values, checks, part, .. }, transcript) in self.intervals.iter().zip(&ballot.transcripts) {
            let branches = values.clone().count();
            let sum: BigUint = scalars.by_ref().take(branches).map(|[c, _]| c).sum();
            let is_hash = sum % q == challenge(transcript) % q;
            findings.judge(checks[0], is_hash, || (item().part(part), "its challenges do not add up to the hash"));
            findings
                .judge(checks[1], hold(2 * branches), || (item().part(part), "an equation of its proof does not hold"));
        }
        let choices = self.intervals.iter().filter(|it| matches!(it.ciphertext, Ciphertext::Choice(_)));
        for Interval { part, .. } in choices.take(ballot.opening.len()) {
            findings.judge(OPENING, hold(2), || (item().part(part), "it does not encrypt the stated answer"));
        }
    }
}
