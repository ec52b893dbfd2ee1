//! Ballots as they are cast: all that the audit checks of a ballot by itself.

use std::borrow::Cow;

use itertools::Itertools;
use proofmill_formats::electionguard::{Ballots, MAX_BALLOT_BYTES, Record, Search, State};
use proofmill_formats::source::{Member, Source};
use serde::{Deserialize, Serialize};

use super::ballots::{BallotStage, Batch, Partial, Summary};
use super::checks::*;
use super::election::Election;
use crate::job::{Session, Shard, Stage, Worker};
use crate::report::Check;
use crate::service::ballots::{Ruling, Scrutineer, mark};
use crate::{Error, Result};

struct Polls {
    election: Election,
    name: String,
    checks: Vec<Check>,
}

pub fn scrutineer(source: &Source, session: &Session) -> Result<Option<Box<dyn Scrutineer>>> {
    let Some(Record { header, .. }) = Record::find(source, Search::Thorough)? else { return Ok(None) };
    let mut audit = super::begin(&header, session)?;
    let election = super::check_header(&header, session, &mut audit)?;
    audit.require(VERSION..=EXTENDED_HASH)?;
    let election = election.ok_or_else(|| Error::Usage("the election's joint key is not in its group".to_owned()))?;
    Ok(Some(Box::new(Polls { checks: catalogue(election.setting.generation()), election, name: audit.election })))
}

impl Scrutineer for Polls {
    fn election(&self) -> &str {
        &self.name
    }

    fn checks(&self) -> &[Check] {
        &self.checks
    }

    fn judge(&self, session: &Session, ballots: Vec<Member>) -> Result<Vec<Ruling>> {
        let (stage, mut rulings) = (Casting(BallotStage(Cow::Borrowed(&self.election))), Vec::new());
        session.run_on_members(stage, ballots, |more| {
            rulings.extend(more);
            Ok(())
        })?;
        Ok(rulings)
    }
}

/// Findings go by a ballot's path here. Its id is its sender's choice, and may be that of another's ballot.
#[derive(Serialize, Deserialize)]
pub struct Casting<'a>(BallotStage<'a>);

impl Stage for Casting<'_> {
    const NAME: &'static str = "checking ballots that are cast";
    const UNIT: &'static str = "ballots";
    type Partial = Vec<Ruling>;

    fn shard_bytes(&self) -> u64 {
        self.0.shard_bytes()
    }

    fn run(&self, shard: &Shard, worker: &Worker) -> Result<Vec<Ruling>> {
        let (election, syntax) = (&*self.0.0, self.0.0.setting.syntax);
        let files = shard.parse(|path, bytes| {
            let ballot = match bytes.len() as u64 {
                0..=MAX_BALLOT_BYTES => syntax.ballot(path, bytes).map_err(|unreadable| unreadable.flaw.to_string()),
                _ => Err(format!("a ballot's file may have at most {} MiB", MAX_BALLOT_BYTES >> 20)),
            };
            // No hash covers the state, so anyone could change it, and the vote would then be opened and not counted.
            let flaw = match ballot {
                Ok(ballot) if ballot.state == State::Cast => return Ok((path.to_owned(), ballot)),
                Ok(ballot) => format!("its state is {}, and not cast", ballot.state.name()),
                Err(flaw) => flaw,
            };
            Err(Ruling::malformed(path, (FORMAT, flaw)))
        })?;
        let (read, mut rulings): (Vec<_>, Vec<_>) = files.into_iter().partition_result();
        let (paths, ballots): (Vec<_>, Vec<_>) = read.into_iter().unzip();
        let (ballots, names) =
            (Ballots::new(&ballots, syntax.element_bytes), paths.iter().map(String::as_str).collect_vec());
        let found =
            Batch { names: Some(&names), ..Batch::new(election, &ballots) }.check(worker, Partial::default())?;

        let (mut objections, first) = (found.findings.objections()?, rulings.len());
        rulings.extend(paths.into_iter().zip_eq(found.ballots).map(|(path, Summary { id, code, .. })| Ruling {
            objection: objections.remove(&path),
            path,
            tracker: const_hex::encode_upper(code),
            marks: vec![mark("id", id.as_bytes()), mark("code", &code)],
        }));
        found.selections.into_iter().for_each(|(alpha, ballot, _)| rulings[first + ballot as usize].marks.push(alpha));
        Ok(rulings)
    }
}
