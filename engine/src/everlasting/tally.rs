//! The merge of the ballots: whether the board is whole, and which ballot of each voter counts.

use std::collections::HashSet;

use itertools::Itertools;
use proofmill_formats::everlasting::{CLOSING, Closing, Part, Rule};
use sha2::{Digest, Sha256};

use super::ballots::{Entry, Vote};
use super::checks::BOARD;
use super::election::{Election, Hash};
use crate::Result;
use crate::report::Audit;
use crate::spool::Sorter;

const HELD: usize = 1 << 19;

/// The fingerprints of a board's ballots, which may come in any order.
pub struct Roster {
    pub count: u64,
    fingerprints: Sorter<(Option<u64>, Hash)>,
}

impl Default for Roster {
    fn default() -> Self {
        Self { count: 0, fingerprints: Sorter::new(HELD) }
    }
}

impl Roster {
    pub fn add(&mut self, position: Option<u64>, fingerprint: Hash) -> Result<()> {
        self.count += 1;
        self.fingerprints.extend([(position, fingerprint)])
    }

    /// The hash of the fingerprints in their order, or why they are not the ballots of this board.
    pub fn hash(self, election: &Election, closing: Option<&Closing>) -> Result<std::result::Result<Sha256, String>> {
        let hash = self.fingerprints.drain(|sorted| {
            Ok((0..).zip(sorted).try_fold(Sha256::new(), |hash, (due, (position, fingerprint))| match position {
                Some(found) if found == due => Ok(hash.chain_update(fingerprint)),
                Some(found) if found > due => Err(format!("{} is missing.", Part::Ballot(due).path())),
                Some(found) => Err(format!("{} is there twice.", Part::Ballot(found).path())),
                None => Err("A row has no position.".to_owned()),
            }))
        })?;
        Ok(hash.and_then(|hash| match closing {
            Some(closing) if closing.election != const_hex::encode(election.hash) => {
                Err("It was closed as another election.".to_owned())
            }
            Some(Closing { ballots, .. }) if *ballots != self.count => {
                Err(format!("It was closed with {ballots} ballots, and this copy has {}.", self.count))
            }
            Some(closing) if closing.digest != const_hex::encode(hash.clone().finalize()) => {
                Err("Its ballots are not those with which it was closed.".to_owned())
            }
            _ => Ok(hash),
        }))
    }
}

pub struct Tally {
    roster: Roster,
    votes: Sorter<Vote>,
}

impl Default for Tally {
    fn default() -> Self {
        Self { roster: Roster::default(), votes: Sorter::new(HELD) }
    }
}

impl Tally {
    pub fn ballots(&self) -> u64 {
        self.roster.count
    }

    pub fn add(&mut self, entry: Entry) -> Result<()> {
        self.roster.add(entry.position, entry.fingerprint)?;
        self.votes.extend(entry.vote)
    }

    /// Returns the votes for each option, if the board is closed and whole.
    pub fn finish(self, election: &Election, closing: Option<&Closing>, audit: &mut Audit) -> Result<Option<Vec<u64>>> {
        let ballots = self.ballots();
        let flaw = self.roster.hash(election, closing)?.err();
        let whole = flaw.is_none() && closing.is_some();
        audit.with(|findings| match flaw {
            Some(flaw) => findings.flaw(BOARD, Some(flaw), || "board"),
            None => findings.pass_if(BOARD, whole, || CLOSING),
        })?;
        audit.finish(BOARD..=BOARD);

        let (mut totals, mut unblinded) = (vec![0; election.manifest.options.len()], 0);
        audit.counts.extend([("ballots", ballots), ("rejected", ballots), (COUNTED, 0), (OVERRULED, 0), (REPLAYED, 0)]);
        self.votes.drain(|sorted| {
            for (_, votes) in &sorted.chunk_by(|vote| vote.voter) {
                settle(election.manifest.rule, votes, |vote, state| {
                    audit.counts.entry(state).and_modify(|count| *count += 1);
                    audit.counts.entry("rejected").and_modify(|count| *count -= 1);
                    unblinded += u64::from(vote.unblinded);
                    if let (COUNTED, Some(choice)) = (state, vote.choice) {
                        totals[choice as usize] += 1;
                    }
                    audit.enrol(&Part::Ballot(vote.position).path(), state, &const_hex::encode_upper(vote.transcript))
                })?;
            }
            Ok(())
        })?;
        if unblinded > 0 {
            audit.warnings.push(format!("Unblinded ballots: {unblinded}. They are valid, but show who cast them."));
        }
        Ok(whole.then_some(totals))
    }
}

const COUNTED: &str = "counted";
const OVERRULED: &str = "overruled";
const REPLAYED: &str = "replayed";

/// Gives each valid ballot of one voter, in the board's order, its state. A copy of an earlier ballot is dropped first,
/// or else anyone could undo an update, or under [`Rule::None`] cancel a vote.
fn settle(
    rule: Rule,
    votes: impl Iterator<Item = Vote>,
    mut state: impl FnMut(Vote, &'static str) -> Result<()>,
) -> Result<()> {
    let (mut seen, mut leading) = (HashSet::new(), None);
    for vote in votes {
        if !seen.insert(vote.transcript) {
            state(vote, REPLAYED)?;
        } else if rule == Rule::First && leading.is_some() {
            state(vote, OVERRULED)?;
        } else if let Some(earlier) = leading.replace(vote) {
            state(earlier, OVERRULED)?;
        }
    }
    leading.map_or(Ok(()), |vote| state(vote, if rule == Rule::None && seen.len() > 1 { OVERRULED } else { COUNTED }))
}
