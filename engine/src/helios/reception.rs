//! Ballots as they are cast. A copy of a ciphertext keeps valid proofs and can expose a vote, so it is refused.

use std::borrow::Cow;
use std::collections::HashMap;

use itertools::Itertools;
use proofmill_formats::helios::Record;
use proofmill_formats::source::{Member, Source};
use proofmill_formats::table::Word;
use serde_bytes::ByteBuf;

use super::ballots::{BallotStage, Cast};
use super::checks::*;
use super::election::Election;
use super::{casting, trustees};
use crate::elgamal::urn::Lot;
use crate::job::Session;
use crate::report::{Check, Item};
use crate::service::ballots::{Ruling, Scrutineer, mark};
use crate::{Error, Result};

struct Polls {
    election: Election,
    /// Nothing in an election that anyone may join.
    roll: Option<HashMap<Word, Word>>,
    name: String,
}

pub fn scrutineer(source: &Source, session: &Session) -> Result<Option<Box<dyn Scrutineer>>> {
    let files = Record::list(source)?;
    let Some(record) = Record::find(&files)? else { return Ok(None) };
    let Some(about) = super::describe(&record)? else { return Ok(None) };
    let mut audit = super::begin(&about, session)?;
    let set_up = super::set_up(about, &record, session, &mut audit)?;
    audit.require(GROUP..=STRENGTH)?;
    let (election, trustees) = set_up.ok_or_else(|| Error::Internal("a sound group gave no election".to_owned()))?;
    trustees::check_keys(&election, &trustees, session, &mut audit)?;
    let roll = casting::check_voters(&election, &record, &mut audit)?;
    audit.require(GROUP..=if roll.is_some() { VOTERS_HASH } else { JOINT_KEY })?;
    Ok(Some(Box::new(Polls { election, roll, name: audit.election })))
}

impl Scrutineer for Polls {
    fn election(&self) -> &str {
        &self.name
    }

    fn checks(&self) -> &[Check] {
        CATALOGUE
    }

    /// Each ballot's row is its line.
    fn judge(&self, session: &Session, ballots: Vec<Member>) -> Result<Vec<Ruling>> {
        // This stands for each row that the stage is not given, or passes over because it has no vote.
        let unread = |row: usize| {
            Ruling::malformed(&self.path(row), (FORMAT, "a ballot is one line of JSON, with a vote".to_owned()))
        };
        let (mut rulings, mut lines) = ((0..ballots.len()).map(unread).collect_vec(), Vec::new());
        for (row, member) in (0u64..).zip(ballots) {
            let line = ByteBuf::from(member.read()?.trim_ascii());
            lines.extend((!line.contains(&b'\n')).then_some(Ok((row, line))));
        }
        let stage = BallotStage { election: Cow::Borrowed(&self.election), audited: false, by_line: true };
        let (width, choices) = (self.election.group.element_bytes(), self.election.description.choices());
        session.run(stage, lines.into_iter(), |Lot::<Cast> { mut findings, casts, halves, .. }| {
            for cast in casts.iter().filter(|_| self.roll.is_some()) {
                casting::judge_voter(
                    cast,
                    self.roll.as_ref(),
                    &|| Item::subject(&cast.line.to_string()),
                    &mut findings,
                );
            }
            let (mut objections, mut pairs) = (findings.objections()?, halves.chunks(2 * width));
            for cast in casts {
                let (path, tracker) = (cast.line.to_string(), cast.name(false));
                let own = pairs.by_ref().take(if cast.is_readable { choices } else { 0 });
                let marks = own.map(|pair| mark("alpha", &pair[..width])).chain([mark("tracker", tracker.as_bytes())]);
                rulings[cast.line as usize] =
                    Ruling { objection: objections.remove(&path), marks: marks.collect_vec(), path, tracker };
            }
            Ok(())
        })?;
        Ok(rulings)
    }
}
