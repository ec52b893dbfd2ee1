//! What follows the ballots: the encrypted tally, shuffles, partial decryptions and the result.

use num_bigint::BigUint;

use super::archive::hash;
use super::{MANY_VALUES, Notation, Proof, Question, amount};
use crate::json::{self, Json, Read};
use crate::table::Word;

pub struct Totals {
    pub ballots: u64,
    pub weight: u64,
    pub tally: Word,
}

impl Totals {
    pub fn read(bytes: &[u8]) -> Read<Self> {
        let json = Json::parse(bytes, 64)?;
        let (ballots, weight) = (json.field("num_tallied", Json::integer)?, json.field("total_weight", amount)?);
        Ok(Self { ballots, weight, tally: json.field("encrypted_tally", hash)? })
    }
}

/// A trustee's number, from 1, and the hash of what it made.
pub struct Owned {
    pub owner: usize,
    pub payload: Word,
}

impl Owned {
    pub fn read(bytes: &[u8]) -> Read<Self> {
        let json = Json::parse(bytes, 64)?;
        Ok(Self { owner: json.field("owner", Json::integer)?, payload: json.field("payload", hash)? })
    }
}

/// Reads the cells of something that is shaped like the tally, question by question. A shuffled question has as many
/// as `rows` says, or any number.
fn cells<T>(
    json: &Json,
    questions: &[Question],
    rows: impl Fn(usize) -> Option<usize>,
    read: impl Fn(&Question, &Json) -> Read<T>,
) -> Read<Vec<Vec<T>>> {
    json.exactly(questions.len(), |index, json| {
        let question = &questions[index];
        let row = |json: &Json, count| json.exactly(count, |_, json| read(question, json));
        match (question, rows(index)) {
            (Question::Homomorphic { .. }, _) => row(json, question.ciphertexts()),
            (Question::Shuffled { .. }, Some(count)) => row(json, count),
            (Question::Shuffled { .. }, None) => json.items(|json| read(question, json)),
            (Question::Lists(lists), _) => {
                Ok(json.exactly(lists.len(), |list, json| row(json, lists[list]))?.into_iter().flatten().collect())
            }
        }
    })
}

/// α and β of each of a question's ciphertexts, side by side.
pub type Ciphertexts = Vec<u8>;

/// A short number is padded to full width, so a file of tiny ones would grow a hundredfold. Only the identity is
/// short in an honest file, and then among few elements.
fn parse<'a>(bytes: &'a [u8], notation: &Notation) -> Read<Json<'a>> {
    Json::parse(bytes, MANY_VALUES.min((1 << 17) + 8 * bytes.len() / notation.element_bytes))
}

impl Notation {
    fn ciphertext(&self, json: &Json) -> Read<Vec<u8>> {
        Ok([self.element_at(json, "alpha")?, self.element_at(json, "beta")?].concat())
    }

    /// The encrypted tally, by question.
    pub fn tally(&self, bytes: &[u8], questions: &[Question]) -> Read<Vec<Ciphertexts>> {
        let cells = cells(&parse(bytes, self)?, questions, |_| None, |_, json| self.ciphertext(json))?;
        Ok(cells.into_iter().map(|cells| cells.concat()).collect())
    }
}

/// One question's output and proof.
pub struct Shuffle {
    pub output: Ciphertexts,
    /// t1, t2, t3, t41 and t42, then s1 to s4.
    pub commitments: Vec<Vec<u8>>,
    pub replies: Vec<BigUint>,
    /// t̂, ŝ and s'.
    pub chain_commitments: Vec<u8>,
    pub chain_replies: Vec<BigUint>,
    pub row_replies: Vec<BigUint>,
    /// c and ĉ.
    pub permutation: Vec<u8>,
    pub chain: Vec<u8>,
}

impl Shuffle {
    /// `rows` has the length of each shuffled question.
    pub fn read(bytes: &[u8], notation: &Notation, rows: &[usize]) -> Read<Vec<Self>> {
        let json = parse(bytes, notation)?;
        let output =
            |index: usize, json: &Json| Ok(json.exactly(rows[index], |_, it| notation.ciphertext(it))?.concat());
        let mut outputs = json.field("ciphertexts", |json| json.exactly(rows.len(), output))?;
        let proof =
            |index: usize, json: &Json| Self::proof(json, notation, rows[index], std::mem::take(&mut outputs[index]));
        json.field("proofs", |json| json.exactly(rows.len(), proof))
    }

    fn proof(json: &Json, notation: &Notation, rows: usize, output: Ciphertexts) -> Read<Self> {
        let element = |json: &Json| notation.element(json.text()?);
        let scalar = |json: &Json| notation.scalar(json.text()?);
        let elements = |json: &Json| Ok(json.exactly(rows, |_, json| element(json))?.concat());
        let scalars = |json: &Json| json.exactly(rows, |_, json| scalar(json));
        let parts = json.exactly(4, |_, json| Ok(json))?;
        let (t, s) = (parts[0].exactly(5, |_, json| Ok(json))?, parts[1].exactly(6, |_, json| Ok(json))?);
        let t4 = t[3].exactly(2, |_, json| Ok(json))?;
        Ok(Self {
            output,
            commitments: t[..3].iter().chain(&t4).map(|json| element(json)).collect::<Read<_>>()?,
            replies: s[..4].iter().map(|json| scalar(json)).collect::<Read<_>>()?,
            chain_commitments: elements(t[4])?,
            chain_replies: scalars(s[4])?,
            row_replies: scalars(s[5])?,
            permutation: elements(parts[2])?,
            chain: elements(parts[3])?,
        })
    }
}

/// A partial decryption, by question and cell.
pub struct Share {
    pub factors: Vec<Vec<Vec<u8>>>,
    pub proofs: Vec<Vec<Proof>>,
}

impl Share {
    /// `rows` has the number of each question's cells.
    pub fn read(bytes: &[u8], notation: &Notation, questions: &[Question], rows: &[usize]) -> Read<Self> {
        let (json, rows) = (parse(bytes, notation)?, |index: usize| Some(rows[index]));
        let factors = |json: &Json| cells(json, questions, rows, |_, json| notation.element(json.text()?));
        let proofs = |json: &Json| cells(json, questions, rows, |_, json| notation.proof(json));
        Ok(Self {
            factors: json.field("decryption_factors", factors)?,
            proofs: json.field("decryption_proofs", proofs)?,
        })
    }
}

/// Refuses a result with more numbers than can be read, which is no fault of the election.
pub fn check_result_size(bytes: &[u8]) -> crate::Result<()> {
    match json::count(bytes, b',') + json::count(bytes, b'[') + 8 > MANY_VALUES {
        true => Err(crate::Error::refused("the result", format_args!("it may have at most {MANY_VALUES} values"))),
        false => Ok(()),
    }
}

/// The result as the record has it, and by question and cell: a count, or a shuffled ballot's numbers.
pub fn result(bytes: &[u8], questions: &[Question], rows: &[usize]) -> Read<(serde_json::Value, Vec<Vec<Vec<u64>>>)> {
    let cell = |question: &Question, json: &Json| match question {
        Question::Shuffled { answers } => json.exactly(*answers, |_, json| json.integer()),
        _ => Ok(vec![amount(json)?]),
    };
    let json = Json::parse(bytes, MANY_VALUES)?;
    let cells = json.field("result", |json| cells(json, questions, |index| Some(rows[index]), cell))?;
    let mut whole: serde_json::Value = serde_json::from_str(json::text(bytes)?).map_err(json::syntax)?;
    Ok((whole["result"].take(), cells))
}
