//! The checks of the header that need no exponentiation: group, manifest, guardians and base hashes.

use std::collections::HashSet;

use itertools::Itertools;
use proofmill_formats::electionguard::manifest::Manifest;
use proofmill_formats::electionguard::{Generation, Header};
use proofmill_kernels::Group;

use super::checks::*;
use super::election::Setting;
use super::groups;
use super::transcript::{Reduction, Transcript};
use crate::Result;
use crate::report::{Audit, Findings};
use crate::statement::scalar;

/// Returns the setting, unless the stated group cannot even be computed in.
pub fn check(header: &Header, allow_weak_group: bool, audit: &mut Audit) -> Result<Option<Setting>> {
    let Header { syntax, constants, context, guardians, .. } = header;
    let generation = syntax.dialect.generation();
    let expected = groups::standard(generation, constants.is_curve());
    let (stated, standard) = (constants.named(), expected.named());
    let differing = stated.iter().filter(|number| !standard.contains(number)).map(|(name, _)| name).join(", ");
    let usable = |group: &Group| {
        let fits = group.order().bits() <= 256 && group.element_bytes() == syntax.element_bytes;
        fits && constants.is_curve() == expected.is_curve()
    };
    let group = groups::group(constants).filter(usable);
    audit.with(|findings| {
        findings.judge(GROUP, differing.is_empty(), || {
            let sizes = format!("p has {} bits and q has {}", constants.p.bits(), constants.q.bits());
            ("constants.json", format!("not the standard value: {differing}; {sizes}"))
        });
        if let Some(version) = &expected.version {
            let reason = || format!("the version is \"{}\", not \"{version}\"", context.version);
            findings.judge(VERSION, context.version == *version, || ("election_config.json", reason()));
        }
    })?;
    audit.finish(VERSION..=GROUP);
    let Some(group) = group else {
        audit.warnings.push("The stated group cannot be computed in, so nothing else was checked.".to_owned());
        return Ok(None);
    };

    let (context, guardians) = (context.clone(), guardians.clone());
    let (standard, reduction) = (differing.is_empty(), Reduction::usual(&group));
    let mut setting = Setting { syntax: *syntax, group, standard, reduction, context, guardians };
    if is_early(&setting) {
        setting.reduction = Reduction::ExpandedEarly;
        audit.warnings.push("Challenges are reduced modulo the field's prime, as egk-ec once did.".to_owned());
    }
    let mut findings = Findings::default();
    findings.pass_if(STRENGTH, allow_weak_group || !setting.group.is_weak(), || "constants.json");
    let joined = || header.wording.as_ref().and_then(|_| joined_districts(&header.manifest));
    findings.flaw(MANIFEST, manifest_flaw(&header.manifest).or_else(joined), || "manifest.json");
    let contests = header.manifest.contests.iter().filter(|_| generation == Generation::V1_91);
    // This dialect hashes 0 and null alike, so the hash does not show that the limit was not 0.
    for contest in contests.filter(|contest| contest.votes_allowed.is_none() && contest.number_elected > 0) {
        findings.pass_if(MANIFEST, false, || format!("manifest.json / {}", contest.object_id));
    }
    check_guardians(&setting, &mut findings);
    check_hashes(header, setting.transcript(), &mut findings, &mut audit.warnings);
    audit.add(findings)?;
    audit.finish(STRENGTH..=GUARDIANS);
    audit.finish(COMMITMENT_HASH..=EXTENDED_HASH);
    Ok(Some(setting))
}

/// No file says how challenges are reduced on the curve. The first guardian's first proof decides for the whole record.
fn is_early(setting: &Setting) -> bool {
    let (group, early) = (&setting.group, Transcript { reduction: Reduction::ExpandedEarly, ..setting.transcript() });
    let first = setting.guardians.first().and_then(|guardian| Some((guardian.x, guardian.proofs.first()?)));
    first.filter(|_| group.as_curve().is_some()).is_some_and(|(x, proof)| {
        let powers = [(&group.generator()[..], &proof.response), (&proof.key, &proof.challenge)]
            .map(|(base, exponent)| group.power(base, &scalar(exponent)));
        early.key_challenge(x, 0, &proof.key, &group.multiply(&powers[0], &powers[1])) == proof.challenge
    })
}

fn manifest_flaw(manifest: &Manifest) -> Option<String> {
    fn repeated<T: std::fmt::Display + Eq + std::hash::Hash>(
        what: &str,
        all: impl Iterator<Item = T>,
    ) -> Option<String> {
        all.map(|item| item.to_string()).duplicates().next().map(|item| format!("the {what} {item} occurs twice"))
    }
    let in_contests = manifest.contests.iter().find_map(|contest| {
        let selections = || contest.ballot_selections.iter();
        let flaw = repeated("selection id", selections().map(|selection| &selection.object_id))
            .or_else(|| repeated("sequence order", selections().map(|selection| selection.sequence_order)))?;
        Some(format!("{flaw} in contest {}", contest.object_id))
    });
    repeated("contest id", manifest.contests.iter().map(|contest| &contest.object_id))
        .or_else(|| repeated("contest sequence order", manifest.contests.iter().map(|contest| contest.sequence_order)))
        .or_else(|| repeated("ballot style", manifest.ballot_styles.iter().map(|style| &style.object_id)))
        .or(in_contests)
}

/// The 1.x hash joins a list with bars. A style with the one district `a|b`, and so with no contests, therefore has the
/// hash of a style with the districts `a` and `b`.
fn joined_districts(manifest: &Manifest) -> Option<String> {
    let districts: HashSet<&String> = manifest.contests.iter().map(|contest| &contest.electoral_district_id).collect();
    manifest.ballot_styles.iter().find_map(|style| {
        let id = style.geopolitical_unit_ids.iter().flatten().find(|id| id.contains('|') && !districts.contains(id))?;
        Some(format!(
            "the district {id} of style {} has no contest, and hashes like several districts",
            style.object_id
        ))
    })
}

fn check_guardians(Setting { context, guardians, .. }: &Setting, findings: &mut Findings) {
    let (n, k) = (context.guardians as usize, context.quorum as usize);
    findings.judge(GUARDIANS, guardians.len() == n && (1..=n).contains(&k), || {
        ("guardians", format!("the election has n = {n} and k = {k}, and the record has {} guardians", guardians.len()))
    });
    for guardian in guardians {
        let keys = || guardian.proofs.iter().map(|proof| &proof.key);
        let flaw = if guardians.iter().filter(|other| other.id == guardian.id).count() > 1 {
            Some("another guardian has the same id".to_owned())
        } else if guardian.x == 0 || guardians.iter().filter(|other| other.x == guardian.x).count() > 1 {
            Some(format!("its sequence number {} is zero or another guardian's", guardian.x))
        } else if guardian.proofs.len() != k {
            Some(format!("it has {} proofs, and the quorum is {k}", guardian.proofs.len()))
        } else {
            guardian.restated.as_ref().and_then(|(key, commitments)| match () {
                () if !keys().eq(commitments) => Some("its commitments are not those of its proofs".to_owned()),
                () if keys().next() != Some(key) => Some("its key is not its first commitment".to_owned()),
                () => None,
            })
        };
        findings.flaw(GUARDIANS, flaw, || guardian.id.clone());
    }
}

/// Each hash is recomputed from the stated values before it, so a wrong one fails alone.
fn check_hashes(header: &Header, transcript: Transcript, findings: &mut Findings, warnings: &mut Vec<String>) {
    let Header { constants, context, .. } = header;
    let file = if header.wording.is_some() { "context.json" } else { "election_config.json" };
    let wrong = |name: &str| (file, format!("the {name} is not the hash of its inputs"));
    if let Some(stated) = context.parameter_hash {
        findings.judge(PARAMETER_HASH, stated == transcript.parameter_hash(constants), || wrong("parameter hash"));
        let manifest_hash = transcript.manifest_hash(&stated, &header.manifest_bytes);
        findings.judge(MANIFEST_HASH, context.manifest_hash == manifest_hash, || {
            let hint = "saving it again with other line ends, indentation or a byte-order mark changes them";
            ("manifest.json", format!("its bytes do not have the hash in {file} ({hint})"))
        });
    }
    if let Some(wording) = &header.wording {
        let manifest_hash = transcript.text().manifest(&header.manifest, wording);
        let reason = "its content does not have the hash in context.json";
        findings.judge(MANIFEST_HASH, context.manifest_hash == manifest_hash, || ("manifest.json", reason));
    }
    let order = transcript.base_hashes(constants).iter().position(|hash| *hash == context.base_hash);
    findings.judge(BASE_HASH, order.is_some(), || wrong("base hash"));
    if order == Some(1) {
        warnings.push("The base hash takes its inputs in the order (HM, n, k), not (n, k, HM).".to_owned());
    }
    if let Some(stated) = context.commitment_hash {
        let commitment_hash = transcript.commitment_hash(&header.guardians);
        findings.judge(COMMITMENT_HASH, stated == commitment_hash, || wrong("commitment hash"));
    }
    let file = if header.wording.is_some() { file } else { "election_initialized.json" };
    let reason = "the extended base hash is not the hash of its inputs";
    findings.judge(EXTENDED_HASH, context.extended_hash == transcript.extended_hash(), || (file, reason));
}
