//! Ballots as they are cast. A voter may cast again, because the election's rule settles that at the tally.

use proofmill_formats::everlasting::{Board, Part};
use proofmill_formats::source::{Member, Source};

use super::ballots::{BallotStage, Entry};
use super::checks::*;
use crate::job::Session;
use crate::report::Check;
use crate::service::ballots::{Ruling, Scrutineer, mark};
use crate::{Error, Result};

struct Polls {
    stage: BallotStage,
    name: String,
}

pub fn scrutineer(source: &Source, session: &Session) -> Result<Option<Box<dyn Scrutineer>>> {
    let Some(mut board) = Board::read(source, true)? else { return Ok(None) };
    let (election, mut audit) = super::begin(&board, session)?;
    let stage = super::check_election(&election, &mut board, None, session, &mut audit)?;
    audit.require(STRENGTH..=KEY)?;
    let stage = stage.ok_or_else(|| Error::Usage("the election's roll or its polynomial is wrong".to_owned()))?;
    Ok(Some(Box::new(Polls { stage, name: audit.election })))
}

impl Scrutineer for Polls {
    fn election(&self) -> &str {
        &self.name
    }

    fn checks(&self) -> &[Check] {
        CATALOGUE
    }

    fn path(&self, row: usize) -> String {
        Part::Ballot(row as u64).path()
    }

    fn judge(&self, session: &Session, ballots: Vec<Member>) -> Result<Vec<Ruling>> {
        let mut rulings = Vec::new();
        session.run_on_members(self.stage.clone(), ballots, |(findings, entries)| {
            let mut objections = findings.objections()?;
            for Entry { position, vote, .. } in entries {
                let path = position.map_or_default(|position| Part::Ballot(position).path());
                let objection = objections.remove(&path);
                if objection.is_some() == vote.is_some() {
                    return Err(Error::Internal("a ballot must have either a vote or an objection".to_owned()));
                }
                let tracker = vote.map_or_default(|vote| const_hex::encode_upper(vote.transcript));
                rulings.push(Ruling { path, objection, marks: vec![mark("transcript", tracker.as_bytes())], tracker });
            }
            Ok(())
        })?;
        Ok(rulings)
    }
}
