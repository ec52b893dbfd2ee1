//! The encrypted tally, against the ballots that count.

use itertools::Itertools;
use proofmill_formats::belenios::{Ciphertexts, Totals};
use proofmill_formats::json::{Flaw, Read};
use proofmill_formats::source::Member;

use super::casting::Poll;
use super::checks::*;
use super::election::Election;
use crate::Result;
use crate::job::Session;
use crate::report::{Audit, Findings};

const NAME: &str = "encrypted tally";

/// Returns the published tally by question, and its total weight, unless it is malformed.
pub fn audit(
    election: &Election,
    mut poll: Poll,
    published: Read<(Totals, Member)>,
    session: &Session,
    audit: &mut Audit,
) -> Result<Option<(Vec<Ciphertexts>, u64)>> {
    let read = match published {
        Ok((totals, file)) => election.notation.tally(&file.read()?, election.questions()).map(|it| (totals, it)),
        Err(flaw) => Err(flaw),
    };
    audit.with(|findings| findings.flaw(TALLY_FORMAT, read.as_ref().err().map(Flaw::to_string), || NAME))?;
    let Ok((totals, published)) = read else { return Ok(None) };

    let mut findings = Findings::default();
    let (ballots, weight) = (poll.counted.iter().filter(|&&counted| counted).count() as u64, poll.weights.iter().sum());
    for (check, field, stated, found) in
        [(NUM_TALLIED, "num_tallied", totals.ballots, ballots), (TOTAL_WEIGHT, "total_weight", totals.weight, weight)]
    {
        let is_right = (!poll.has_gaps).then_some(stated == found);
        findings.judge(check, is_right, || (NAME, format!("{field} is {stated}, and the ballots make it {found}")));
    }

    let product = if poll.has_gaps { None } else { poll.urn.tally(session, &election.group, &poll.weights)? };
    let (pair, mut start) = (2 * election.group.element_bytes(), 0);
    for (index, (question, published)) in election.questions().iter().zip(&published).enumerate() {
        let (name, bytes) = (format!("{NAME} / question {}", index + 1), start..start + pair * question.ciphertexts());
        start = bytes.end;
        match &product {
            None => findings.pass_if(TALLY, false, || name),
            // The order is the publisher's, and the first shuffle starts from it.
            Some(_) if question.is_shuffled() => {
                let mut cast: Vec<u8> = Vec::new();
                poll.urn.read(
                    |index| poll.counted[index],
                    |_, halves| {
                        cast.extend(&halves[bytes.clone()]);
                        Ok(())
                    },
                )?;
                let are_equal = cast.chunks(pair).sorted_unstable().eq(published.chunks(pair).sorted_unstable());
                findings.judge(TALLY, are_equal, || (name, "its ciphertexts are not those of the ballots that count"));
            }
            Some(product) => {
                for (cell, (found, stated)) in product[bytes].chunks(pair).zip(published.chunks(pair)).enumerate() {
                    let reason = "it is not the product of the ballots that count";
                    findings.judge(TALLY, found == stated, || (format!("{name} / choice {}", cell + 1), reason));
                }
            }
        }
    }
    audit.add(findings)?;
    audit.finish(TALLY_FORMAT..=TALLY);
    Ok(Some((published, totals.weight)))
}
