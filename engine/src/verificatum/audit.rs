//! The audit of a directory: from the input along the parties' shuffles, to the published output or its decryption.

use proofmill_formats::source::{Files, Source};
use proofmill_formats::verificatum::{Directory, MAX_WIDTH, Tree, is_part};
use serde_json::json;

use super::checks::*;
use super::party::{Party, has_shuffled};
use super::setting::{Key, MAX_ROWS, Setting};
use super::{Court, FORMAT_NAME, decryption, numbered, party_item, party_name};
use crate::Result;
use crate::job::Session;
use crate::report::{Audit, Check, CheckId};
use crate::shuffle::Inputs;

pub const KEY_FILE: &str = "FullPublicKey.bt";
pub const INPUT_FILE: &str = "Ciphertexts.bt";
pub const OUTPUT_FILE: &str = "ShuffledCiphertexts.bt";
pub const ACTIVE_FILE: &str = "proofs/activethreshold";
const PLAINTEXT_FILE: &str = "Plaintexts.bt";
const CAPACITY_FILE: &str = "proofs/maxciph";

const LIMITS: [&str; 4] = [
    "That the input is the ballot box, or the key the election's. The proof alone does not tie them to a ballot box: \
     compare the key and the input's digest with the official ones.",
    "That the group, the type, the parties, the threshold and the widths are the agreed ones. Only the group is hashed.",
    "That any party kept its permutation or its key secret, or that the files are by the party whose number they have.",
    "That the inputs are well formed, distinct or known to their senders.",
];

pub fn audit(source: &Source, session: &Session) -> Result<Option<Audit>> {
    let files = session.reading(|| Files::list(source, is_part))?;
    let Some(directory) = Directory::find(&files)? else { return Ok(None) };
    let (info, kind, auxsid) = (&directory.info, directory.text("type")?, directory.text("auxsid")?);
    let (shuffles, decrypts) = match kind.as_str() {
        "shuffling" => (true, false),
        "decryption" => (false, true),
        "mixing" => (true, true),
        _ => return Err(directory.flaw("type", "it must say shuffling, decryption or mixing").into()),
    };
    let width = directory.number("width", MAX_WIDTH)?;
    let setting = Setting::new((info, directory.info_file.path()), &auxsid, width, session.monitor())?;
    let key = setting.read_key(directory.require(KEY_FILE)?)?;
    let (input, rows) = setting.read_input(directory.require(INPUT_FILE)?)?;
    let capacity = directory.get(CAPACITY_FILE).filter(|_| shuffles).map(|_| directory.number(CAPACITY_FILE, MAX_ROWS));
    let capacity = capacity.transpose()?;

    let publishes_a_list = shuffles && (!decrypts || directory.get(OUTPUT_FILE).is_some());
    let applies = |check: &&Check| match check.key {
        KEEP => capacity.is_some(),
        OUTPUT => publishes_a_list,
        key if (A..=THRESHOLD).contains(&key) => shuffles,
        key => decrypts || key < A,
    };
    let catalogue = CATALOGUE.iter().filter(applies).copied().collect();
    let mut audit = Audit::new(FORMAT_NAME, format!("{}.{auxsid}", info.sid), catalogue, session)?;
    (audit.limits, audit.premises, audit.rests_on_sums) =
        (LIMITS.to_vec(), CheckId::all(VERSION..=KEY).collect(), true);
    audit.counts.extend(
        [("ciphertexts", rows), ("parties", info.parties), ("threshold", info.threshold)]
            .map(|(name, count)| (name, count as u64)),
    );
    let (output, stray) = if decrypts { (PLAINTEXT_FILE, OUTPUT_FILE) } else { (OUTPUT_FILE, PLAINTEXT_FILE) };
    if directory.get(stray).is_some() && !(shuffles && decrypts) {
        audit.warnings.push(format!("{stray} is no part of a proof of {kind}, and is NOT proven."));
    }
    audit.result = json!({
        "type": kind,
        "group": setting.group_name(),
        "width": width,
        "key_width": info.key_width,
        "public_key": Vec::from_iter(key.values.iter().map(const_hex::encode)),
        "public_key_sha256": const_hex::encode(directory.require(KEY_FILE)?.sha256()),
        "input_sha256": const_hex::encode(input.file().sha256()),
        "output_sha256": const_hex::encode(directory.require(output)?.sha256()),
        "parties": [],
    });

    let court = Court {
        session,
        directory: &directory,
        setting: &setting,
        rows,
        generators: Default::default(),
        audit: audit.into(),
    };
    let judged = check_setting(&court, &key).and_then(|key_is_sound| {
        if !key_is_sound {
            return Ok(());
        }
        let mut list = Some((input, Inputs::Untested("input".into())));
        if shuffles {
            list = follow_shuffles(&court, &key, capacity, list)?;
        }
        if publishes_a_list {
            check_output(&court, list.as_ref().map(|(list, _)| list))?;
        }
        match list.filter(|_| decrypts) {
            Some((list, inputs)) => {
                let quorum = decryption::verify(&court, &key, &list, inputs)?;
                quorum.into_iter().flatten().for_each(|party| tell(&court, party, "is among those who decrypted"));
            }
            None if decrypts => decryption::give_up(&court)?,
            None => {}
        }
        court.audit().finish(FORMAT..=PLAINTEXTS);
        Ok(())
    });
    let mut audit = court.audit.into_inner().expect("a panic ends the job");
    audit.survive(judged)?;
    Ok(Some(audit))
}

/// Adds a line about a party to the result.
fn tell(court: &Court, party: usize, what: &str) {
    let line = format!("{} {what}", party_name(party));
    court.audit().result["parties"].as_array_mut().expect("it was made a list").push(line.into());
}

/// Returns whether the key can be computed with.
fn check_setting(court: &Court, key: &Key) -> Result<bool> {
    let (setting, version) = (court.setting, court.directory.text("version")?);
    let (weakness, flaw) = (setting.weakness(), setting.key_flaw(key));
    let is_strong = weakness.is_none() || court.session.options().allow_weak_group;
    let mut audit = court.audit();
    audit.warnings.extend(weakness.map(|why| format!("{why} Its proofs count only with --allow-weak-group.")));
    if key.values.iter().all(|value| *value == setting.group.identity()) {
        audit.warnings.push("The public key is the identity, so the ciphertexts hide nothing.".to_owned());
    }
    audit.with(|findings| {
        let differs =
            || ("version", format!("it is {version}, and the protocol info file has {}", setting.info.version));
        findings.judge(VERSION, version == setting.info.version, differs);
        findings.pass_if(STRENGTH, is_strong, || "group");
        findings.flaw(KEY, flaw.clone(), || "public key");
    })?;
    audit.finish(VERSION..=KEY);
    Ok(flaw.is_none())
}

/// A list of ciphertexts with what is known of its elements, or nothing once a list had the wrong shape.
type List<'f> = Option<(Tree<'f>, Inputs)>;

fn follow_shuffles<'f>(
    court: &Court<'_, 'f>,
    key: &Key,
    capacity: Option<usize>,
    mut list: List<'f>,
) -> Result<List<'f>> {
    let (setting, directory) = (court.setting, court.directory);
    let (last, keys) = (directory.number(ACTIVE_FILE, setting.info.parties)?, setting.widen(key));
    let (mut present, mut proven) = (0, 0);
    for number in 1..=setting.info.parties {
        if number > last || !has_shuffled(court, number, capacity.is_some()) {
            tell(court, number, "did not shuffle");
            continue;
        }
        let (item, own) = (party_item(number), numbered("Ciphertexts", number));
        let path = if number == last && directory.get(&own).is_none() { OUTPUT_FILE } else { &own };
        let output = court.open(path, &setting.ciphertexts(court.rows), &item)?;
        let ruling = match (&list, &output) {
            (Some((input, inputs)), Some(output)) => {
                Party { court, number, item: item.clone(), keys: &keys, input, output }
                    .verify(capacity, inputs.clone())?
            }
            _ => None,
        };
        if ruling.is_none() {
            Party::give_up(court, &item)?;
        }
        let holds = ruling.as_ref().is_some_and(|ruling| ruling.holds);
        tell(
            court,
            number,
            if holds { "shuffled, and its proof holds" } else { "shuffled, but its proof is NOT accepted" },
        );
        let tracker = const_hex::encode_upper(directory.require(path)?.sha256());
        court.audit().enrol(&party_name(number), "shuffled", &tracker)?;
        (present, proven) = (present + 1, proven + usize::from(holds));
        list = output.map(|output| (output, ruling.map_or(Inputs::Untested(item), |ruling| ruling.outputs)));
    }

    let (mut audit, threshold) = (court.audit(), setting.info.threshold);
    audit.counts.insert("shuffles", proven as u64);
    if proven == present {
        audit.expect_rows(&[B], (present * capacity.unwrap_or(court.rows)) as u64)?;
        audit.expect_rows(&[F], (present * keys.len()) as u64)?;
    }
    // A proof that is there and does not hold has failed its own checks.
    let too_few = || ("shuffles", format!("{present} parties shuffled, and the threshold is {threshold}"));
    audit.with(|findings| findings.judge(THRESHOLD, present >= threshold, too_few))?;
    Ok(list)
}

fn check_output(court: &Court, proven: Option<&Tree>) -> Result<()> {
    let published = court.directory.require(OUTPUT_FILE)?;
    let same = proven.map(|proven| proven.file().sha256() == published.sha256());
    if let (Some(false), Some(proven)) = (same, proven) {
        // One that is cut short is refused here, and is no accusation.
        drop(Tree::open(published, &court.setting.ciphertexts(court.rows), court.setting.codec)?);
        let reason = format!("it differs from {}, the list that was proven", court.directory.name(proven.file()));
        return court.find(|findings| findings.judge(OUTPUT, false, || (OUTPUT_FILE, reason)));
    }
    court.find(|findings| findings.pass_if(OUTPUT, same.is_some(), || OUTPUT_FILE))
}
