//! The encrypted tally, and decryptions: of the tally or of a challenged ballot, which have the same shape.

use serde::{Deserialize, Serialize};

use super::numbers::Numbers;
use super::{Generation, MAX_VALUES, Syntax, Unreadable};
use crate::json::{Json, Read};
use crate::table::{ByteBuf, Element, Word};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ciphertext {
    pub alpha: Element,
    pub beta: Element,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ContestData {
    pub c0: Element,
    pub c1: ByteBuf,
    pub c2: Word,
}

#[derive(Debug, Clone)]
pub struct EncryptedTally {
    pub election: Option<Word>,
    pub cast_ballot_ids: Option<Vec<String>>,
    pub contests: Vec<SealedContest>,
}

/// The ciphertexts of a contest, in the tally or on a ballot.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SealedContest {
    pub id: String,
    /// The file lists this contest, or one of its selections, under a key that is not its id.
    pub misfiled: bool,
    pub data: Option<ContestData>,
    pub selections: Vec<SealedSelection>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SealedSelection {
    pub id: String,
    pub placeholder: bool,
    pub ciphertext: Ciphertext,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Opening {
    /// The id of the ballot that is opened. Empty for the tally.
    pub id: String,
    /// That ballot's confirmation code, in dialect 1.91.
    pub code: Option<Word>,
    pub election: Option<Word>,
    pub contests: Vec<OpenedContest>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OpenedContest {
    pub id: String,
    /// As in [`SealedContest`].
    pub misfiled: bool,
    pub data: Option<OpenedData>,
    pub selections: Vec<OpenedSelection>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OpenedData {
    pub restated: ContestData,
    pub beta: Element,
    pub proof: DecryptionProof,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OpenedSelection {
    pub id: String,
    /// A count beyond 64 bits is held as `u64::MAX`.
    pub count: u64,
    /// g^count, or K^count from dialect 1.91 on.
    pub value: Element,
    pub restated: Option<Ciphertext>,
    /// The guardians' joint proof, from dialect 1.91 on.
    pub proof: Option<DecryptionProof>,
    /// Each guardian's share, before that.
    pub shares: Vec<Share>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Share {
    pub guardian: String,
    pub value: Element,
    /// A present guardian gives a proof. An absent one's share is recovered from parts.
    pub proof: Option<DecryptionProof>,
    pub parts: Vec<RecoveredPart>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RecoveredPart {
    /// The key that the file lists the part under, and the guardian that the part names.
    pub filed_under: String,
    pub guardian: String,
    pub absent_guardian: String,
    pub value: Element,
    pub key: Element,
    pub proof: DecryptionProof,
}

/// A Chaum-Pedersen proof.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DecryptionProof {
    pub a: Option<Element>,
    pub b: Option<Element>,
    pub challenge: Word,
    pub response: Word,
}

/// The Lagrange coefficients, with their guardians' ids where the dialect gives them.
pub type Coefficients = Vec<(Option<String>, Word)>;

impl Syntax {
    pub fn encrypted_tally(self, bytes: &[u8]) -> Read<EncryptedTally> {
        let (numbers, json) = (Numbers::new(self, bytes.len()), Json::parse(bytes, MAX_VALUES)?);
        let vote = if self.dialect.generation() == Generation::V2 { "encrypted_vote" } else { "ciphertext" };
        let selection = |id, json: &Json| {
            Ok(SealedSelection {
                id,
                placeholder: false,
                ciphertext: json.field(vote, |json| numbers.ciphertext(json))?,
            })
        };
        let contests = numbers.contests(&json, selection, |id, misfiled, selections, _| {
            Ok(SealedContest { id, misfiled, data: None, selections })
        })?;
        let cast = || json.field("cast_ballot_ids", |list| list.items(Json::label));
        let cast_ballot_ids = (self.dialect.generation() != Generation::V1).then(cast).transpose()?;
        Ok(EncryptedTally { election: numbers.election(&json)?, cast_ballot_ids, contests })
    }

    pub fn tally(self, bytes: &[u8]) -> Read<Opening> {
        Numbers::new(self, bytes.len()).opening(&Json::parse(bytes, MAX_VALUES)?, String::new(), None)
    }

    pub fn opened_ballot(self, path: &str, bytes: &[u8]) -> Result<Opening, Unreadable> {
        let (id, code) = match self.dialect.generation() {
            Generation::V1 => ("object_id", None),
            Generation::V1_91 => ("ballot_id", Some("name")),
            Generation::V2 => ("id", None),
        };
        self.about_one_ballot(path, bytes, id, |numbers, json| {
            let code = code.map(|key| numbers.word_at(json, key)).transpose()?;
            numbers.opening(json, json.field(id, Json::label)?, code)
        })
    }

    pub fn coefficients(self, bytes: &[u8]) -> Read<Coefficients> {
        let numbers = Numbers::new(self, bytes.len());
        Json::parse(bytes, MAX_VALUES)?.field("coefficients", |json| match json {
            Json::List(_) => json.items(|json| Ok((None, numbers.word(json)?))),
            _ => json.entries(|id, json| Ok((Some(id.to_owned()), numbers.word(json)?))),
        })
    }
}

impl Numbers {
    fn election(&self, json: &Json) -> Read<Option<Word>> {
        (self.syntax.dialect.generation() == Generation::V2).then(|| self.word_at(json, "election_id")).transpose()
    }

    /// Reads `contests` and the `selections` of each: lists in dialect 2.0, and objects keyed by id before it.
    fn contests<S, C>(
        &self,
        json: &Json,
        selection: impl Fn(String, &Json) -> Read<S>,
        contest: impl Fn(String, bool, Vec<S>, &Json) -> Read<C>,
    ) -> Read<Vec<C>> {
        self.labelled(json, "contests", "contest_id", |id, mut misfiled, json| {
            let selections = self.labelled(json, "selections", "selection_id", |id, wrong_key, json| {
                misfiled |= wrong_key;
                selection(id, json)
            })?;
            contest(id, misfiled, selections, json)
        })
    }

    /// Calls `read` with each item's id, and whether its key is another.
    fn labelled<T>(
        &self,
        json: &Json,
        field: &str,
        v2_id: &str,
        mut read: impl FnMut(String, bool, &Json) -> Read<T>,
    ) -> Read<Vec<T>> {
        json.field(field, |json| match self.syntax.dialect.generation() {
            Generation::V2 => json.items(|json| read(json.field(v2_id, Json::label)?, false, json)),
            _ => json.entries(|key, json| {
                let id = json.field("object_id", Json::label)?;
                let misfiled = id != key;
                read(id, misfiled, json)
            }),
        })
    }

    fn opening(&self, json: &Json, id: String, code: Option<Word>) -> Read<Opening> {
        let data = |json: &Json| {
            Ok(OpenedData {
                restated: json.field("encrypted_contest_data", |json| self.contest_data(json))?,
                beta: self.element_at(json, "beta")?,
                proof: json.field("proof", |json| self.decryption_proof(json))?,
            })
        };
        let contest = |id, misfiled, selections, json: &Json| {
            let v2 = self.syntax.dialect.generation() == Generation::V2;
            let data = if v2 { json.optional("decrypted_contest_data", data)? } else { None };
            Ok(OpenedContest { id, misfiled, data, selections })
        };
        let contests = self.contests(json, |id, json| self.opened_selection(id, json), contest)?;
        Ok(Opening { id, code, election: self.election(json)?, contests })
    }

    fn opened_selection(&self, id: String, json: &Json) -> Read<OpenedSelection> {
        // A count that was raised by a multiple of q is a false claim, not an unreadable one.
        let count = |json: &Json| match json {
            Json::Other(number) if *number >= u64::MAX as f64 => Ok(u64::MAX),
            _ => json.integer(),
        };
        let ciphertext = |json: &Json| self.ciphertext(json);
        let generation = self.syntax.dialect.generation();
        let (value, restated) = match generation {
            Generation::V1 => ("value", Some(json.field("message", ciphertext)?)),
            Generation::V1_91 => ("value", json.optional("message", ciphertext)?),
            Generation::V2 => ("b_over_m", Some(json.field("encrypted_vote", ciphertext)?)),
        };
        let (proof, shares) = match generation {
            Generation::V1 => (None, json.field("shares", |list| list.items(|json| self.share(json)))?),
            _ => (Some(json.field("proof", |json| self.decryption_proof(json))?), Vec::new()),
        };
        let (count, value) = (json.field("tally", count)?, self.element_at(json, value)?);
        Ok(OpenedSelection { id, count, value, restated, proof, shares })
    }

    fn share(&self, json: &Json) -> Read<Share> {
        let part = |key: &str, json: &Json| {
            Ok(RecoveredPart {
                filed_under: key.to_owned(),
                guardian: json.field("guardian_id", Json::label)?,
                absent_guardian: json.field("missing_guardian_id", Json::label)?,
                value: self.element_at(json, "share")?,
                key: self.element_at(json, "recovery_key")?,
                proof: json.field("proof", |json| self.decryption_proof(json))?,
            })
        };
        Ok(Share {
            guardian: json.field("guardian_id", Json::label)?,
            value: self.element_at(json, "share")?,
            proof: json.optional("proof", |json| self.decryption_proof(json))?,
            parts: json.optional("recovered_parts", |json| json.entries(part))?.unwrap_or_default(),
        })
    }

    fn decryption_proof(&self, json: &Json) -> Read<DecryptionProof> {
        Ok(DecryptionProof {
            a: self.commitment(json, "pad")?,
            b: self.commitment(json, "data")?,
            challenge: self.word_at(json, "challenge")?,
            response: self.word_at(json, "response")?,
        })
    }

    pub(super) fn contest_data(&self, json: &Json) -> Read<ContestData> {
        let c1 = json.field("c1", |json| self.bytes(json))?.into();
        Ok(ContestData { c0: self.element_at(json, "c0")?, c1, c2: self.word_at(json, "c2")? })
    }
}
