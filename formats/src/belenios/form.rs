//! The one text that a ballot of an election may have: compact JSON with fixed fields, and a slot for each value.

use num_bigint::BigUint;
use sha2::{Digest, Sha256};

use super::{Notation, Question};
use crate::json::{Flaw, Read};
use crate::spelling::base64;

/// What lies between the signed bytes and their hash.
const SIGNATURE: &str = r#","signature":{"hash":""#;

#[derive(Debug, Clone, Copy)]
pub enum Slot {
    Uuid,
    Fingerprint,
    SignedHash,
    /// With its place among a [`Ballot`]'s elements.
    Element(usize),
    Scalar,
}

pub struct Form {
    /// Each slot, after the text that leads to it.
    slots: Vec<(String, Slot)>,
    /// The text since the last slot.
    rest: String,
    /// The number of elements that are halves of ciphertexts, and of all.
    pub halves: usize,
    pub elements: usize,
    pub scalars: usize,
    placed: usize,
}

/// A ballot that has the form. Nothing else about it has been checked.
pub struct Ballot<'a> {
    pub uuid: &'a str,
    pub fingerprint: &'a str,
    /// The hash of the signed part: as it is stated, and as it is.
    pub stated_hash: &'a str,
    pub signed_hash: String,
    /// α and β of each ciphertext, then the credential, then the commitments of the non-zero proofs.
    pub elements: Vec<u8>,
    pub texts: Vec<&'a str>,
    /// In the order of the text.
    pub scalars: Vec<BigUint>,
}

/// The hash that is signed, from a ballot's text up to the slot for it.
pub fn signed_hash(start: &str) -> String {
    base64(&Sha256::new_with_prefix(&start[..start.len() - SIGNATURE.len()]).chain_update("}").finalize().into())
}

impl Form {
    pub fn new(questions: &[Question]) -> Self {
        let halves = 2 * questions.iter().map(Question::ciphertexts).sum::<usize>();
        let mut form =
            Self { slots: Vec::new(), rest: String::new(), halves, elements: halves + 1, scalars: 0, placed: 0 };
        form.text(r#"{"election_uuid":"#).slot(Slot::Uuid).text(r#","election_hash":"#).slot(Slot::Fingerprint);
        form.text(r#","credential":"#).slot(Slot::Element(halves));
        form.text(r#","answers":"#).list(questions.len(), &|form, index| form.answer(&questions[index]));
        form.text(r#","signature":{"hash":"#).slot(Slot::SignedHash).text(r#","proof":"#).proof().text("}}");
        form
    }

    fn answer(&mut self, question: &Question) -> &mut Self {
        self.text(r#"{"choices":"#);
        match question {
            &Question::Homomorphic { blank, min, max, .. } => {
                self.ciphertexts(question.ciphertexts()).text(r#","individual_proofs":"#).pairs(question.ciphertexts());
                self.text(r#","overall_proof":"#).proofs((max - min) as usize + 1 + usize::from(blank));
                if blank {
                    self.text(r#","blank_proof":"#).proofs(2);
                }
            }
            Question::Shuffled { .. } => _ = self.ciphertext().text(r#","proof":"#).proof(),
            Question::Lists(rows) => {
                self.list(rows.len(), &|form, row| form.ciphertexts(rows[row]));
                self.text(r#","individual_proofs":"#).list(rows.len(), &|form, row| form.pairs(rows[row]));
                self.text(r#","overall_proof":"#).proof().text(r#","list_proofs":"#).pairs(rows.len());
                let commitment = Slot::Element(self.elements);
                self.elements += 1;
                self.text(r#","nonzero_proof":{"commitment":"#).slot(commitment).text(r#","challenge":"#).scalar();
                self.text(r#","response":"#).list(2, &|form, _| form.scalar()).text("}");
            }
        }
        self.text("}")
    }

    fn text(&mut self, text: &str) -> &mut Self {
        self.rest += text;
        self
    }

    fn slot(&mut self, slot: Slot) -> &mut Self {
        self.slots.push((std::mem::take(&mut self.rest) + "\"", slot));
        self.text("\"")
    }

    fn list(&mut self, count: usize, item: &dyn Fn(&mut Self, usize) -> &mut Self) -> &mut Self {
        self.text("[");
        (0..count).for_each(|index| _ = item(self.text(if index == 0 { "" } else { "," }), index));
        self.text("]")
    }

    fn scalar(&mut self) -> &mut Self {
        self.scalars += 1;
        self.slot(Slot::Scalar)
    }

    fn proof(&mut self) -> &mut Self {
        self.text(r#"{"challenge":"#).scalar().text(r#","response":"#).scalar().text("}")
    }

    fn proofs(&mut self, count: usize) -> &mut Self {
        self.list(count, &|form, _| form.proof())
    }

    fn pairs(&mut self, count: usize) -> &mut Self {
        self.list(count, &|form, _| form.proofs(2))
    }

    fn ciphertext(&mut self) -> &mut Self {
        let [alpha, beta] = [self.placed, self.placed + 1].map(Slot::Element);
        self.placed += 2;
        self.text(r#"{"alpha":"#).slot(alpha).text(r#","beta":"#).slot(beta).text("}")
    }

    fn ciphertexts(&mut self, count: usize) -> &mut Self {
        self.list(count, &|form, _| form.ciphertext())
    }

    pub fn read<'a>(&self, bytes: &'a [u8], notation: &Notation) -> Read<Ballot<'a>> {
        let text = str::from_utf8(bytes).map_err(|_| Flaw::new("it is not UTF-8 text"))?;
        let at = |rest: &str, flaw: Flaw| flaw.within(format_args!("byte {}", text.len() - rest.len()));
        let expected = |rest: &str, literal: &str| at(rest, Flaw::new(format_args!("expected {literal:.60}")));
        // A short number is padded to full width, so the length is checked before the room is taken.
        if text.len() < 8 * self.slots.len() {
            return Err(Flaw::new("it is too short for this election's questions"));
        }
        let (width, mut rest) = (notation.element_bytes, text);
        let mut ballot = Ballot {
            uuid: "",
            fingerprint: "",
            stated_hash: "",
            signed_hash: String::new(),
            elements: vec![0; self.elements * width],
            texts: vec![""; self.elements],
            scalars: Vec::with_capacity(self.scalars),
        };
        for (lead, slot) in &self.slots {
            rest = rest.strip_prefix(lead.as_str()).ok_or_else(|| expected(rest, lead))?;
            let (value, after) = rest.split_at(rest.find('"').unwrap_or(rest.len()));
            match *slot {
                Slot::Uuid => ballot.uuid = value,
                Slot::Fingerprint => ballot.fingerprint = value,
                Slot::SignedHash => {
                    (ballot.stated_hash, ballot.signed_hash) = (value, signed_hash(&text[..text.len() - rest.len()]))
                }
                Slot::Element(place) => {
                    notation.fill(value, &mut ballot.elements[place * width..][..width]).map_err(|it| at(rest, it))?;
                    ballot.texts[place] = value;
                }
                Slot::Scalar => ballot.scalars.push(notation.scalar(value).map_err(|flaw| at(rest, flaw))?),
            }
            rest = after;
        }
        if rest == self.rest { Ok(ballot) } else { Err(expected(rest, &format!("{} and the end", self.rest))) }
    }

    /// `value` appends each slot's value to the text so far.
    pub fn write(&self, mut value: impl FnMut(Slot, &mut String)) -> String {
        let mut text = String::with_capacity(100 * self.slots.len());
        for (lead, slot) in &self.slots {
            text += lead;
            value(*slot, &mut text);
        }
        text + &self.rest
    }
}
