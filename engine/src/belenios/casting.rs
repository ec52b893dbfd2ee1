//! The stage that checks an archive's ballots, and the checks across them: who voted, and which ballots count.

use std::borrow::Cow;
use std::sync::Mutex;

use itertools::Itertools;
use proofmill_formats as formats;
use proofmill_formats::belenios::Form;
use proofmill_formats::source::{Member, Source};
use proofmill_formats::spelling::base64;
use proofmill_formats::table::Word;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;

use super::chain::Chain;
use super::checks::*;
use super::election::Election;
use super::proofs::Plan;
use super::roll::Roll;
use crate::elgamal::urn::{Lot, Urn};
use crate::job::{Session, Shard, Stage, Worker};
use crate::report::{Audit, CheckId, Findings, Item};
use crate::{Error, Result};

/// Ballots travel in bundles of about this size. They are cut from the archive's start, so that one that has grown
/// keeps its bundles, and a checkpoint its shards.
const BUNDLE_BYTES: u64 = 256 << 10;

/// Its members are bundles: for each ballot its number, its name and its bytes, in `postcard`.
#[derive(Serialize, Deserialize)]
pub struct BallotStage<'a>(pub Cow<'a, Election>);

/// A ballot's number, name and credential, and whether the archive had its data.
type Summary = (u32, Word, Option<Word>, bool);

impl Stage for BallotStage<'_> {
    const NAME: &'static str = "checking Belenios ballots";
    const UNIT: &'static str = "ballots";
    type Partial = Lot<Summary>;

    fn shard_bytes(&self) -> u64 {
        12 << 20
    }

    fn run(&self, shard: &Shard, worker: &Worker) -> Result<Self::Partial> {
        let bundles = shard.read()?;
        let (mut numbers, mut names, mut files, mut casts) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for mut rest in bundles.iter().map(|(_, bundle)| &bundle[..]) {
            while !rest.is_empty() {
                let ((number, name, file), after) = postcard::take_from_bytes::<(u32, Word, Option<&[u8]>)>(rest)?;
                match file {
                    Some(file) => {
                        numbers.push(number);
                        names.push(name);
                        files.push(file);
                    }
                    None => casts.push((number, name, None, false)),
                }
                rest = after;
            }
        }
        let batch = self.0.check_batch(&files, Some(&names), worker)?;
        let (mut findings, product) = (Findings::default(), batch.product.filter(|_| casts.is_empty()));
        for ((number, name), ballot) in numbers.into_iter().zip(names).zip(batch.ballots) {
            findings = findings.merge(ballot.findings);
            findings.judge(NAMES, name == ballot.tracker, || (item(&name), "its content does not have this hash"));
            casts.push((number, name, ballot.credential, true));
        }
        Ok(Lot { findings, casts, halves: batch.halves, product })
    }

    fn items(lot: &Self::Partial) -> Option<usize> {
        Some(lot.casts.len())
    }
}

/// The stage's members, from a source of each ballot's name and data.
pub fn bundles(
    session: &Session,
    mut next: impl FnMut() -> formats::Result<Option<(Word, Option<Member>)>>,
) -> impl Iterator<Item = formats::Result<Member>> {
    let size = session.options().shard_bytes.map_or(BUNDLE_BYTES, |bytes| bytes.min(BUNDLE_BYTES)) as usize;
    let mut number = 0u32;
    let mut bundle = move || {
        let (first, mut bytes) = (number, Vec::with_capacity(size + size / 16));
        while bytes.len() < size
            && let Some((name, member)) = next()?
        {
            let file = member.as_ref().map(Member::read).transpose()?;
            postcard::to_extend(&(number, name, file.as_deref().map(Bytes::new)), &mut bytes)
                .expect("a vector has room");
            number += 1;
        }
        Ok((number > first).then(|| Member::from_bytes(format!("/ballots/{first}"), bytes)))
    };
    std::iter::from_fn(move || bundle().transpose())
}

fn item(tracker: &Word) -> Item {
    Item::subject(&base64(tracker))
}

/// What stays in memory of each ballot.
pub struct Cast {
    tracker: Word,
    /// In the order of the events.
    number: u32,
    /// Nothing if its credential is unknown.
    voter: Option<u32>,
    has_data: bool,
}

/// The ballots, and which of them count.
pub struct Poll {
    pub urn: Urn<Cast>,
    /// Of each cast: whether it is its voter's last, and its weight in the tally.
    pub counted: Vec<bool>,
    pub weights: Vec<u64>,
    /// Some ballot has no known voter, so what depends on all of them cannot be blamed on anyone else.
    pub has_gaps: bool,
}

/// Checks every ballot that the chain still has.
pub fn audit(
    (election, roll): (&Election, Option<&Roll>),
    chain: &mut Chain,
    (source, session): (&Source, &Session),
    audit: &Mutex<Audit>,
) -> Result<Poll> {
    let (audit, form) = (|| audit.lock().expect("nothing panics under the lock"), Form::new(election.questions()));
    let (mut urn, mut planned, mut readable) = (Urn::new(&election.group, form.halves), 0u32, 0);
    let plan = bundles(session, || Ok(chain.next_ballot()?.inspect(|_| planned += 1)));
    session.run_on_files(BallotStage(Cow::Borrowed(election)), (source, ""), plan, |mut lot| {
        let cast = |(number, tracker, credential, has_data): Summary| {
            let voter = roll.zip(credential).map(|(roll, credential)| roll.voter(&credential));
            readable += u64::from(credential.is_some());
            lot.findings
                .judge(ELIGIBLE, voter.map(|it| it.is_some()), || (item(&tracker), "its credential is not listed"));
            Cast { tracker, number, voter: voter.flatten().map(|voter| voter as u32), has_data }
        };
        urn.add(lot.casts.into_iter().map(cast), Bytes::new(&lot.halves), lot.product)?;
        audit().add(lot.findings)
    })?;
    if urn.casts.len() != planned as usize {
        return Err(Error::Internal(format!("{planned} ballots were read, and {} judged", urn.casts.len())));
    }

    let audit = &mut *audit();
    check_replays(&urn.casts, session, audit)?;
    audit.expect_rows(&[ELIGIBLE, REPLAY], planned.into())?;
    audit.expect_rows(&[ELECTION, MEMBERS, SIGNED_HASH], readable)?;
    let proofs = Plan::new(election.questions(), form.halves).proofs;
    for check in CheckId::all(SIGNATURE..=RANDOMNESS) {
        audit.expect_rows(&[check], readable * proofs.iter().filter(|proof| proof.check == check).count() as u64)?;
    }
    audit.finish(FORMAT..=REPLAY);
    count(urn, roll, session, audit)
}

/// Casting a voter's older ballot again would undo her revote, and its proofs and signature would hold.
fn check_replays(casts: &[Cast], session: &Session, audit: &mut Audit) -> Result<()> {
    let start = |cast: &Cast| u64::from_be_bytes(*cast.tracker.first_chunk().expect("a hash has 32 bytes"));
    let mut sorted = casts.iter().map(|cast| (start(cast), cast)).collect_vec();
    session.install(|| {
        sorted.par_sort_unstable_by(|(x, a), (y, b)| {
            x.cmp(y).then_with(|| (a.tracker, a.number).cmp(&(b.tracker, b.number)))
        })
    });
    let (mut fresh, all_have_data) = (0, casts.iter().all(|cast| cast.has_data));
    for same in sorted.chunk_by(|(x, a), (y, b)| x == y && a.tracker == b.tracker) {
        let (first, name) = (same[0].1, || item(&same[0].1.tracker));
        fresh += 1;
        if !all_have_data && !first.has_data {
            audit.with(|findings| findings.judge(FORMAT, false, || (name(), "no earlier member has its data")))?;
        }
        for (_, again) in &same[1..] {
            let reason =
                format!("it was ballot {}, and is cast again as ballot {}", first.number + 1, again.number + 1);
            audit.with(|findings| findings.judge(REPLAY, false, || (name(), reason)))?;
        }
    }
    audit.with(|findings| findings.pass(REPLAY, fresh))
}

/// Each voter's last ballot counts.
fn count(urn: Urn<Cast>, roll: Option<&Roll>, session: &Session, audit: &mut Audit) -> Result<Poll> {
    let mut last = vec![0; roll.map_or(0, Roll::voters)];
    for (voter, cast) in urn.casts.iter().filter_map(|cast| Some((cast.voter? as usize, cast))) {
        last[voter] = cast.number.max(last[voter]);
    }
    let counts = |cast: &Cast| cast.voter.is_some_and(|voter| last[voter as usize] == cast.number);
    let weight =
        |cast: &Cast| roll.zip(cast.voter).filter(|_| counts(cast)).map_or(0, |(roll, it)| roll.weight(it as usize));
    let (counted, weights): (Vec<bool>, Vec<u64>) =
        session.install(|| urn.casts.par_iter().map(|it| (counts(it), weight(it))).unzip());
    let enrolled = if audit.wants_enrolment() { urn.casts.len() } else { 0 };
    for (cast, &counted) in urn.casts.iter().zip(&counted).take(enrolled) {
        let state = cast.voter.map_or("rejected", |_| if counted { "counted" } else { "replaced" });
        let tracker = base64(&cast.tracker);
        audit.enrol(&tracker, state, &tracker)?;
    }
    let voted = counted.iter().filter(|&&counted| counted).count();
    audit.counts.extend([("ballots", urn.casts.len() as u64), ("counted", voted as u64)]);
    let has_gaps = roll.is_none() || urn.casts.iter().any(|cast| cast.voter.is_none());
    Ok(Poll { urn, counted, weights, has_gaps })
}
