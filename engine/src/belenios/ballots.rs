//! The checks that a ballot gets by itself, whether it is in an archive or has just been cast.

use itertools::Itertools;
use num_bigint::BigUint;
use proofmill_formats::belenios::{Ballot, Form};
use proofmill_formats::json::Read;
use proofmill_formats::spelling::{base64, sha256};
use proofmill_formats::table::Word;
use proofmill_kernels::Phase;
use rayon::prelude::*;
use serde_bytes::ByteBuf;
use sha2::{Digest, Sha256};

use super::checks::*;
use super::election::{Election, challenge, join};
use super::proofs::{Claim, INTERVAL, Plan, Proof};
use crate::elgamal::{Ciphertext, Columns, Shape, branch, half_name};
use crate::job::Worker;
use crate::report::{Findings, Item};
use crate::statement::{Base, EquationId, Member, Outcome, Statement};
use crate::{Error, Result};

/// What became of one ballot. Whether its credential is listed, and whether it was cast before, is for the caller.
pub struct Checked {
    /// The SHA-256 of its bytes, which the voter has in Base64.
    pub tracker: Word,
    /// What [`super::Roll::voter`] takes. Nothing if the ballot is malformed.
    pub credential: Option<Word>,
    pub findings: Findings,
}

/// A batch of ballots, checked.
pub(super) struct Batch {
    pub ballots: Vec<Checked>,
    /// As in a [`crate::elgamal::urn::Lot`].
    pub halves: ByteBuf,
    pub product: Option<ByteBuf>,
}

impl Election {
    /// Checks each ballot's form, election, elements, signature and proofs, all in one statement.
    pub fn check_ballots(&self, ballots: &[&[u8]], worker: &Worker) -> Result<Vec<Checked>> {
        Ok(self.check_batch(ballots, None, worker)?.ballots)
    }

    /// Failures go under `names`, or else under the trackers.
    pub(super) fn check_batch(&self, files: &[&[u8]], names: Option<&[Word]>, worker: &Worker) -> Result<Batch> {
        let key =
            self.member.as_ref().ok_or_else(|| Error::Usage("the election's key is not in its group".to_owned()))?;
        let form = Form::new(self.questions());
        let plan = Plan::new(self.questions(), form.halves);
        let read: Vec<Read<Ballot>> =
            files.par_iter().map(|file| Phase::Reading.of(|| form.read(file, &self.notation))).collect();
        let ballots = read.iter().flatten().collect_vec();

        let mut statement = Statement::new(&self.group, true);
        let bases = [statement.fixed(&Member::generator(&self.group)), statement.fixed(key)];
        let shape = Shape { halves: form.halves, elements: form.elements, sums: &plan.sums };
        let columns = Columns::new(&mut statement, shape, &ballots.iter().map(|it| &it.elements[..]).collect_vec());
        let proofs = Proofs { election: self, plan: &plan, columns, credential: form.halves };
        let mut rows = 0..;
        let state = |ballot: &Read<Ballot>| {
            let (ballot, row) = (ballot.as_ref().ok()?, rows.next()?);
            Some((row, proofs.state(&mut statement, bases, row, ballot)))
        };
        let places = read.iter().map(state).collect_vec();
        let outcome = worker.judge(&statement)?;

        let width = self.group.element_bytes();
        let check = |index: usize| {
            let _timer = Phase::Hashing.enter();
            let (tracker, mut findings) = (sha256(files[index]), Findings::default());
            let item = || Item::subject(&base64(names.map_or(&tracker, |names| &names[index])));
            findings.flaw(FORMAT, read[index].as_ref().err().map(ToString::to_string), item);
            let credential = read[index].as_ref().ok().zip(places[index]).map(|(ballot, place)| {
                proofs.check(&outcome, ballot, place, &item, &mut findings);
                sha256(&ballot.elements[form.halves * width..][..width])
            });
            Checked { tracker, credential, findings }
        };
        Ok(Batch {
            ballots: (0..files.len()).into_par_iter().map(check).collect(),
            halves: ballots.iter().map(|ballot| &ballot.elements[..form.halves * width]).collect_vec().concat().into(),
            product: proofs.columns.product(&outcome).filter(|_| ballots.len() == files.len()),
        })
    }
}

struct Proofs<'a> {
    election: &'a Election,
    plan: &'a Plan,
    columns: Columns<'a>,
    /// Its place among a ballot's elements.
    credential: usize,
}

impl Proofs<'_> {
    /// Each proof with its scalars.
    fn of<'b>(&'b self, ballot: &'b Ballot) -> impl Iterator<Item = (&'b Proof, &'b [BigUint])> {
        let mut rest = &ballot.scalars[..];
        let scalars =
            move |proof: &'b Proof| (proof, rest.split_off(..proof.claim.size().0).expect("the form has them"));
        self.plan.proofs.iter().map(scalars)
    }

    /// Adds an equation for each commitment, and returns the first.
    fn state(&self, statement: &mut Statement, [g, y]: [Base; 2], row: usize, ballot: &Ballot) -> EquationId {
        let (first, element) = (statement.next_equation(), |place| Base::from(self.columns.element(row, place)));
        for (proof, scalars) in self.of(ballot) {
            let scalar = |index: usize| scalars[index].clone();
            match proof.claim {
                Claim::OneOf(ref branches) => {
                    for (&(ciphertext, m), [c, r]) in branches.iter().zip(scalars.as_chunks().0) {
                        let (a, b) =
                            branch(statement.group(), [g, y], self.columns.ciphertext(row, ciphertext), m, (c, r));
                        statement.equation(None, a);
                        statement.equation(None, b);
                    }
                }
                // A = g^r·X^c
                Claim::Randomness(choice) => {
                    _ = statement.equation(None, [(g, scalar(1)), (element(2 * choice), scalar(0))])
                }
                Claim::Signature => {
                    _ = statement.equation(None, [(g, scalar(1)), (element(self.credential), scalar(0))])
                }
                // A1 = α^t1·g^t2 and A2 = β^t1·y^t2·A0^c
                Claim::Nonzero(ciphertext, a0) => {
                    let [alpha, beta] = self.columns.ciphertext(row, ciphertext).map(Base::from);
                    statement.equation(None, [(alpha, scalar(1)), (g, scalar(2))]);
                    statement.equation(None, [(beta, scalar(1)), (y, scalar(2)), (element(a0), scalar(0))]);
                }
            }
        }
        first
    }

    fn check(
        &self,
        outcome: &Outcome,
        ballot: &Ballot,
        (row, mut first): (usize, EquationId),
        item: &dyn Fn() -> Item,
        findings: &mut Findings,
    ) {
        let Election { description, notation, group, .. } = self.election;
        let is_ours = ballot.uuid == description.uuid && ballot.fingerprint == description.fingerprint;
        findings.judge(ELECTION, is_ours, || (item(), "it names another election or fingerprint"));
        let name = |place: usize| match place.cmp(&self.credential) {
            std::cmp::Ordering::Less => half_name(place),
            std::cmp::Ordering::Equal => "the credential".to_owned(),
            std::cmp::Ordering::Greater => "the commitment of a non-zero proof".to_owned(),
        };
        let outsider = self.columns.outsiders(outcome, row).next();
        findings.flaw(MEMBERS, outsider.map(|place| format!("{} is not in the group", name(place))), item);
        let is_signed = ballot.stated_hash == ballot.signed_hash;
        findings.judge(SIGNED_HASH, is_signed, || (item(), "the hash in its signature is not that of its content"));

        // Neighbours often start their hashes alike, and S may be long.
        let mut started: Option<(&Proof, Sha256)> = None;
        for (proof, scalars) in self.of(ballot) {
            started.take_if(|(earlier, _)| earlier.prefix != proof.prefix);
            let mut hash = started.get_or_insert_with(|| (proof, self.prefix(proof, ballot))).1.clone();
            let mut sum = scalars[0].clone();
            let mut is_trivial = false;
            match proof.claim {
                Claim::OneOf(ref branches) => {
                    if proof.prefix.0 == INTERVAL {
                        self.name(&mut hash, outcome, (row, ballot), branches[0].0);
                    }
                    sum = scalars[2..].iter().step_by(2).fold(sum, |sum, c| sum + c) % group.order();
                }
                Claim::Randomness(choice) => {
                    hash.update(format!("{},", description.key));
                    self.name(&mut hash, outcome, (row, ballot), Ciphertext::Choice(choice));
                }
                Claim::Nonzero(_, a0) => {
                    hash.update(format!("{},", ballot.texts[a0]));
                    is_trivial = outcome.value(self.columns.element(row, a0)) == group.identity();
                }
                Claim::Signature => {}
            }
            let count = proof.claim.size().1;
            let commitments: Option<Vec<&[u8]>> = (0..count).map(|index| outcome.left(first.plus(index))).collect();
            let holds = commitments.map(|commitments| challenge(notation, hash, commitments) == sum && !is_trivial);
            let reason =
                if is_trivial { "its commitment is 1, which proves nothing" } else { "its proof does not hold" };
            findings.judge(proof.check, holds, || (item().part(&proof.part), reason));
            first = first.plus(count);
        }
    }

    fn prefix(&self, proof: &Proof, ballot: &Ballot) -> Sha256 {
        match (&proof.claim, proof.prefix.clone()) {
            (Claim::Signature, (tag, _)) => Sha256::new_with_prefix([tag, "|", ballot.stated_hash, "|"].concat()),
            (_, (tag, halves)) => {
                self.election.prefix(tag, ballot.texts[self.credential], halves.map(|it| &ballot.texts[it]))
            }
        }
    }

    /// Adds "{α},{β}|" to a hash.
    fn name(&self, hash: &mut Sha256, outcome: &Outcome, (row, ballot): (usize, &Ballot), ciphertext: Ciphertext) {
        match ciphertext {
            Ciphertext::Choice(choice) => hash.update(ballot.texts[2 * choice..][..2].join(",")),
            sum => join(&self.election.notation, hash, self.columns.ciphertext(row, sum).map(|it| outcome.value(it))),
        }
        hash.update("|");
    }
}
