//! One line of cast or audited ballots.

use chrono::NaiveDateTime;
use num_bigint::BigUint;
use serde::{Deserialize, Serialize};

use super::canonical::{Spacing, digest};
use super::{Description, FEW_VALUES, Question, element, hash, number};
use crate::json::{Flaw, Json, Read};
use crate::spelling::sha256;
use crate::table::Word;

/// What opens an audited ballot. Its tracker does not cover them.
const OPENING: [&str; 2] = ["answer", "randomness"];

/// What the server says about a vote. A line may have the vote alone.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Envelope {
    /// As it is stated, or else as it is computed.
    pub tracker: Option<Word>,
    /// The SHA-256 of the voter's uuid.
    pub voter: Option<Word>,
    pub voter_hash: Option<Word>,
    /// In nanoseconds.
    pub cast_at: Option<i64>,
}

/// A vote that has the election's shape. Nothing else about it has been checked.
#[derive(Default)]
pub struct Ballot {
    pub names_election: bool,
    /// Whether the stated tracker is the vote's, if there is one.
    pub tracker_holds: Option<bool>,
    /// α and β of each choice, then A and B of each branch. A question's choices have their proofs before its total.
    pub elements: Vec<u8>,
    /// The challenge and response of each branch.
    pub scalars: Vec<[BigUint; 2]>,
    /// Of each proof: its commitments with commas between them.
    pub transcripts: Vec<String>,
    /// If it is audited, the randomness and the mark of each choice.
    pub opening: Vec<(BigUint, bool)>,
}

/// Nothing for a form that no server is known to write. That matters only if the voter has several ballots.
fn time(json: &Json) -> Read<Option<i64>> {
    let time = NaiveDateTime::parse_from_str(&json.text()?.replacen('T', " ", 1), "%Y-%m-%d %H:%M:%S%.f");
    Ok(time.ok().and_then(|time| time.and_utc().timestamp_nanos_opt()))
}

/// Whether this is the server's reply about someone who did not vote.
fn is_abstention(json: &Json) -> bool {
    let has_null_vote = matches!(json, Json::Object(fields) if fields.iter().any(|it| matches!(it, (key, Json::Null) if key == "vote")));
    has_null_vote && ["cast_at", "vote_hash", "answers"].iter().all(|key| !json.has(key))
}

impl Ballot {
    /// The envelope has as much as could be read. Nothing if the line says that there is no ballot.
    pub fn read(line: &[u8], election: &Description, audited: bool) -> Option<(Envelope, Read<Self>)> {
        let mut envelope = Envelope::default();
        let mut read = |json: Json| {
            envelope.tracker = json.optional("vote_hash", hash)?;
            envelope.voter = json.optional("voter_uuid", Json::text)?.map(sha256);
            (envelope.voter_hash, envelope.cast_at) =
                (json.optional("voter_hash", hash)?, json.optional("cast_at", time)?.flatten());
            let vote = if audited && !json.has("vote") { &json } else { json.field("vote", Ok)? };
            let mut ballot = Self::vote(vote, election, audited, line.len())?;
            let tracker = |spacing| digest(vote, spacing, if audited { &OPENING } else { &[] });
            let is_ours = |stated| stated == tracker(Spacing::Compact) || stated == tracker(Spacing::Spaced);
            ballot.tracker_holds = envelope.tracker.map(is_ours);
            envelope.tracker.get_or_insert_with(|| tracker(Spacing::Compact));
            Ok(ballot)
        };
        let json = Some(Json::parse(line, FEW_VALUES)).filter(|json| !json.as_ref().is_ok_and(is_abstention))?;
        let ballot = json.and_then(&mut read);
        Some((envelope, ballot))
    }

    fn vote(json: &Json, election: &Description, audited: bool, bytes: usize) -> Read<Self> {
        let (uuid, fingerprint) = (json.field("election_uuid", Json::text)?, json.field("election_hash", Json::text)?);
        let names_election = uuid == election.uuid && fingerprint == election.fingerprint;
        let ballot = Self { names_election, ..Self::default() };
        let mut reader = Reader { ballot, commitments: Vec::with_capacity(bytes / 2), width: election.element_bytes() };
        let answer = |index: usize, json: &Json| reader.answer(json, &election.questions[index], audited);
        json.field("answers", |json| json.exactly(election.questions.len(), answer))?;
        reader.ballot.elements.extend(reader.commitments);
        // A short number is padded to full width. Real elements take fewer bytes than their text.
        if reader.ballot.elements.len() > 2 * bytes + 4096 {
            return Err(Flaw::new("far too many of its numbers are tiny"));
        }
        Ok(reader.ballot)
    }
}

struct Reader {
    ballot: Ballot,
    commitments: Vec<u8>,
    width: usize,
}

impl Reader {
    fn answer(&mut self, json: &Json, question: &Question, audited: bool) -> Read<()> {
        let (count, width, halves) = (question.answers.len(), self.width, &mut self.ballot.elements);
        let choice = |_, json: &Json| {
            ["alpha", "beta"].iter().try_for_each(|key| json.field(key, |it| element(it, width, halves)))
        };
        json.field("choices", |json| json.exactly(count, choice))?;
        json.field("individual_proofs", |json| json.exactly(count, |_, json| self.proof(json, 2)))?;
        if let Some((min, max)) = question.limits {
            json.field("overall_proof", |json| self.proof(json, (max - min) as usize + 1))?;
        }
        if audited {
            let mut marks = vec![false; count];
            let mark = |json: &Json| {
                let index = if let Json::Text(text) = json { text.parse().ok() } else { json.integer::<usize>().ok() };
                index
                    .and_then(|index| marks.get_mut(index))
                    .map(|mark| *mark = true)
                    .ok_or_else(|| Flaw::new("no such answer"))
            };
            json.field("answer", |json| json.items(mark))?;
            let randomness = json.field("randomness", |json| json.exactly(count, |_, json| number(json)))?;
            self.ballot.opening.extend(randomness.into_iter().zip(marks));
        }
        Ok(())
    }

    fn proof(&mut self, json: &Json, branches: usize) -> Read<()> {
        let mut texts = Vec::new();
        json.exactly(branches, |_, json| {
            self.ballot.scalars.push([json.field("challenge", number)?, json.field("response", number)?]);
            let mut commitment =
                |json| element(json, self.width, &mut self.commitments).and(json.text()).map(|text| texts.push(text));
            json.field("commitment", |json| ["A", "B"].iter().try_for_each(|key| json.field(key, &mut commitment)))
        })?;
        self.ballot.transcripts.push(texts.join(","));
        Ok(())
    }
}
