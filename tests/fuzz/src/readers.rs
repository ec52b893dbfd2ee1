//! The formats' readers alone. Without the arithmetic of an audit they run far more often.

use num_bigint::BigUint;
use proofmill_formats::electionguard::{Ballots, HeaderFiles, Part, classify};
use proofmill_formats::{anonpass, everlasting, mix, riposte, verificatum};

use crate::sample::Case;

pub fn electionguard(case: &Case) {
    let (mut files, path, bytes) = (HeaderFiles::default(), case.name(), case.bytes);
    for (path, bytes) in case.files() {
        if let Some((_, part)) = classify(path).filter(|(_, part)| part.is_header()) {
            files.insert(part, path.to_owned(), bytes.to_vec());
        }
    }
    let (Ok(header), Some((_, part))) = (files.read(), classify(path)) else { return };
    let syntax = header.syntax;
    match part {
        Part::Ballot => {
            _ = syntax.ballot(path, bytes).map(|it| Ballots::new([&it], syntax.element_bytes).to_array(syntax))
        }
        Part::Opened => _ = syntax.opened_ballot(path, bytes),
        Part::EncryptedTally => _ = syntax.encrypted_tally(bytes),
        Part::Tally => _ = syntax.tally(bytes),
        Part::Coefficients => _ = syntax.coefficients(bytes),
        Part::Device => _ = syntax.device(bytes),
        Part::Chain => _ = syntax.chain(bytes),
        _ => {}
    }
}

/// A member's name does not say what it is, so every reader gets it.
pub fn belenios(Case { sample, bytes, .. }: &Case) {
    use proofmill_formats::belenios::*;
    let honest = || sample.files.iter().find_map(|(_, bytes)| Description::read(bytes).ok()).unwrap();
    let Description { questions, group, .. } = Description::read(bytes).unwrap_or_else(|_| honest());
    let points = group == "Ed25519";
    let notation = Notation { points, element_bytes: if points { 32 } else { 256 }, order: BigUint::from(1u8) << 256 };
    _ = (check_header(bytes), Event::read(bytes), Setup::read(bytes), Totals::read(bytes), Owned::read(bytes));
    _ = (trustees(bytes, &notation), credentials(bytes, &notation), Form::new(&questions).read(bytes, &notation));
    _ = notation.tally(bytes, &questions);
    let rows = Vec::from_iter(questions.iter().map(|it| if it.is_shuffled() { 2 } else { it.ciphertexts() }));
    _ = (Shuffle::read(bytes, &notation, &rows), Share::read(bytes, &notation, &questions, &rows));
    _ = result(bytes, &questions, &rows);
}

pub fn helios(case: &Case) {
    use proofmill_formats::helios::{Ballot, Description, Part, Trustee, Voters, result};
    let (_, election) = case.files().find(|(path, _)| *path == Part::Election.name()).unwrap();
    let (Ok(Some(election)), bytes) = (Description::read(election), case.bytes) else { return };
    match Part::of(case.name()).unwrap().1 {
        Part::Trustees => _ = Trustee::read_all(bytes, &election),
        Part::Voters => _ = Voters::read(bytes, &election),
        Part::Result => _ = result(bytes, &election),
        part => {
            bytes.split(|&byte| byte == b'\n').for_each(|it| _ = Ballot::read(it, &election, part == Part::Audited))
        }
    }
}

/// Verificatum's XML, and the files of our own protocols that can be read by themselves.
pub fn others(case: &Case) {
    let (name, bytes) = (case.name(), case.bytes);
    match name.rsplit('.').next() {
        Some("xml") => _ = verificatum::Info::read(bytes),
        Some("arrows") => _ = (anonpass::Requests::decode(bytes), riposte::decode(name, bytes.to_vec())),
        Some("ballot") => _ = everlasting::Ballot::parse(bytes.to_vec(), everlasting::Level::Paper),
        _ => {
            _ = everlasting::Manifest::parse(bytes).map(|manifest| (manifest.shape(), manifest.key()));
            _ = everlasting::Closing::parse(bytes, everlasting::Level::Paper);
            _ = (mix::Setup::parse(name, bytes), mix::PublicKey::parse(name, bytes));
            _ = anonpass::parse::<anonpass::Manifest>(bytes);
            _ = proofmill_engine::riposte::Epoch::parse(name, bytes).map(|epoch| epoch.facts());
        }
    }
}
