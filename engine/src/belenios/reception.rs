//! Ballots as they are cast. A voter may cast again, but not a ballot that was cast before.

use std::borrow::Cow;
use std::sync::Mutex;

use itertools::Itertools;
use proofmill_formats::belenios::check_header;
use proofmill_formats::source::{Member, Source};
use proofmill_formats::spelling::base64;
use proofmill_formats::table::Word;
use serde::{Deserialize, Serialize};

use super::chain::Chain;
use super::checks::*;
use super::{Checked, Election, FORMAT_NAME, Roll};
use crate::job::{Session, Shard, Stage, Worker};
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
        let mut rulings = Vec::new();
        session.run_on_members(Reception(Cow::Borrowed(&self.election)), ballots, |checked| {
            for (mut ruling, credential) in checked {
                if credential.and_then(|credential| self.roll.voter(&credential)).is_none() {
                    ruling.objection.get_or_insert((ELIGIBLE, "its credential is not listed".to_owned()));
                }
                rulings.push(ruling);
            }
            Ok(())
        })?;
        Ok(rulings)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Reception<'a>(Cow<'a, Election>);

impl Stage for Reception<'_> {
    const NAME: &'static str = "checking Belenios ballots that are cast";
    const UNIT: &'static str = "ballots";
    /// With each ballot's credential.
    type Partial = Vec<(Ruling, Option<Word>)>;

    /// Some 4,000 ballots, since each counts as 16 KiB.
    fn shard_bytes(&self) -> u64 {
        64 << 20
    }

    fn run(&self, shard: &Shard, worker: &Worker) -> Result<Self::Partial> {
        let files = shard.parse(|path, file| (path.to_owned(), file.to_vec()))?;
        let checked = self.0.check_ballots(&files.iter().map(|(_, file)| &file[..]).collect_vec(), worker)?;
        let rule = |((path, _), Checked { tracker, credential, findings })| {
            let marks = vec![mark("tracker", &tracker)];
            (Ruling { path, objection: findings.first_flaw(), tracker: base64(&tracker), marks }, credential)
        };
        Ok(files.into_iter().zip_eq(checked).map(rule).collect())
    }
}
