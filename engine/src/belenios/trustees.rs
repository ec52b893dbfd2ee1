//! The trustees' keys: proofs of knowledge, the sharing of a threshold key, and the election's key.

use std::collections::BTreeSet;
use std::ops::Range;

use itertools::Itertools;
use num_bigint::BigUint;
use proofmill_formats::belenios::{self, Key, Partner, Proof, Trustee};
use proofmill_formats::json::Flaw;
use sha2::{Digest, Sha256};

use super::checks::*;
use super::election::{Election, challenge};
use crate::Result;
use crate::elgamal::sheet::{GENERATOR, Sheet, Slot};
use crate::job::Session;
use crate::report::{Audit, CheckId, Findings};

/// Who can decrypt.
#[derive(Default)]
pub struct Trustees {
    /// Each one's key. Events count them from 1.
    pub keys: Vec<Vec<u8>>,
    /// The trustees of each item, and how many of them are needed.
    pub quorums: Vec<(Range<usize>, usize)>,
}

pub fn name(index: usize) -> String {
    format!("trustee {}", index + 1)
}

/// Reads and checks the list. Returns nothing if it is malformed.
pub fn audit(election: &Election, bytes: &[u8], session: &Session, audit: &mut Audit) -> Result<Option<Trustees>> {
    let read = belenios::trustees(bytes, &election.notation)?;
    audit.with(|findings| findings.flaw(SETUP_FORMAT, read.as_ref().err().map(Flaw::to_string), || "trustees"))?;
    let Ok(items) = read else { return Ok(None) };
    let mut keys = Keys::new(election);
    for item in &items {
        let first = keys.trustees.keys.len();
        let needed = match item {
            Trustee::Single(key) => {
                let key = keys.key(key);
                keys.factors.push(key);
                1
            }
            Trustee::Pedersen { threshold, partners } => {
                keys.pedersen(*threshold, partners);
                *threshold
            }
        };
        keys.trustees.quorums.push((first..keys.trustees.keys.len(), needed));
    }
    keys.judge(session, audit).map(Some)
}

/// A proof that c = H(prefix + g^r·X^c).
struct Schnorr {
    check: CheckId,
    trustee: usize,
    about: &'static str,
    prefix: Sha256,
    challenge: BigUint,
    commitment: usize,
}

struct Keys<'a> {
    election: &'a Election,
    sheet: Sheet,
    trustees: Trustees,
    findings: Findings,
    /// Each with its trustee.
    elements: Vec<(usize, &'static str, Slot)>,
    sharings: Vec<(usize, usize)>,
    proofs: Vec<Schnorr>,
    /// Of the election's key.
    factors: Vec<Slot>,
    /// What older releases did not write.
    absent: BTreeSet<&'static str>,
}

impl<'a> Keys<'a> {
    fn new(election: &'a Election) -> Self {
        let (sheet, trustees, findings, elements, sharings, proofs, factors, absent) = Default::default();
        Self { election, sheet, trustees, findings, elements, sharings, proofs, factors, absent }
    }

    fn element(&mut self, trustee: usize, about: &'static str, element: &[u8]) -> Slot {
        let slot = self.sheet.element(element);
        self.elements.push((trustee, about, slot));
        slot
    }

    fn schnorr(
        &mut self,
        (check, trustee, about): (CheckId, usize, &'static str),
        prefix: &str,
        key: Slot,
        proof: &Proof,
    ) {
        let commitment =
            self.sheet.equation(None, [(GENERATOR, proof.response.clone()), (key, proof.challenge.clone())]);
        let (prefix, challenge) = (Sha256::new_with_prefix(prefix), proof.challenge.clone());
        self.proofs.push(Schnorr { check, trustee, about, prefix, challenge, commitment });
    }

    /// Enters the next trustee.
    fn key(&mut self, key: &Key) -> Slot {
        let (trustee, Election { description, notation, .. }) = (self.trustees.keys.len(), self.election);
        let slot = self.element(trustee, "key", &key.element);
        let prefix = format!("pok|{}|{}|", description.group, notation.text(&key.element));
        self.schnorr((KEY_PROOF, trustee, "proof of knowledge"), &prefix, slot, &key.proof);
        self.trustees.keys.push(key.element.clone());
        slot
    }

    fn pedersen(&mut self, threshold: usize, partners: &[Partner]) {
        let (first, Election { description, notation, group, .. }) = (self.trustees.keys.len(), self.election);
        let certificates = partners.iter().map(|partner| partner.certificate.to_json()).join(",");
        let mut coefficients: Vec<Vec<Slot>> = Vec::new();
        for (trustee, partner) in (first..).zip(partners) {
            coefficients.push(partner.coefficients.iter().map(|it| self.element(trustee, "polynomial", it)).collect());
        }
        // Contexts and signatures on all certificates came together, and signatures on keys later.
        let written = |it: &Partner| [it.context.is_some(), it.signature.is_some(), it.key.signature.is_some()];
        let as_released =
            matches!(partners.iter().map(written).all_equal_value(), Ok([false, false, false] | [true, true, _]));
        self.findings.pass_if(CERTIFICATE, as_released, || name(first));
        self.factors.extend(coefficients.iter().map(|polynomial| polynomial[0]));
        for (index, partner) in partners.iter().enumerate() {
            let (trustee, key) = (first + index, self.key(&partner.key));
            self.element(trustee, "encryption key", &partner.encryption);
            let signer = self.element(trustee, "signing key", &partner.verification);
            let powers = partner.coefficients.iter().map(|it| format!("\"{}\"", notation.text(it))).join(",");
            let all = format!(r#"certs_sig|{{"certs":[{certificates}],"coefexps":[{powers}]}}"#);
            for (about, message, signature) in [
                ("signature on its certificate", &partner.certificate.message, Some(&partner.certificate.signature)),
                ("signature on its polynomial", &partner.polynomial.message, Some(&partner.polynomial.signature)),
                ("signature on all certificates", &all, partner.signature.as_ref()),
                ("signature on its key", &notation.text(&partner.key.element), partner.key.signature.as_ref()),
            ] {
                match signature {
                    Some(it) => self.schnorr((CERTIFICATE, trustee, about), &format!("sigmsg|{message}|"), signer, it),
                    None => _ = self.absent.insert(about),
                }
            }
            match &partner.context {
                Some(context) => {
                    let is_right = *context == (description.group.clone(), [partners.len(), threshold, index + 1]);
                    let reason = "its certificate is for another group, size, threshold or index";
                    self.findings.judge(CERTIFICATE, is_right, || (name(trustee), reason));
                }
                None => _ = self.absent.insert("context in its certificate"),
            }
            // X_i = ∏_j ∏_k A_jk^(i^k)
            let powers = std::iter::successors(Some(BigUint::from(1u8)), |it| Some(it * (index + 1) % group.order()));
            let terms = coefficients.iter().flat_map(|polynomial| polynomial.iter().copied().zip(powers.clone()));
            self.sharings.push((trustee, self.sheet.equation(Some(key), terms)));
        }
    }

    fn judge(mut self, session: &Session, audit: &mut Audit) -> Result<Trustees> {
        let Election { notation, group, key, member, .. } = self.election;
        let joint = self.sheet.equation(None, self.factors.iter().map(|&factor| (factor, 1u8.into())));
        let (rulings, mut findings) = (self.sheet.judge(session, (group, "keys"))?, self.findings);
        for (trustee, about, slot) in self.elements {
            findings.judge(KEY_MEMBERS, rulings.is_member(slot), || {
                (name(trustee), format!("its {about} is not in the group"))
            });
        }
        for Schnorr { check, trustee, about, prefix, challenge: stated, commitment } in self.proofs {
            let holds = rulings.solution(commitment).map(|it| challenge(notation, prefix, [it]) == stated);
            findings.judge(check, holds, || (name(trustee), format!("its {about} does not hold")));
        }
        for (trustee, equation) in self.sharings {
            findings.judge(SHARING, rulings.holds(equation), || {
                (name(trustee), "its key does not follow from the polynomials")
            });
        }
        let is_product = if member.is_some() { rulings.solution(joint).map(|it| it == key) } else { Some(false) };
        findings.judge(JOINT_KEY, is_product, || ("election", "its key is not the product of the trustees' keys"));
        audit.add(findings)?;
        if *key == group.identity() {
            audit.warnings.push("The election's key is 1, so anyone can read the ballots.".to_owned());
        }
        if !self.absent.is_empty() {
            let absent = self.absent.iter().join(", no ");
            audit
                .warnings
                .push(format!("A threshold trustee has no {absent}. Older releases leave some of these out."));
        }
        audit.counts.insert("trustees", self.trustees.keys.len() as u64);
        audit.finish(KEY_MEMBERS..=JOINT_KEY);
        Ok(self.trustees)
    }
}
