//! Encrypted ballots, in one shape for all dialects, and the files that say how devices chained them.

use arrow_array::UInt32Array;
use serde::{Deserialize, Serialize};

use super::numbers::{Numbers, hex_bytes};
use super::{Generation, MAX_BALLOT_VALUES, MAX_VALUES, Syntax, name_from_path};
use crate::json::{Flaw, Json, Read};
use crate::table::{ByteBuf, Cell, Element, Word, cells, table};

/// The largest file about one ballot: some 4,000 selections in the wordiest dialect.
pub const MAX_BALLOT_BYTES: u64 = 32 << 20;

/// Less than twice the text of a real branch, which has two numbers of 43 characters or more.
const BRANCH_ROOM: usize = 192;

pub(super) const EMPTY_CONTEST: &str = "a contest has no selections";

table! {
    /// A field that a dialect lacks is null.
    Ballot, Ballots {
        id: String,
        style: String,
        state: State,
        /// The manifest hash before 2.0, then the extended base hash.
        election: Word,
        code: Word,
        hash: Option<Word>,
        code_seed: Option<Word>,
        timestamp: Option<u64>,
        code_aux: Option<ByteBuf>,
        preencrypted: bool,
        contests: Vec<Contest>,
    }

    Contest, Contests {
        id: String,
        order: u32,
        description_hash: Option<Word>,
        hash: Word,
        /// The product of the selections' ciphertexts, as the ballot states it.
        alpha: Option<Element>,
        beta: Option<Element>,
        proof: Proof,
        /// The encrypted contest data of dialect 2.0.
        data_c0: Option<Element>,
        data_c1: Option<ByteBuf>,
        data_c2: Option<Word>,
        selections: Vec<Selection>,
    }

    Selection, Selections {
        id: String,
        order: u32,
        description_hash: Option<Word>,
        hash: Option<Word>,
        placeholder: bool,
        alpha: Element,
        beta: Element,
        proof: Proof,
    }

    /// That a ciphertext holds the value of one of the branches.
    Proof, Proofs {
        /// The sum of the branches' challenges, where the dialect states it.
        challenge: Option<Word>,
        branches: Vec<Branch>,
    }

    Branch, Branches {
        value: u32,
        /// The commitments, where the dialect states them.
        a: Option<Element>,
        b: Option<Element>,
        challenge: Word,
        response: Word,
    }
}

/// What became of a ballot.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    Cast = 1,
    /// Opened, and not counted.
    Challenged = 2,
    /// Neither opened nor counted.
    Discarded = 3,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            State::Cast => "cast",
            State::Challenged => "challenged",
            State::Discarded => "discarded",
        }
    }
}

cells! {
    State => UInt32Array, None, |cells, _| cells.map(|cell| cell.map(|&state| state as u32)).collect();
}

impl Ballots {
    pub fn new<'a>(rows: impl IntoIterator<Item = &'a Ballot>, element_bytes: usize) -> Self {
        Ballot::column(&rows.into_iter().map(Some).collect::<Vec<_>>(), element_bytes)
    }

    pub fn rows(&self) -> usize {
        self.contests.rows()
    }

    pub fn state(&self, ballot: usize) -> State {
        match self.state.value(ballot) {
            1 => State::Cast,
            2 => State::Challenged,
            _ => State::Discarded,
        }
    }
}

/// A file about one ballot that is not well formed.
#[derive(Debug, Clone)]
pub struct Unreadable {
    /// The ballot's id, or else the one in the file's name.
    pub name: String,
    pub flaw: Flaw,
}

/// An encryption device of the 1.x dialects.
#[derive(Debug, Clone)]
pub struct Device {
    pub id: u64,
    pub session: u64,
    pub launch_code: u64,
    pub location: String,
}

/// One device's ballots in the order of encryption, in dialect 2.0.
#[derive(Debug, Clone)]
pub struct Chain {
    pub device: String,
    pub ballot_ids: Vec<String>,
    pub last_code: Option<Word>,
    pub closing_hash: Option<Word>,
}

impl Syntax {
    pub fn ballot(self, path: &str, bytes: &[u8]) -> Result<Ballot, Unreadable> {
        let id = if self.dialect.generation() == Generation::V2 { "ballot_id" } else { "object_id" };
        self.about_one_ballot(path, bytes, id, |numbers, json| numbers.ballot(json, id))
    }

    pub(super) fn about_one_ballot<T>(
        self,
        path: &str,
        bytes: &[u8],
        id: &str,
        read: impl FnOnce(&Numbers, &Json) -> Read<T>,
    ) -> Result<T, Unreadable> {
        let by_path = || name_from_path(path).to_owned();
        let json = Json::parse(bytes, MAX_BALLOT_VALUES).map_err(|flaw| Unreadable { name: by_path(), flaw })?;
        read(&Numbers::new(self, bytes.len()), &json)
            .map_err(|flaw| Unreadable { name: json.field(id, Json::label).unwrap_or_else(|_| by_path()), flaw })
    }

    pub fn device(self, bytes: &[u8]) -> Read<Device> {
        let json = Json::parse(bytes, MAX_BALLOT_VALUES)?;
        Ok(Device {
            id: json.field("device_id", Json::integer)?,
            session: json.field("session_id", Json::integer)?,
            launch_code: json.field("launch_code", Json::integer)?,
            location: json.field("location", Json::label)?,
        })
    }

    pub fn chain(self, bytes: &[u8]) -> Read<Chain> {
        let (numbers, json) = (Numbers::new(self, bytes.len()), Json::parse(bytes, MAX_VALUES)?);
        Ok(Chain {
            device: json.field("encrypting_device", Json::label)?,
            ballot_ids: json.field("ballot_ids", |list| list.items(Json::label))?,
            last_code: json.optional("last_confirmation_code", |json| numbers.word(json))?,
            closing_hash: json.optional("closing_hash", |json| numbers.word(json))?,
        })
    }
}

impl Numbers {
    fn generation(&self) -> Generation {
        self.syntax.dialect.generation()
    }

    /// A field that the dialects before 2.0 must have.
    fn before_v2<T>(&self, read: impl FnOnce() -> Read<T>) -> Read<Option<T>> {
        (self.generation() != Generation::V2).then(read).transpose()
    }

    fn ballot(&self, json: &Json, id: &str) -> Read<Ballot> {
        let v2 = self.generation() == Generation::V2;
        let code_aux = || json.field("code_baux", hex_bytes).map(ByteBuf::from);
        Ok(Ballot {
            id: json.field(id, Json::label)?,
            style: json.field(if v2 { "ballot_style_id" } else { "style_id" }, Json::label)?,
            state: json.field("state", |json| self.state(json))?,
            election: self.word_at(json, if v2 { "election_id" } else { "manifest_hash" })?,
            code: self.word_at(json, if v2 { "confirmation_code" } else { "code" })?,
            hash: self.before_v2(|| self.word_at(json, "crypto_hash"))?,
            code_seed: self.before_v2(|| self.word_at(json, "code_seed"))?,
            timestamp: self.before_v2(|| json.field("timestamp", Json::integer))?,
            code_aux: v2.then(code_aux).transpose()?,
            preencrypted: v2 && json.optional("is_preencrypt", Json::flag)? == Some(true),
            contests: json.field("contests", |list| list.items(|json| self.contest(json)))?,
        })
    }

    fn state(&self, json: &Json) -> Read<State> {
        match (self.generation(), json) {
            (Generation::V1 | Generation::V1_91, Json::Integer(1)) => Ok(State::Cast),
            (Generation::V1 | Generation::V1_91, Json::Integer(2)) => Ok(State::Challenged),
            (Generation::V1_91, Json::Integer(3)) => Ok(State::Discarded),
            (Generation::V2, Json::Text(name)) if name == "CAST" => Ok(State::Cast),
            (Generation::V2, Json::Text(name)) if name == "CHALLENGED" || name == "SPOILED" => Ok(State::Challenged),
            _ => Err(Flaw::new("the ballot is neither cast nor challenged")),
        }
    }

    fn contest(&self, json: &Json) -> Read<Contest> {
        let v2 = self.generation() == Generation::V2;
        let total = |json: &Json| self.ciphertext(json);
        let (total, data) = match self.generation() {
            Generation::V1 => (Some(json.field("ciphertext_accumulation", total)?), None),
            Generation::V1_91 => (json.optional("ciphertext_accumulation", total)?, None),
            Generation::V2 => (None, json.optional("encrypted_contest_data", |json| self.contest_data(json))?),
        };
        let proof = |json: &Json| match self.generation() {
            Generation::V1 => self.constant_proof(json),
            Generation::V1_91 => self.numbered_proof(json),
            Generation::V2 => self.range_proof(json),
        };
        let (alpha, beta) = total.map(|total| (total.alpha, total.beta)).unzip();
        let selections = if v2 { "selections" } else { "ballot_selections" };
        Ok(Contest {
            id: json.field(if v2 { "contest_id" } else { "object_id" }, Json::label)?,
            order: json.field("sequence_order", Json::integer)?,
            description_hash: self.before_v2(|| self.word_at(json, "description_hash"))?,
            hash: self.word_at(json, if v2 { "contest_hash" } else { "crypto_hash" })?,
            alpha,
            beta,
            proof: json.field("proof", proof)?,
            data_c2: data.as_ref().map(|data| data.c2),
            data_c1: data.as_ref().map(|data| data.c1.clone()),
            data_c0: data.map(|data| data.c0),
            selections: json.field(selections, |list| match list.items(|json| self.selection(json))? {
                selections if selections.is_empty() => Err(Flaw::new(EMPTY_CONTEST)),
                selections => Ok(selections),
            })?,
        })
    }

    fn selection(&self, json: &Json) -> Read<Selection> {
        let v2 = self.generation() == Generation::V2;
        let vote = json.field(if v2 { "encrypted_vote" } else { "ciphertext" }, |json| self.ciphertext(json))?;
        Ok(Selection {
            id: json.field(if v2 { "selection_id" } else { "object_id" }, Json::label)?,
            order: json.field("sequence_order", Json::integer)?,
            description_hash: self.before_v2(|| self.word_at(json, "description_hash"))?,
            hash: self.before_v2(|| self.word_at(json, "crypto_hash"))?,
            placeholder: json.optional("is_placeholder_selection", Json::flag)? == Some(true),
            alpha: vote.alpha,
            beta: vote.beta,
            proof: json.field("proof", |json| if v2 { self.range_proof(json) } else { self.zero_or_one(json) })?,
        })
    }

    /// An element that dialect 1.91 may leave out.
    pub(super) fn commitment(&self, json: &Json, key: &str) -> Read<Option<Element>> {
        match self.generation() {
            Generation::V1 => self.element_at(json, key).map(Some),
            Generation::V1_91 => json.optional(key, |json| self.element(json)),
            Generation::V2 => Ok(None),
        }
    }

    fn branch(&self, json: &Json, value: u32, [a, b, challenge, response]: [&str; 4]) -> Read<Branch> {
        self.take_room(BRANCH_ROOM)?;
        Ok(Branch {
            value,
            a: self.commitment(json, a)?,
            b: self.commitment(json, b)?,
            challenge: self.word_at(json, challenge)?,
            response: self.word_at(json, response)?,
        })
    }

    fn stated_challenge(&self, json: &Json) -> Read<Option<Word>> {
        match self.generation() {
            Generation::V1 => self.word_at(json, "challenge").map(Some),
            _ => json.optional("challenge", |json| self.word(json)),
        }
    }

    fn zero_or_one(&self, json: &Json) -> Read<Proof> {
        let zero = ["proof_zero_pad", "proof_zero_data", "proof_zero_challenge", "proof_zero_response"];
        let one = ["proof_one_pad", "proof_one_data", "proof_one_challenge", "proof_one_response"];
        let branches = vec![self.branch(json, 0, zero)?, self.branch(json, 1, one)?];
        Ok(Proof { challenge: self.stated_challenge(json)?, branches })
    }

    fn constant_proof(&self, json: &Json) -> Read<Proof> {
        let branch = self.branch(json, json.field("constant", Json::integer)?, PLAIN_BRANCH)?;
        Ok(Proof { challenge: Some(branch.challenge), branches: vec![branch] })
    }

    /// `proofs` is a list of `[value, branch]`.
    fn numbered_proof(&self, json: &Json) -> Read<Proof> {
        let pair = |json: &Json| match json.items(Ok)?[..] {
            [value, branch] => self.branch(branch, value.integer()?, PLAIN_BRANCH),
            _ => Err(Flaw::new("expected a value and its branch")),
        };
        Ok(Proof { challenge: self.stated_challenge(json)?, branches: json.field("proofs", |list| list.items(pair))? })
    }

    /// `proofs` has the branches for 0, 1, and so on.
    fn range_proof(&self, json: &Json) -> Read<Proof> {
        let mut branches = json.field("proofs", |list| list.items(|json| self.branch(json, 0, PLAIN_BRANCH)))?;
        branches.iter_mut().zip(0..).for_each(|(branch, value)| branch.value = value);
        Ok(Proof { challenge: None, branches })
    }
}

const PLAIN_BRANCH: [&str; 4] = ["pad", "data", "challenge", "response"];
