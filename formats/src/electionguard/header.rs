//! The files that fix an election before any ballot is cast: group, manifest, guardians and base hashes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::manifest::{Manifest, Wording};
use super::numbers::Numbers;
use super::{Constants, Dialect, Generation, MAX_VALUES, Part, Syntax, unsupported};
use crate::Result;
use crate::json::{Flaw, Json, MAX_LABEL_BYTES, Read};
use crate::table::{Element, Word};

/// The most guardians, and so the largest quorum. The work of checking recovered shares grows with its cube.
pub const MAX_GUARDIANS: u32 = 100;

/// The width of an element of the standard groups.
const STANDARD_ELEMENT_BYTES: usize = 512;

#[derive(Debug)]
pub struct Header {
    pub syntax: Syntax,
    pub constants: Constants,
    pub context: Context,
    pub guardians: Vec<Guardian>,
    pub manifest: Manifest,
    /// Dialect 2.0 hashes the manifest's bytes, and the others its wording.
    pub manifest_bytes: Vec<u8>,
    pub wording: Option<Wording>,
}

/// `context.json`, or `election_config.json` with `election_initialized.json`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Context {
    pub guardians: u32,
    pub quorum: u32,
    pub joint_key: Element,
    pub manifest_hash: Word,
    pub base_hash: Word,
    pub extended_hash: Word,
    /// Before 2.0.
    pub commitment_hash: Option<Word>,
    /// From 2.0 on, as is the rest.
    pub parameter_hash: Option<Word>,
    pub version: String,
    pub chained: bool,
    pub baux0: Vec<u8>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Guardian {
    pub id: String,
    /// Where the other guardians' polynomials are evaluated for this one.
    pub x: u32,
    /// Before 2.0, the key and the commitments are stated apart from the proofs too.
    pub restated: Option<(Element, Vec<Element>)>,
    pub proofs: Vec<KeyProof>,
}

/// A Schnorr proof for the commitment to one coefficient.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct KeyProof {
    pub key: Element,
    pub commitment: Option<Element>,
    pub challenge: Word,
    pub response: Word,
}

/// The header's files, by role and path, as they are found.
#[derive(Debug, Default)]
pub struct HeaderFiles(BTreeMap<(Part, String), Vec<u8>>);

impl HeaderFiles {
    pub fn insert(&mut self, part: Part, path: String, bytes: Vec<u8>) {
        self.0.insert((part, path), bytes);
    }

    pub fn contains(&self, part: Part, path: &str) -> bool {
        self.0.contains_key(&(part, path.to_owned()))
    }

    /// The path and bytes of each file that is part of the record.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &[u8])> {
        let files = self.0.iter().filter(|((part, _), _)| !matches!(part, Part::Foreign(_)));
        files.map(|((_, path), bytes)| (path.as_str(), bytes.as_slice()))
    }

    pub fn has(&self, part: Part) -> bool {
        self.all(part).next().is_some()
    }

    /// Whether an honest record has no more header files than these.
    pub fn look_complete(&self) -> bool {
        let guardians = || self.json(Part::Context, "context.json", |json| json.field("number_of_guardians", count));
        let keys = || match self.has(Part::Config) {
            true => self.has(Part::Initialized),
            false => guardians().is_ok_and(|count| self.all(Part::Guardian).count() >= count as usize),
        };
        self.has(Part::Constants) && self.has(Part::Manifest) && keys()
    }

    /// The dialect that cannot be read, if a file marks one.
    pub fn foreign(&self) -> Option<&'static str> {
        self.0.keys().find_map(|(part, _)| if let Part::Foreign(name) = part { Some(*name) } else { None })
    }

    fn all(&self, part: Part) -> impl Iterator<Item = (&str, &[u8])> {
        let files = self.0.range((part, String::new())..).take_while(move |((found, _), _)| *found == part);
        files.map(|((_, path), bytes)| (path.as_str(), bytes.as_slice()))
    }

    fn one<T>(&self, part: Part, name: &str, read: impl FnOnce(&[u8]) -> Read<T>) -> Result<T> {
        match self.all(part).collect::<Vec<_>>()[..] {
            [(path, bytes)] => read(bytes).map_err(|flaw| flaw.in_file(path)),
            [] => Err(Flaw::new("the record has no such file").in_file(name)),
            _ => Err(Flaw::new("the record has two files of this name, in different case").in_file(name)),
        }
    }

    fn json<T>(&self, part: Part, name: &str, read: impl FnOnce(&Json) -> Read<T>) -> Result<T> {
        self.one(part, name, |bytes| read(&Json::parse(bytes, MAX_VALUES)?))
    }

    pub fn read(&self) -> Result<Header> {
        if let Some(name) = self.foreign().filter(|_| !self.has(Part::Manifest) || !self.has(Part::Constants)) {
            return Err(unsupported(name));
        }
        let constants = self.one(Part::Constants, "constants.json", Constants::read)?;
        if constants.is_curve() && constants.p.bits() != 256 {
            return Err(unsupported(&format!("ElectionGuard on a curve of {} bits", constants.p.bits())));
        }
        let dialect = self.dialect(&constants)?;
        // Keys too wide for the stated modulus are read all the same, so that the audit can say that the group is wrong.
        let syntax = |element_bytes| Syntax { dialect, element_bytes, points: constants.is_curve() };
        let narrow = self.keys(syntax(constants.element_bytes()), &constants);
        let (syntax, context, guardians) = match narrow {
            Err(_) if !constants.is_curve() => self.keys(syntax(STANDARD_ELEMENT_BYTES), &constants),
            narrow => narrow,
        }?;
        let wording = |bytes: &[u8]| (dialect.generation() != Generation::V2).then(|| Wording::read(bytes)).transpose();
        let (manifest, wording, manifest_bytes) = self.one(Part::Manifest, "manifest.json", |bytes| {
            Ok((Manifest::read(bytes)?, wording(bytes)?, bytes.to_vec()))
        })?;
        Ok(Header { syntax, constants, context, guardians, manifest, manifest_bytes, wording })
    }

    fn dialect(&self, constants: &Constants) -> Result<Dialect> {
        if self.has(Part::Config) {
            if !self.json(Part::Config, "election_config.json", |json| Ok(json.has("parameter_base_hash")))? {
                return Err(unsupported(
                    "ElectionGuard 1.52 or 1.53 (election_config.json has no parameter_base_hash)",
                ));
            }
            return Ok(if constants.version.is_some() { Dialect::EgkEc } else { Dialect::Egk });
        }
        let wrapped = |json: &Json| json.field("crypto_base_hash", |hash| Ok(hash.has("data")));
        let wrapped = self.json(Part::Context, "context.json", wrapped)?;
        let (path, bytes) = (self.all(Part::Guardian).next())
            .ok_or_else(|| Flaw::new("the record has no guardian files").in_file("guardians/"))?;
        let guardian = Json::parse(bytes, MAX_VALUES).map_err(|flaw| flaw.in_file(path))?;
        match (guardian.has("coefficient_proofs"), guardian.has("election_proofs")) {
            (true, _) => Ok(Dialect::V1_91),
            (_, true) => Ok(if wrapped { Dialect::V0_95 } else { Dialect::V1_0 }),
            _ => Err(unsupported(&format!(
                "an ElectionGuard dialect whose {path} has neither election_proofs nor coefficient_proofs"
            ))),
        }
    }

    fn keys(&self, syntax: Syntax, constants: &Constants) -> Result<(Syntax, Context, Vec<Guardian>)> {
        let numbers = Numbers::new(syntax, self.0.values().map(Vec::len).sum());
        let (context, guardians) = if syntax.dialect.generation() == Generation::V2 {
            let (joint_key, extended_hash, guardians) =
                self.json(Part::Initialized, "election_initialized.json", |json| {
                    let guardians = json.field("guardians", |list| list.items(|json| numbers.guardian(json)))?;
                    let joint_key = numbers.element_at(json, "joint_public_key")?;
                    Ok((joint_key, numbers.word_at(json, "extended_base_hash")?, guardians))
                })?;
            let config = |json: &Json| numbers.config(json, constants, joint_key, extended_hash);
            (self.json(Part::Config, "election_config.json", config)?, guardians)
        } else {
            let guardian = |(path, bytes)| {
                let guardian = Json::parse(bytes, MAX_VALUES).and_then(|json| numbers.guardian(&json));
                guardian.map_err(|flaw| flaw.in_file(path))
            };
            let context = self.json(Part::Context, "context.json", |json| numbers.context(json))?;
            (context, self.all(Part::Guardian).map(guardian).collect::<Result<Vec<_>>>()?)
        };
        let most = guardians.iter().map(|guardian| guardian.proofs.len()).fold(guardians.len(), usize::max);
        count(&Json::Integer(most as u64)).map_err(|flaw| flaw.in_file("guardians"))?;
        Ok((syntax, context, guardians))
    }
}

/// It is hashed again for each ballot of a chain.
fn short_baux0(bytes: Vec<u8>) -> Read<Vec<u8>> {
    let too_long = || Flaw::new(format_args!("it is longer than the limit of {MAX_LABEL_BYTES} bytes"));
    if bytes.len() > MAX_LABEL_BYTES { Err(too_long()) } else { Ok(bytes) }
}

/// A number of guardians.
fn count(json: &Json) -> Read<u32> {
    match json.integer()? {
        count @ ..=MAX_GUARDIANS => Ok(count),
        count => Err(Flaw::new(format_args!("{count} is out of range: the limit is {MAX_GUARDIANS} guardians"))),
    }
}

impl Numbers {
    fn context(&self, json: &Json) -> Read<Context> {
        Ok(Context {
            guardians: json.field("number_of_guardians", count)?,
            quorum: json.field("quorum", count)?,
            joint_key: self.element_at(json, "elgamal_public_key")?,
            manifest_hash: self.word_at(json, "manifest_hash")?,
            base_hash: self.word_at(json, "crypto_base_hash")?,
            extended_hash: self.word_at(json, "crypto_extended_base_hash")?,
            commitment_hash: Some(self.word_at(json, "commitment_hash")?),
            parameter_hash: None,
            version: String::new(),
            chained: false,
            baux0: Vec::new(),
        })
    }

    fn config(&self, json: &Json, constants: &Constants, joint_key: Element, extended_hash: Word) -> Read<Context> {
        let baux0 = |json: &Json| if let Json::List(_) = json { json.items(Json::integer) } else { self.bytes(json) };
        Ok(Context {
            guardians: json.field("number_of_guardians", count)?,
            quorum: json.field("quorum", count)?,
            joint_key,
            manifest_hash: self.word_at(json, "manifest_hash")?,
            base_hash: self.word_at(json, "election_base_hash")?,
            extended_hash,
            commitment_hash: None,
            parameter_hash: Some(self.word_at(json, "parameter_base_hash")?),
            version: constants.version.clone().map_or_else(|| json.field("config_version", Json::label), Ok)?,
            chained: json.field("chain_confirmation_codes", Json::flag)?,
            baux0: json.optional("baux0", |json| baux0(json).and_then(short_baux0))?.unwrap_or_default(),
        })
    }

    fn guardian(&self, json: &Json) -> Read<Guardian> {
        let (x, restated, proofs) = match self.syntax.dialect.generation() {
            Generation::V1 => {
                ("sequence_order", Some(("election_public_key", "election_commitments")), "election_proofs")
            }
            Generation::V1_91 => ("sequence_order", Some(("key", "coefficient_commitments")), "coefficient_proofs"),
            Generation::V2 => ("x_coordinate", None, "coefficient_proofs"),
        };
        let proof = |json: &Json| {
            Ok(KeyProof {
                key: self.element_at(json, "public_key")?,
                commitment: restated.map(|_| self.element_at(json, "commitment")).transpose()?,
                challenge: self.word_at(json, "challenge")?,
                response: self.word_at(json, "response")?,
            })
        };
        let keys = |(key, commitments)| {
            Ok((self.element_at(json, key)?, json.field(commitments, |list| list.items(|json| self.element(json)))?))
        };
        Ok(Guardian {
            id: json.field("guardian_id", Json::label)?,
            x: json.field(x, Json::integer)?,
            restated: restated.map(keys).transpose()?,
            proofs: json.field(proofs, |list| list.items(proof))?,
        })
    }
}
