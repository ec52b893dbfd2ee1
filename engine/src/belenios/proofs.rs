//! The proofs on a ballot, in the order of its text. None states its commitments, so each is solved for and hashed.

use std::ops::Range;

use proofmill_formats::belenios::Question;

use super::checks::*;
use crate::elgamal::Ciphertext::{self, Choice};
use crate::report::CheckId;

pub enum Claim {
    /// One of these ciphertexts holds its value.
    OneOf(Vec<(Ciphertext, u32)>),
    /// The voter knows the logarithm of this choice's α.
    Randomness(usize),
    /// The ciphertext does not hold 0. With the place of the commitment A0.
    Nonzero(Ciphertext, usize),
    Signature,
}

pub struct Proof {
    pub check: CheckId,
    /// What it is about, for a failure.
    pub part: String,
    /// How its hash starts: the tag, then S0, or S with these halves.
    pub prefix: (&'static str, Option<Range<usize>>),
    pub claim: Claim,
}

/// The tag of the proofs whose hash also names their ciphertext.
pub const INTERVAL: &str = "prove";

#[derive(Default)]
pub struct Plan {
    pub proofs: Vec<Proof>,
    /// The choices in each [`Ciphertext::Sum`].
    pub sums: Vec<Vec<usize>>,
}

impl Plan {
    /// The commitments of non-zero proofs have the places after the credential's.
    pub fn new(questions: &[Question], credential: usize) -> Self {
        let (mut plan, mut first, mut commitment) = (Self::default(), 0, credential);
        for (index, question) in questions.iter().enumerate() {
            let choices = first..first + question.ciphertexts();
            commitment += usize::from(matches!(question, Question::Lists(_)));
            plan.answer(question, &format!("question {}", index + 1), choices.clone(), commitment);
            first = choices.end;
        }
        plan.add(SIGNATURE, "signature".to_owned(), ("sig", None), Claim::Signature);
        plan
    }

    fn add(&mut self, check: CheckId, part: String, prefix: (&'static str, Option<Range<usize>>), claim: Claim) {
        self.proofs.push(Proof { check, part, prefix, claim });
    }

    fn sum(&mut self, choices: impl IntoIterator<Item = usize>) -> Ciphertext {
        self.sums.push(choices.into_iter().collect());
        Ciphertext::Sum(self.sums.len() - 1)
    }

    fn answer(&mut self, question: &Question, name: &str, choices: Range<usize>, commitment: usize) {
        let (first, whole) = (choices.start, |tag| (tag, Some(2 * choices.start..2 * choices.end)));
        for choice in choices.clone().filter(|_| !question.is_shuffled()) {
            let claim = Claim::OneOf(vec![(Choice(choice), 0), (Choice(choice), 1)]);
            self.add(CHOICE, format!("{name} / choice {}", choice - first + 1), (INTERVAL, None), claim);
        }
        match *question {
            Question::Homomorphic { blank: false, min, max, .. } => {
                let total = self.sum(choices.clone());
                let claim = Claim::OneOf((min..=max).map(|m| (total, m)).collect());
                self.add(OVERALL, name.to_owned(), whole(INTERVAL), claim);
            }
            Question::Homomorphic { blank: true, min, max, .. } => {
                let (flag, total) = (Choice(first), self.sum(first + 1..choices.end));
                let claim = Claim::OneOf([(flag, 1)].into_iter().chain((min..=max).map(|m| (total, m))).collect());
                self.add(OVERALL, name.to_owned(), whole("bproof1"), claim);
                self.add(BLANK, name.to_owned(), whole("bproof0"), Claim::OneOf(vec![(flag, 0), (total, 0)]));
            }
            Question::Shuffled { .. } => {
                self.add(RANDOMNESS, name.to_owned(), ("raweg", None), Claim::Randomness(first))
            }
            Question::Lists(ref lengths) => {
                let row = |start: &mut usize, length: &usize| Some(std::mem::replace(start, *start + length)..*start);
                let rows = Vec::from_iter(lengths.iter().scan(first, row));
                let lists = self.sum(rows.iter().map(|row| row.start));
                self.add(OVERALL, name.to_owned(), whole(INTERVAL), Claim::OneOf(vec![(lists, 1)]));
                for (index, row) in rows.iter().enumerate() {
                    let claim = Claim::OneOf(vec![(Choice(row.start), 1), (self.sum(row.start + 1..row.end), 0)]);
                    self.add(LIST, format!("{name} / list {}", index + 1), whole("lproof"), claim);
                }
                let candidates = self.sum(rows.iter().flat_map(|row| row.start + 1..row.end));
                self.add(NONZERO, name.to_owned(), whole("nonzero"), Claim::Nonzero(candidates, commitment));
            }
        }
    }
}

impl Claim {
    /// How many scalars it has, and how many equations.
    pub fn size(&self) -> (usize, usize) {
        match self {
            Claim::OneOf(branches) => (2 * branches.len(), 2 * branches.len()),
            Claim::Randomness(_) | Claim::Signature => (2, 1),
            Claim::Nonzero(..) => (3, 2),
        }
    }
}
