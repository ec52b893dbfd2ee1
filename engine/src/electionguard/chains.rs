//! How each device's ballots follow one another.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use proofmill_formats::electionguard::{Chain, Device, Dialect};
use proofmill_formats::table::Word;
use sha2::{Digest, Sha256};

use super::ballots::Summary;
use super::checks::CHAIN;
use super::election::Setting;
use super::hash::Item::{Small, Text};
use super::hash::{TextHash, keyed};
use super::ledger::Ledger;
use crate::Result;
use crate::report::{Audit, Item};

/// The code seed of a device's first ballot, in 1.0.
pub fn first_seed(h: TextHash, device: &Device) -> Word {
    h.of([Small(device.id), Small(device.session), Small(device.launch_code), Text(&device.location)])
}

/// In 1.0 a ballot's seed is the code of the one before. No hash opens or closes these chains, and real scanners
/// leave ballots out of them, so gaps and forks are only warnings.
pub fn seed_warnings(setting: &Setting, ballots: &[Summary], devices: &[Device]) -> Vec<String> {
    let first_seeds = devices.iter().map(|device| first_seed(setting.transcript().text(), device)).collect_vec();
    let known: HashSet<&Word> = ballots.iter().map(|ballot| &ballot.code).chain(&first_seeds).collect();
    let repeated: HashSet<&Word> = ballots.iter().map(|ballot| &ballot.link).duplicates().collect();
    let warning = |kind: &str, meaning: &str, is_odd: &dyn Fn(&Word) -> bool| {
        let odd = || ballots.iter().filter(|ballot| is_odd(&ballot.link)).map(|ballot| &ballot.id);
        let (count, names) = (odd().count(), odd().k_smallest(5).join(", "));
        let more = if count > 5 { ", …" } else { "" };
        (count > 0).then(|| format!("Chain {kind}: {count}. The code seeds of these ballots {meaning}: {names}{more}."))
    };
    let gaps = warning("gaps", "match no published ballot or device", &|seed| !known.contains(seed));
    gaps.into_iter().chain(warning("forks", "occur more than once", &|seed| repeated.contains(seed))).collect()
}

/// A 2.0 code hashes the contests' hashes and then `code_baux`, with no lengths. So a `code_baux` that nothing pins may
/// hold the hashes of contests that were cut off the ballot, or a link of a chain that was cut and then denied: no hash
/// covers the flag that says whether there are chains. Neither can be so if it is short, or the same on all ballots.
pub fn check_unchained(ballots: &[Summary], audit: &mut Audit) -> Result<()> {
    let uniform = ballots.len() > 1 && ballots.iter().map(|ballot| &ballot.link).all_equal();
    let unpinned = || ballots.iter().filter(|ballot| ballot.long_aux && !uniform).map(|ballot| &*ballot.id);
    if let Some(first) = unpinned().min() {
        audit.warnings.push(format!(
            "Ballots whose code_baux may hide a removed contest or a link of a chain: {}, such as {first}. The \
             election claims to have no chains, so nothing pins it.",
            unpinned().count()
        ));
    }
    unpinned().try_for_each(|id| audit.with(|findings| findings.pass_if(CHAIN, false, || Item::subject(id))))
}

/// In 2.0, with aux the election's `baux0` or else the device's name: H_0 = H(HE; 24, aux), each ballot's `code_baux`
/// is the code before it ‖ aux, and the closing hash is H(HE; 24, last code, aux, "CLOSE"). Every ballot is in one
/// chain. Before the tally a chain may still be open, or unwritten.
pub fn check(setting: &Setting, ledger: &Ledger, chains: &[Chain], tallied: bool, audit: &mut Audit) -> Result<()> {
    let context = &setting.context;
    // Of ballots with one id, which have failed already, the same one is taken whatever their order.
    let ballots = ledger.ballots.iter().into_grouping_map_by(|ballot| &*ballot.id).min_by_key(|_, b| (b.code, b.link));
    let mut listed: HashMap<&str, usize> = HashMap::new();
    for chain in chains {
        let aux = if context.baux0.is_empty() { chain.device.as_bytes() } else { &context.baux0 };
        let mut previous = Some(keyed(&context.extended_hash, 0x24, [aux]));
        for (position, id) in chain.ballot_ids.iter().enumerate() {
            *listed.entry(id).or_default() += 1;
            let ballot = ballots.get(id.as_str());
            let (follows, reason) = match ballot {
                Some(ballot) => {
                    let links_to = |parts: &[&[u8]]| Sha256::digest(parts.concat())[..] == ballot.link;
                    // egk writes H_0 alone for the first ballot.
                    let bare = position == 0 && setting.syntax.dialect == Dialect::Egk;
                    let follows = previous.map(|code| links_to(&[&code, aux]) || bare && links_to(&[&code]));
                    (follows, "its code_baux does not continue the chain of device")
                }
                None => ((!ledger.has_gaps).then_some(false), "it is not in the record, but in the chain of device"),
            };
            audit.with(|findings| {
                findings.judge(CHAIN, follows, || (Item::subject(id), format!("{reason} {}", chain.device)))
            })?;
            previous = ballot.map(|ballot| ballot.code);
        }
        let closed = previous.and_then(|last| match chain.closing_hash {
            _ if chain.last_code.is_some_and(|stated| stated != last) => Some(false),
            Some(stated) => Some(stated == keyed(&context.extended_hash, 0x24, [&last, aux, b"CLOSE"])),
            None => tallied.then_some(false),
        });
        let describe = || (format!("device {}", chain.device), "its chain is not closed after its last ballot");
        audit.with(|findings| findings.judge(CHAIN, closed, describe))?;
    }
    for device in chains.iter().map(|chain| &chain.device).duplicates() {
        audit.with(|findings| findings.judge(CHAIN, false, || (format!("device {device}"), "it has two chains")))?;
    }
    for &id in ballots.keys() {
        let (passed, reason) = match listed.get(id) {
            Some(1) => continue,
            Some(_) => (Some(false), "it is listed more than once in the chains"),
            None => (tallied.then_some(false), "it is in no device's chain"),
        };
        audit.with(|findings| findings.judge(CHAIN, passed, || (Item::subject(id), reason)))?;
    }
    Ok(())
}
