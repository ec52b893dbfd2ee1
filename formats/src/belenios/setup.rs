//! What the first event refers to: the election, its trustees and its credentials.

use serde::{Deserialize, Serialize};

use super::archive::hash;
use super::{FEW_VALUES, Notation, Proof, unsupported, whole};
use crate::json::{self, Flaw, Json, Read};
use crate::spelling::{base64, sha256};
use crate::table::Word;
use crate::{Error, Result};

/// The most ciphertexts on a ballot, and the most totals that its questions allow.
const MAX_CHOICES: usize = 4096;
const MAX_TRUSTEES: usize = 100;

/// The hashes of the files.
pub struct Setup {
    pub election: Word,
    pub trustees: Word,
    pub credentials: Word,
    pub certificate: Option<Word>,
}

impl Setup {
    pub fn read(bytes: &[u8]) -> Read<Self> {
        let json = Json::parse(bytes, 64)?;
        let [election, trustees, credentials] =
            ["election", "trustees", "credentials"].map(|key| json.field(key, hash));
        let certificate = json.optional("credentials_certificate", hash)?;
        Ok(Self { election: election?, trustees: trustees?, credentials: credentials?, certificate })
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Question {
    Homomorphic {
        answers: usize,
        blank: bool,
        min: u32,
        max: u32,
    },
    /// Non-homomorphic: one ciphertext holds a byte for each answer.
    Shuffled {
        answers: usize,
    },
    /// The length of each row: the list itself, then its candidates.
    Lists(Vec<usize>),
}

impl Question {
    fn read(json: &Json) -> Read<Self> {
        let labels = |json: &Json| json.items(|label| label.text().map(drop)).map(|labels| labels.len());
        let question = match json.optional("type", Json::text)? {
            None => Self::Homomorphic {
                answers: json.field("answers", labels)?,
                blank: json.optional("blank", Json::flag)?.unwrap_or(false),
                min: json.field("min", Json::integer)?,
                max: json.field("max", Json::integer)?,
            },
            Some("NonHomomorphic") => {
                Self::Shuffled { answers: json.field("value", |it| it.field("answers", labels))? }
            }
            Some("Lists") => Self::Lists(json.field("value", |it| it.field("answers", |rows| rows.items(labels)))?),
            Some(other) => return Err(Flaw::new(format_args!("the type \"{other:.80}\" is not supported"))),
        };
        match &question {
            Self::Homomorphic { min, max, .. } if min > max => Err(Flaw::new("min exceeds max")),
            Self::Lists(rows) if rows.contains(&0) => Err(Flaw::new("a list has no name")),
            _ => Ok(question),
        }
    }

    /// How many ciphertexts an answer has.
    pub fn ciphertexts(&self) -> usize {
        match self {
            Self::Homomorphic { answers, blank, .. } => answers + usize::from(*blank),
            Self::Shuffled { .. } => 1,
            Self::Lists(rows) => rows.iter().sum(),
        }
    }

    pub fn is_shuffled(&self) -> bool {
        matches!(self, Self::Shuffled { .. })
    }
}

/// What is shown must be what is checked, so the question's type decides which fields count.
fn labels(question: &Question, json: &Json) -> Read<(String, Vec<String>)> {
    let (json, blank) = match question {
        Question::Homomorphic { blank, .. } => (json, blank.then(|| "(blank)".to_owned())),
        _ => (json.field("value", Ok)?, None),
    };
    let names = |json: &Json| {
        let Json::List(_) = json else { return Ok(vec![json.caption()?]) };
        let row = json.items(Json::caption)?;
        let name =
            |(index, name): (usize, &String)| if index == 0 { name.clone() } else { format!("{} / {name}", row[0]) };
        Ok(row.iter().enumerate().map(name).collect())
    };
    let names = blank.into_iter().chain(json.field("answers", |json| json.items(names))?.into_iter().flatten());
    Ok((json.field("question", Json::caption)?, names.collect()))
}

/// The election's own file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Description {
    pub uuid: String,
    pub name: String,
    pub group: String,
    pub key: String,
    pub questions: Vec<Question>,
    /// Each question's text, and a name for each of its choices.
    pub labels: Vec<(String, Vec<String>)>,
    /// Of the bytes as they are stored.
    pub fingerprint: String,
}

impl Description {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let in_file = |flaw: Flaw| flaw.in_file("the election");
        let json = Json::parse(bytes, FEW_VALUES).map_err(in_file)?;
        match json.optional("version", Json::integer).map_err(in_file)?.unwrap_or(0) {
            1 => {}
            version => return Err(unsupported(version)),
        }
        let read = || {
            Ok(Self {
                uuid: json.field("uuid", Json::label)?,
                name: json.field("name", Json::caption)?,
                group: json.field("group", Json::label)?,
                key: json.field("public_key", Json::text)?.to_owned(),
                questions: json.field("questions", |json| json.items(Question::read))?,
                labels: Vec::new(),
                fingerprint: base64(&sha256(bytes)),
            })
        };
        let mut election = read().map_err(in_file)?;
        let totals = |question: &Question| match question {
            Question::Homomorphic { min, max, .. } => (max - min) as usize + 1,
            _ => 1,
        };
        let sizes = [Question::ciphertexts, totals].map(|size| election.questions.iter().map(size).sum::<usize>());
        if sizes.iter().any(|&size| size > MAX_CHOICES) {
            let cause = format!("a ballot may have at most {MAX_CHOICES} choices, and allow as many totals");
            return Err(Error::refused("the election", cause));
        }
        let labels =
            |json: &Json| json.exactly(election.questions.len(), |at, json| labels(&election.questions[at], json));
        election.labels = json.field("questions", labels).map_err(in_file)?;
        Ok(election)
    }
}

/// A trustee's public key, with its proof of knowledge.
pub struct Key {
    pub element: Vec<u8>,
    pub proof: Proof,
    pub signature: Option<Proof>,
}

pub struct Signed {
    pub message: String,
    pub signature: Proof,
}

impl Signed {
    pub fn to_json(&self) -> String {
        let message = serde_json::Value::from(self.message.as_str());
        format!(r#"{{"message":{message},"signature":{}}}"#, self.signature.to_json())
    }
}

/// One of the trustees who share a key.
pub struct Partner {
    pub certificate: Signed,
    /// What the certificate says: two keys, and maybe the group's name with the size, the threshold and the index.
    pub verification: Vec<u8>,
    pub encryption: Vec<u8>,
    pub context: Option<(String, [usize; 3])>,
    pub polynomial: Signed,
    /// What that says: the powers of the coefficients.
    pub coefficients: Vec<Vec<u8>>,
    /// On all certificates and its own polynomial.
    pub signature: Option<Proof>,
    pub key: Key,
}

pub enum Trustee {
    Single(Key),
    Pedersen { threshold: usize, partners: Vec<Partner> },
}

impl Notation {
    fn key(&self, json: &Json) -> Read<Key> {
        let (element, proof) = (self.element_at(json, "public_key")?, json.field("pok", |json| self.proof(json))?);
        Ok(Key { element, proof, signature: json.optional("signature", |json| self.proof(json))? })
    }

    fn signed(&self, json: &Json) -> Read<Signed> {
        let message = json.field("message", Json::text)?.to_owned();
        Ok(Signed { message, signature: json.field("signature", |json| self.proof(json))? })
    }

    fn partner(&self, [certificate, polynomial, key]: [&Json; 3], signature: Option<&Json>) -> Read<Partner> {
        let (certificate, polynomial) = (self.signed(certificate)?, self.signed(polynomial)?);
        let (keys, powers) = (certificate.message.as_bytes(), polynomial.message.as_bytes());
        let (keys, powers) = (Json::parse(keys, 64)?, Json::parse(powers, 2 * MAX_TRUSTEES)?);
        let context = keys.optional("context", |json| {
            let [size, threshold, index] = ["size", "threshold", "index"].map(|key| json.field(key, Json::integer));
            Ok((json.field("group", Json::label)?, [size?, threshold?, index?]))
        })?;
        let (verification, encryption) =
            (self.element_at(&keys, "verification")?, self.element_at(&keys, "encryption")?);
        let coefficients = powers.field("coefexps", |json| json.items(|json| self.element(json.text()?)))?;
        let (signature, key) = (signature.map(|json| self.proof(json)).transpose()?, self.key(key)?);
        drop((keys, powers));
        Ok(Partner { certificate, verification, encryption, context, polynomial, coefficients, signature, key })
    }

    fn pedersen(&self, json: &Json) -> Read<Trustee> {
        let lists = ["certs", "coefexps", "verification_keys"].map(|key| json.field(key, |json| json.items(Ok)));
        let [certificates, polynomials, keys] = lists;
        let (lists, threshold) = ([certificates?, polynomials?, keys?], json.field("threshold", Json::integer)?);
        let (size, signatures) = (lists[0].len(), json.optional("signatures", |json| json.items(Ok))?);
        if lists.iter().chain(&signatures).any(|list| list.len() != size) || !(1..=size).contains(&threshold) {
            return Err(Flaw::new("the lists must have one length, and the threshold be from 1 to that"));
        }
        let partner = |index: usize| {
            let partner = self.partner(lists.each_ref().map(|it| it[index]), signatures.as_ref().map(|it| it[index]));
            let whole = partner.and_then(|partner| match partner.coefficients.len() == threshold {
                true => Ok(partner),
                false => Err(Flaw::new("the polynomial must have as many coefficients as the threshold")),
            });
            whole.map_err(|flaw| flaw.within(format_args!(".member {}.", index + 1)))
        };
        Ok(Trustee::Pedersen { threshold, partners: (0..size).map(partner).collect::<Read<_>>()? })
    }
}

/// The outer error is a limit, and the inner one the file's fault.
pub fn trustees(bytes: &[u8], notation: &Notation) -> Result<Read<Vec<Trustee>>> {
    let trustee = |json: &Json| match json.items(Ok)?[..] {
        [Json::Text(kind), key] if kind == "Single" => notation.key(key).map(Trustee::Single),
        [Json::Text(kind), parameters] if kind == "Pedersen" => notation.pedersen(parameters),
        _ => Err(Flaw::new("expected \"Single\" or \"Pedersen\", and its keys")),
    };
    let trustees = Json::parse(bytes, FEW_VALUES).and_then(|json| json.items(trustee));
    let size = |trustee: &Trustee| if let Trustee::Pedersen { partners, .. } = trustee { partners.len() } else { 1 };
    match trustees.iter().flatten().map(size).sum::<usize>() > MAX_TRUSTEES {
        true => Err(Error::refused("the trustees", format_args!("there may be at most {MAX_TRUSTEES}"))),
        false => Ok(trustees),
    }
}

/// The text of each credential, with its weight.
pub fn credentials<'a>(bytes: &'a [u8], notation: &Notation) -> Read<Vec<(&'a str, u64)>> {
    // A short number is padded to full width. Real elements take fewer bytes than their text.
    if json::count(bytes, b'"') / 2 * notation.element_bytes > bytes.len() + (1 << 20) {
        return Err(Flaw::new("far too many of its numbers are tiny"));
    }
    let entries: Vec<&str> = serde_json::from_str(json::text(bytes)?).map_err(json::syntax)?;
    let split = |(index, entry)| match str::split_once(entry, ',') {
        Some((text, weight)) => Ok((text, whole(weight).map_err(|flaw| flaw.within(format_args!("[{index}]")))?)),
        None => Ok((entry, 1)),
    };
    entries.into_iter().enumerate().map(split).collect()
}
