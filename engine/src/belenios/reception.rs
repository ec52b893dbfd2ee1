//! Ballots as they are cast. A voter may cast again, but not a ballot that was cast before.

use std::borrow::Cow;
use std::sync::Mutex;

use itertools::Itertools;
use proofmill_formats::belenios::check_header;
use proofmill_formats::source::{Member, Source};
use proofmill_formats::spelling::{base64, sha256};

use super::casting::{BallotStage, bundles};
use super::chain::Chain;
use super::checks::*;
use super::{Election, FORMAT_NAME, Roll};
use crate::job::Session;
use crate::report::{Audit, Check};
use crate::service::ballots::{Ruling, Scrutineer, mark};
use crate::{Error, Result};

struct Polls {
    election: Election,
    roll: Roll,
    name: String,
}

/// Only the archive's first event is read.
pub fn scrutineer(source: &Source, session: &Session) -> Result<Option<Box<dyn Scrutineer>>> {
    let Some(mut members) = super::members(source)? else { return Ok(None) };
    members.next().map_or(Ok(()), |header| Ok::<_, Error>(check_header(&header?.read()?)?))?;
    let audit = Mutex::new(Audit::new(FORMAT_NAME, String::new(), CATALOGUE.to_vec(), session)?);
    let mut members = members.map(|member| member.map_err(Error::into_input));
    let (election, _, roll) = super::set_up(&mut Chain::new(&mut members, &audit), session, &audit)?;
    let mut audit = audit.into_inner().expect("nothing panics under the lock");
    audit.finish(NAMES..=ORDER);
    audit.require(NAMES..=CREDENTIAL_WEIGHT)?;
    let roll = roll.ok_or_else(|| Error::Usage("the election's credentials are malformed".to_owned()))?;
    Ok(Some(Box::new(Polls { election, roll, name: audit.election })))
}

impl Scrutineer for Polls {
    fn election(&self) -> &str {
        &self.name
    }

    fn checks(&self) -> &[Check] {
        CATALOGUE
    }

    fn judge(&self, session: &Session, ballots: Vec<Member>) -> Result<Vec<Ruling>> {
        let (mut ballots, mut rulings) = (ballots.into_iter(), Vec::new());
        let named = |ballot: Member| {
            let hash = sha256(&ballot.read()?);
            Ok((hash, Some(ballot)))
        };
        let plan = bundles(session, || ballots.next().map(named).transpose()).try_collect()?;
        session.run_on_members(BallotStage(Cow::Borrowed(&self.election)), plan, |lot| {
            let objections = lot.findings.objections()?;
            for (row, hash, credential, _) in lot.casts {
                let (tracker, voter) = (base64(&hash), credential.and_then(|credential| self.roll.voter(&credential)));
                let unlisted = || voter.is_none().then(|| (ELIGIBLE, "its credential is not listed".to_owned()));
                let (path, objection) = (self.path(row as usize), objections.get(&tracker).cloned().or_else(unlisted));
                rulings.push(Ruling { path, objection, tracker, marks: vec![mark("tracker", &hash)] });
            }
            Ok(())
        })?;
        Ok(rulings)
    }
}
