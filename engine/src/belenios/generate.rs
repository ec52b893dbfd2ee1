//! Writes a whole test election of any size. Its keys protect no one.

use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use proofmill_formats::belenios::{ArchiveWriter, Form, Framed, Kind, Proof, Slot, signed_hash};
use proofmill_formats::source::MAX_MEMBER_BYTES;
use proofmill_formats::spelling::base64;
use rand::seq::IndexedRandom;
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::election::{Election, challenge, join};
use super::groups::{self, NAMES};
use super::proofs::INTERVAL;
use crate::elgamal::prover::{Opening, Prover, Vote};
use crate::job::{Machine, Monitor, Options};
use crate::{Recipe, Result};

const BASE58: &[u8] = b"123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz";

/// What the prover's generators are for.
const SETUP: u8 = 2;
const CREDENTIAL: u8 = 3;

/// Writes the archive to `out`, and returns the trackers of the ballots that were given a fault.
pub fn generate(recipe: &Recipe, out: &Path, options: &Options, monitor: &Arc<Monitor>) -> Result<Vec<String>> {
    let name = NAMES[recipe.group_among(&NAMES.map(|(_, option)| option))?].0;
    let (group, notation) = groups::named(name).expect("each name has its group");
    let (element_digits, scalar_digits) = (if notation.points { 64 } else { 617 }, group.order().to_string().len());
    Machine::new(options, monitor.stop_flag())?.install(|device| {
        let kernels = device.kernels(&group)?;
        let prover = Prover::new(&kernels, recipe, (MAX_MEMBER_BYTES - 2) / (element_digits as u64 + 3))?;
        let ballot_bytes = (2 * prover.options + 1) * (element_digits + 2 * scalar_digits + 45) + 2400;
        let mut writer = ArchiveWriter::create(out, recipe.count * ballot_bytes as u64)?;

        let rng = &mut prover.rng(SETUP, 0);
        let uuid: String = (0..14).filter_map(|_| BASE58.choose(rng)).map(|&letter| char::from(letter)).collect();
        let nonce = prover.draw(rng);
        let (key, commitment) = (notation.text(&prover.powers([prover.secret()])?), prover.powers([&nonce])?);
        let answers = (1..=prover.options).map(|option| format!(r#""Answer {option}""#)).join(",");
        let question = format!(r#"{{"answers":[{answers}],"min":1,"max":1,"question":"Question 1"}}"#);
        let about = r#""version":1,"description":"Its keys protect no one.","name":"Generated test election""#;
        let text =
            format!(r#"{{{about},"group":"{name}","public_key":"{key}","questions":[{question}],"uuid":"{uuid}"}}"#);
        let election = Election::read(text.as_bytes())?;
        let c = challenge(&notation, Sha256::new_with_prefix(format!("pok|{name}|{key}|")), [&commitment[..]]);
        let proof = Proof { response: prover.respond(&nonce, &c, prover.secret()), challenge: c }.to_json();
        let trustees = format!(r#"[["Single",{{"pok":{proof},"public_key":"{key}"}}]]"#);

        let booth = Booth::new(&election, &prover, monitor)?;
        let listed = booth.credentials.chunks(group.element_bytes()).map(|it| notation.text(it)).join("\",\"");
        let hashes = [writer.data(&text)?, writer.data(&trustees)?, writer.data(&format!("[\"{listed}\"]"))?];
        drop(listed);
        let setup =
            format!(r#"{{"election":"{}","trustees":"{}","credentials":"{}"}}"#, hashes[0], hashes[1], hashes[2]);
        writer.event(Kind::Setup, Some(&Framed::data(&setup)))?;

        let mut faulty = Vec::new();
        let spell = |vote: &Vote, elements: &[u8]| (Framed::data(&booth.ballot(vote, elements)), vote.is_faulty);
        let openings = prover.cast(monitor, spell, |(ballot, is_faulty)| {
            faulty.extend(is_faulty.then(|| base64(&ballot.hash)));
            Ok(writer.event(Kind::Ballot, Some(&ballot))?)
        })?;
        close(&election, &prover, &openings, &mut writer)?;
        writer.finish()?;
        Ok(faulty.into_iter().sorted().collect())
    })
}

struct Booth<'a> {
    election: &'a Election,
    prover: &'a Prover<'a>,
    form: Form,
    credentials: Vec<u8>,
}

impl<'a> Booth<'a> {
    fn new(election: &'a Election, prover: &'a Prover, monitor: &Monitor) -> Result<Self> {
        const PIECE: usize = 1 << 13;
        monitor.begin("registering", "");
        let secret = |voter| prover.draw(&mut prover.rng(CREDENTIAL, voter));
        let piece = |first: u64| prover.powers(&(first..prover.voters).take(PIECE).map(secret).collect_vec());
        let pieces: Vec<_> =
            (0..prover.voters).step_by(PIECE).collect_vec().into_par_iter().map(piece).collect::<Result<_>>()?;
        Ok(Self { election, prover, form: Form::new(election.questions()), credentials: pieces.concat() })
    }

    fn ballot(&self, vote: &Vote, elements: &[u8]) -> String {
        let (Self { election, prover, form, .. }, Election { description, notation, group, .. }) =
            (self, self.election);
        let (width, voter) = (group.element_bytes(), vote.index % prover.voters);
        let mut elements = elements.chunks(width);
        let credential = &self.credentials[voter as usize * width..][..width];
        let texts = elements.by_ref().take(form.halves).chain([credential]).map(|it| notation.text(it)).collect_vec();
        let texts = texts.iter().map(String::as_str).collect_vec();
        let (halves, credential) = (&texts[..form.halves], texts[form.halves]);
        let total = [elements.next(), elements.next()].map(Option::unwrap_or_default);
        let mut scalars = Vec::with_capacity(form.scalars);
        for (index, proof) in vote.proofs.iter().enumerate() {
            let choice = halves.get(2 * index..2 * index + 2);
            let mut hash = election.prefix(INTERVAL, credential, choice.is_none().then_some(halves));
            match choice {
                Some(choice) => hash.update(choice.join(",")),
                None => join(notation, &mut hash, total),
            }
            let c = challenge(notation, hash.chain_update("|"), elements.by_ref().take(proof.commitments()));
            scalars.extend(prover.answer(proof, &c).into_iter().flatten());
        }
        let mut scalars = std::collections::VecDeque::from(scalars);
        form.write(|slot, text| match slot {
            Slot::Uuid => *text += &description.uuid,
            Slot::Fingerprint => *text += &description.fingerprint,
            Slot::Element(place) => *text += texts[place],
            Slot::Scalar => _ = write!(text, "{}", scalars.pop_front().unwrap_or_default()),
            Slot::SignedHash => {
                let (hash, secret) = (signed_hash(text), prover.draw(&mut prover.rng(CREDENTIAL, voter)));
                let c = challenge(notation, Sha256::new_with_prefix(format!("sig|{hash}|")), elements.next());
                scalars.extend([c.clone(), prover.respond(&vote.spare, &c, &secret)]);
                *text += &hash;
            }
        })
    }
}

fn close(election: &Election, prover: &Prover, openings: &[Opening], writer: &mut ArchiveWriter) -> Result<()> {
    let (notation, width, voters) = (&election.notation, election.group.element_bytes(), prover.voters);
    let text = |opening: &Opening, place: usize| notation.text(&opening.elements[place * width..][..width]);
    let list = |cell: &dyn Fn(&Opening) -> String| format!("[[{}]]", openings.iter().map(cell).join(","));
    writer.event(Kind::EndBallots, None)?;
    let tally = writer.data(&list(&|it| format!(r#"{{"alpha":"{}","beta":"{}"}}"#, text(it, 0), text(it, 1))))?;
    let totals = format!(r#"{{"num_tallied":{voters},"total_weight":{voters},"encrypted_tally":"{tally}"}}"#);
    writer.event(Kind::EncryptedTally, Some(&Framed::data(&totals)))?;
    let proofs = list(&|it| {
        let c = challenge(notation, election.decryption_prefix(&election.key), it.elements.chunks(width).skip(3));
        Proof { response: prover.respond(&it.nonce, &c, prover.secret()), challenge: c }.to_json()
    });
    let factors = list(&|it| format!("\"{}\"", text(it, 2)));
    let share = writer.data(&format!(r#"{{"decryption_factors":{factors},"decryption_proofs":{proofs}}}"#))?;
    writer.event(Kind::PartialDecryption, Some(&Framed::data(&format!(r#"{{"owner":1,"payload":"{share}"}}"#))))?;
    let result = format!(r#"{{"result":{}}}"#, list(&|it| it.count.to_string()));
    Ok(writer.event(Kind::Result, Some(&Framed::data(&result)))?)
}
