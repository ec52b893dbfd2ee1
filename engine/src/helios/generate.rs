//! Writes a whole test election of any size. Its keys protect no one.

use std::io::{BufWriter, Seek, Write};
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use num_bigint::BigUint;
use proofmill_formats::helios::Part;
use proofmill_formats::sink::Sink;
use proofmill_formats::spelling::{base64, sha256};
use proofmill_kernels::Group;
use rand::RngExt;

use super::election::{challenge, standard};
use crate::elgamal::prover::{Opening, Prover, Vote};
use crate::job::{Machine, Monitor, Options};
use crate::statement::scalar;
use crate::{Error, Recipe, Result};

/// Their list stays within the limit for one file.
const MAX_VOTERS: u64 = 2_000_000;
/// What the prover's generators are for.
const SETUP: u8 = 2;
const VOTER: u8 = 3;

/// Writes the record to `out`, and returns the trackers of the ballots that were given a fault.
pub fn generate(recipe: &Recipe, out: &Path, options: &Options, monitor: &Arc<Monitor>) -> Result<Vec<String>> {
    recipe.group_among(&["modp"])?;
    let [p, q, g] = standard();
    let numbers = format!(r#""g": "{g}", "p": "{p}", "q": "{q}""#);
    let group = Group::modp(p, q, g)?;
    Machine::new(options, monitor.stop_flag())?.install(|device| {
        let kernels = device.kernels(&group)?;
        let prover = Prover::new(&kernels, recipe, MAX_VOTERS)?;
        let mut sink = Sink::create(out, recipe.count * (4200 * prover.options as u64 + 2000))?;
        let key = format!(r#"{{{numbers}, "y": "{}"}}"#, scalar(&prover.powers([prover.secret()])?));
        let uuid = uuid(&prover, SETUP, 0);
        let election = election(&uuid, &key, prover.options);
        let booth = Booth { prover: &prover, group: &group, uuid, fingerprint: base64(&sha256(&election)) };
        let voters = format!("[{}]", (0..prover.voters).map(|index| booth.voter(index).1).join(", "));
        sink.add(Part::Election.name(), election.as_bytes())?;
        sink.add(Part::Voters.name(), voters.as_bytes())?;

        // An archive must be told a member's size before its content.
        let (mut lines, mut faulty) = (BufWriter::new(tempfile::tempfile().map_err(Error::Scratch)?), Vec::new());
        let spell = |vote: &Vote, elements: &[u8]| (booth.ballot(vote, elements), vote.is_faulty);
        let openings = prover.cast(monitor, spell, |((line, tracker), is_faulty)| {
            faulty.extend(is_faulty.then_some(tracker));
            lines.write_all(line.as_bytes()).map_err(Error::Scratch)
        })?;
        let size = lines.stream_position().and_then(|size| lines.rewind().map(|()| size)).map_err(Error::Scratch)?;
        sink.copy(Part::Ballots.name(), size, lines.get_mut())?;
        sink.add(Part::Trustees.name(), booth.trustees(&key, &openings)?.as_bytes())?;
        sink.add(Part::Result.name(), format!("[[{}]]", openings.iter().map(|it| it.count).join(", ")).as_bytes())?;
        sink.finish()?;
        Ok(faulty.into_iter().sorted().collect())
    })
}

fn uuid(prover: &Prover, purpose: u8, index: u64) -> String {
    let hex = const_hex::encode(prover.rng(purpose, index).random::<[u8; 16]>());
    format!("{}-{}-4{}-a{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
}

/// Like all that follows, with sorted keys and the server's spaces.
fn election(uuid: &str, key: &str, options: usize) -> String {
    let (urls, answers) =
        (vec!["null"; options].join(", "), (1..=options).map(|it| format!("\"Answer {it}\"")).join(", "));
    let question = format!(
        "{{\"answer_urls\": [{urls}], \"answers\": [{answers}], \"choice_type\": \"approval\", \"max\": 1, \"min\": 1, \
         \"question\": \"Question 1\", \"result_type\": \"absolute\", \"short_name\": \"Q1\", \"tally_type\": \"homomorphic\"}}"
    );
    format!(
        "{{\"cast_url\": \"https://helios.invalid/helios/elections/{uuid}/cast\", \"description\": \"Its keys protect no one.\", \
         \"frozen_at\": \"2000-01-01 00:00:00\", \"name\": \"Generated test election\", \"openreg\": false, \
         \"public_key\": {key}, \"questions\": [{question}], \"short_name\": \"test\", \"use_voter_aliases\": true, \
         \"uuid\": \"{uuid}\", \"voters_hash\": null, \"voting_ends_at\": null, \"voting_starts_at\": null}}"
    )
}

fn proof(c: &BigUint, commitment: &str, r: &BigUint) -> String {
    format!(r#"{{"challenge": "{c}", "commitment": {commitment}, "response": "{r}"}}"#)
}

fn pair([a, b]: &[String; 2]) -> String {
    format!(r#"{{"A": "{a}", "B": "{b}"}}"#)
}

/// The prover's equations have α^c where those of Helios have α^−c, so challenges are negated both ways.
struct Booth<'a> {
    prover: &'a Prover<'a>,
    group: &'a Group,
    uuid: String,
    fingerprint: String,
}

impl Booth<'_> {
    /// Its uuid and its entry.
    fn voter(&self, index: u64) -> (String, String) {
        let uuid = uuid(self.prover, VOTER, index);
        let entry = format!(r#"{{"alias": "V{}", "election_uuid": "{}", "uuid": "{uuid}"}}"#, index + 1, self.uuid);
        (uuid, entry)
    }

    fn texts(&self, elements: &[u8]) -> Vec<String> {
        elements.chunks(self.group.element_bytes()).map(|element| scalar(element).to_string()).collect()
    }

    /// Its line and its tracker.
    fn ballot(&self, vote: &Vote, elements: &[u8]) -> (String, String) {
        let (Self { prover, group, uuid, fingerprint }, texts) = (self, self.texts(elements));
        let (choices, mut commitments) = (&texts[..2 * prover.options], &texts[2 * prover.options + 2..]);
        let mut proofs = Vec::new();
        for draft in &vote.proofs {
            let own = commitments.split_off(..draft.commitments()).unwrap_or_default();
            let answers = prover.answer(draft, &group.negate(&challenge(&own.join(","))));
            let branch = |([c, r], commitments): (&[BigUint; 2], _)| proof(&group.negate(c), &pair(commitments), r);
            proofs.push(format!("[{}]", answers.iter().zip(own.as_chunks().0).map(branch).join(", ")));
        }
        let (overall, proofs) = (proofs.pop().unwrap_or_default(), proofs.join(", "));
        let choices =
            choices.chunks(2).map(|it| format!(r#"{{"alpha": "{}", "beta": "{}"}}"#, it[0], it[1])).join(", ");
        let answer =
            format!(r#"{{"choices": [{choices}], "individual_proofs": [{proofs}], "overall_proof": {overall}}}"#);
        let text = format!(r#"{{"answers": [{answer}], "election_hash": "{fingerprint}", "election_uuid": "{uuid}"}}"#);
        let ((voter, entry), round) = (self.voter(vote.index % prover.voters), vote.index / prover.voters);
        let (tracker, voter_hash) = (base64(&sha256(text.split(' ').collect::<String>())), base64(&sha256(entry)));
        let time = format!("2000-01-02 00:00:{:02}.{:06}", round / 1_000_000, round % 1_000_000);
        let hashes = format!(r#""vote_hash": "{tracker}", "voter_hash": "{voter_hash}", "voter_uuid": "{voter}""#);
        (format!("{{\"cast_at\": \"{time}\", \"vote\": {text}, {hashes}}}\n"), tracker)
    }

    fn trustees(&self, key: &str, openings: &[Opening]) -> Result<String> {
        let prove = |nonce: &BigUint, commitments: &[String], spelled: &str| {
            let c = challenge(&commitments.join(","));
            proof(&c, spelled, &self.prover.respond(nonce, &self.group.negate(&c), self.prover.secret()))
        };
        let nonce = self.prover.draw(&mut self.prover.rng(SETUP, 1));
        let commitment = self.texts(&self.prover.powers([&nonce])?);
        let pok = prove(&nonce, &commitment, &format!("\"{}\"", commitment[0]));
        let share = |opening: &Opening| {
            let texts = self.texts(&opening.elements);
            (format!("\"{}\"", texts[2]), prove(&opening.nonce, &texts[3..], &pair(&texts[3..].as_chunks().0[0])))
        };
        let (factors, proofs): (Vec<_>, Vec<_>) = openings.iter().map(share).unzip();
        let (factors, proofs, hash, uuid) =
            (factors.join(", "), proofs.join(", "), base64(&sha256(key)), uuid(self.prover, SETUP, 2));
        Ok(format!(
            "[{{\"decryption_factors\": [[{factors}]], \"decryption_proofs\": [[{proofs}]], \"pok\": {pok}, \
             \"public_key\": {key}, \"public_key_hash\": \"{hash}\", \"uuid\": \"{uuid}\"}}]"
        ))
    }
}
