//! The election, its trustees, its voters and its result.

use std::collections::HashSet;

use num_bigint::BigUint;
use serde::{Deserialize, Serialize};

use super::canonical::Spacing::Spaced;
use super::canonical::digest;
use super::{FEW_VALUES, MANY_VALUES, Part, element, hash, number};
use crate::json::{self, Flaw, Json, Read};
use crate::spelling::{base64, sha256};
use crate::table::Word;
use crate::{Error, Result, belenios};

/// The most choices on a ballot, and the most totals that its questions allow.
const MAX_CHOICES: usize = 4096;
const MAX_TRUSTEES: usize = 100;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Question {
    pub text: String,
    pub answers: Vec<String>,
    /// The least and the most choices. Without a most, Helios proves no least either.
    pub limits: Option<(u32, u32)>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Description {
    pub uuid: String,
    pub name: String,
    /// Of the bytes as they were served.
    pub fingerprint: String,
    /// What it would be if they were written as a server writes them.
    pub usual_fingerprint: String,
    /// p, q and g.
    pub group: [BigUint; 3],
    pub key: BigUint,
    pub questions: Vec<Question>,
    pub voters_hash: Option<Word>,
}

fn group(key: &Json) -> Read<[BigUint; 3]> {
    Ok([key.field("p", number)?, key.field("q", number)?, key.field("g", number)?])
}

fn question(json: &Json) -> Read<Question> {
    let (min, max) = (json.optional("min", Json::integer)?.unwrap_or(0), json.optional("max", Json::integer)?);
    if max.is_some_and(|max| max < min) {
        return Err(Flaw::new("min exceeds max"));
    }
    let (text, answers) =
        (json.field("question", Json::caption)?, json.field("answers", |it| it.items(Json::caption))?);
    Ok(Question { text, answers, limits: max.map(|max| (min, max)) })
}

/// The refusal, by name, of what only looks like a v3 election.
fn refusal(json: &Json) -> Read<Option<Error>> {
    let unsupported = |what: &str| Error::Unsupported(format!("{what} is not supported"));
    let key = json.field("public_key", Ok)?;
    if key.has("group") || json.has("group") {
        return Ok(Some(belenios::unsupported(json.optional("version", Json::integer)?.unwrap_or(0))));
    }
    if !key.field("p", Json::text)?.bytes().all(|byte| byte.is_ascii_digit()) {
        return Ok(Some(unsupported("Helios v4, whose numbers are in Base64,")));
    }
    let kinds = json.field("questions", |json| json.items(|it| it.field("tally_type", Json::caption)))?;
    let other = kinds.iter().find(|kind| *kind != "homomorphic");
    Ok(other.map(|kind| unsupported(&format!("the Helios tally type \"{kind}\""))))
}

impl Description {
    /// Nothing if the file is about something else.
    pub fn read(bytes: &[u8]) -> Result<Option<Self>> {
        let in_file = |flaw: Flaw| flaw.in_file(Part::Election.name());
        let json = Json::parse(bytes, FEW_VALUES).map_err(in_file)?;
        if !json.has("questions") {
            return Ok(None);
        }
        refusal(&json).map_err(in_file)?.map_or(Ok(()), Err)?;
        let read = || {
            Ok(Self {
                uuid: json.field("uuid", Json::label)?,
                name: json.field("name", Json::caption)?,
                fingerprint: base64(&sha256(json::text(bytes)?.trim_ascii())),
                usual_fingerprint: base64(&digest(&json, Spaced, &[])),
                group: json.field("public_key", group)?,
                key: json.field("public_key", |key| key.field("y", number))?,
                questions: json.field("questions", |json| json.items(question))?,
                voters_hash: json.optional("voters_hash", hash)?,
            })
        };
        let election = read().map_err(in_file)?;
        let totals = election.questions.iter().map(|it| it.limits.map_or(1, |(min, max)| (max - min) as usize + 1));
        if election.choices().max(totals.sum()) > MAX_CHOICES {
            let cause = format!("a ballot may have at most {MAX_CHOICES} choices, and allow as many totals");
            return Err(Error::refused(Part::Election.name(), cause));
        }
        Ok(Some(election))
    }

    pub fn choices(&self) -> usize {
        self.questions.iter().map(|question| question.answers.len()).sum()
    }

    pub fn element_bytes(&self) -> usize {
        self.group[0].bits().div_ceil(8) as usize
    }

    /// Reads a value for each answer of each question, into one list.
    fn cells<T>(&self, json: &Json, read: impl Fn(&Json) -> Read<T>) -> Read<Vec<T>> {
        let row = |index: usize, json: &Json| json.exactly(self.questions[index].answers.len(), |_, json| read(json));
        Ok(json.exactly(self.questions.len(), row)?.into_iter().flatten().collect())
    }

    fn element(&self, json: &Json) -> Read<Vec<u8>> {
        let mut bytes = Vec::new();
        element(json, self.element_bytes(), &mut bytes).map(|()| bytes)
    }
}

/// An element, with a proof about its logarithm: a key with A, or a decryption factor with A and B.
pub struct Factor {
    pub element: Vec<u8>,
    pub commitments: Vec<Vec<u8>>,
    pub challenge: BigUint,
    pub response: BigUint,
}

impl Factor {
    fn new(element: Vec<u8>, proof: &Json, commitments: impl Fn(&Json) -> Read<Vec<Vec<u8>>>) -> Read<Self> {
        let (challenge, response) = (proof.field("challenge", number)?, proof.field("response", number)?);
        Ok(Self { element, commitments: proof.field("commitment", commitments)?, challenge, response })
    }
}

/// Its name and address are not read.
pub struct Trustee {
    pub group: [BigUint; 3],
    pub key: Factor,
    /// Whether the stated hash is the key's, if there is one.
    pub hash_holds: Option<bool>,
    /// For each choice, if it has decrypted.
    pub factors: Option<Read<Vec<Factor>>>,
}

impl Trustee {
    /// Each trustee by itself, so that a malformed one fails as that trustee.
    pub fn read_all(bytes: &[u8], election: &Description) -> Result<Vec<Read<Self>>> {
        let name = Part::Trustees.name();
        let json = Json::parse(bytes, MANY_VALUES.min((1 << 17) + bytes.len() / 16)).map_err(|it| it.in_file(name))?;
        let trustees = json.items(Ok).map_err(|flaw| flaw.in_file(name))?;
        if trustees.len() > MAX_TRUSTEES {
            return Err(Error::refused(name, format_args!("there may be at most {MAX_TRUSTEES} trustees")));
        }
        Ok(trustees.into_iter().map(|json| Self::read(json, election)).collect())
    }

    fn read(json: &Json, election: &Description) -> Read<Self> {
        let (public, element) = (json.field("public_key", Ok)?, |json: &Json| election.element(json));
        let y = json.field("public_key", |key| key.field("y", element))?;
        let factors = || {
            let factors = json.field("decryption_factors", |json| election.cells(json, element))?;
            let pair = |json: &Json| Ok(vec![json.field("A", element)?, json.field("B", element)?]);
            let proofs =
                json.field("decryption_proofs", |json| election.cells(json, |it| Factor::new(Vec::new(), it, pair)))?;
            Ok(factors.into_iter().zip(proofs).map(|(element, proof)| Factor { element, ..proof }).collect())
        };
        Ok(Self {
            group: json.field("public_key", group)?,
            key: json.field("pok", |proof| Factor::new(y, proof, |json| Ok(vec![element(json)?])))?,
            hash_holds: json.optional("public_key_hash", hash)?.map(|hash| hash == digest(public, Spaced, &[])),
            factors: (json.has("decryption_factors") || json.has("decryption_proofs")).then(factors),
        })
    }
}

/// Only hashes are kept, and no name.
pub struct Voters {
    /// Of each voter: the SHA-256 of its uuid, its own hash, and whether it names the election.
    pub voters: Vec<(Word, Word, bool)>,
    /// That of the whole list.
    pub hash: Word,
    /// The voters whose alias, or type and id, an earlier one has.
    pub namesakes: Vec<usize>,
}

impl Voters {
    pub fn read(bytes: &[u8], election: &Description) -> Result<Self> {
        let (mut people, mut namesakes, mut indices) = (HashSet::new(), Vec::new(), 0..);
        let voter = |json: &Json| {
            let [alias, kind, id] =
                ["alias", "voter_type", "voter_id_hash"].map(|key| json.field(key, Json::text).ok());
            let is_repeated = alias.or(id).is_some() && !people.insert(sha256(format!("{:?}", (alias, kind, id))));
            namesakes.extend(indices.next().filter(|_| is_repeated));
            let is_ours = json.field("election_uuid", Json::text)? == election.uuid;
            Ok((sha256(json.field("uuid", Json::text)?), digest(json, Spaced, &[]), is_ours))
        };
        let in_file = |flaw: Flaw| flaw.in_file(Part::Voters.name());
        let json = Json::parse(bytes, MANY_VALUES).map_err(in_file)?;
        Ok(Self { voters: json.items(voter).map_err(in_file)?, hash: digest(&json, Spaced, &[]), namesakes })
    }
}

/// The count of each choice. The outer error is a file that is not JSON, and the inner one the result's fault.
pub fn result(bytes: &[u8], election: &Description) -> Result<Read<Vec<u64>>> {
    let json = Json::parse(bytes, FEW_VALUES).map_err(|flaw| flaw.in_file(Part::Result.name()))?;
    Ok(election.cells(&json, |json| json.integer()))
}
