//! The list of credentials.

use proofmill_formats::belenios::{Question, credentials};
use proofmill_formats::json::{Flaw, Read};
use proofmill_formats::spelling::sha256;
use proofmill_formats::table::Word;
use rayon::prelude::*;

use super::checks::*;
use super::election::Election;
use crate::Result;
use crate::job::Session;
use crate::report::Audit;
use crate::sums::{self, Sum};

/// The voters, in 40 bytes each.
pub struct Roll {
    /// The SHA-256 of each credential, and its weight. They are sorted, and a voter is an index.
    voters: Vec<(Word, u64)>,
}

impl Roll {
    /// From the bytes of the list's JSON. An audit also tests its elements, and that none is repeated.
    pub fn read(election: &Election, bytes: &[u8]) -> Result<Self> {
        Ok(Self::with_elements(election, bytes).map_err(|flaw| flaw.in_file("the credentials"))?.0)
    }

    fn with_elements(election: &Election, bytes: &[u8]) -> Read<(Self, Vec<u8>)> {
        let (listed, width) = (credentials(bytes, &election.notation)?, election.group.element_bytes());
        if listed.iter().try_fold(0u64, |total, (_, weight)| total.checked_add(*weight)).is_none() {
            return Err(Flaw::new("the weights add up to 2^64 or more"));
        }
        let mut elements = vec![0; listed.len() * width];
        let fill = |(index, (element, (text, _))): (usize, (&mut [u8], &(&str, u64)))| {
            election.notation.fill(text, element).err().map(|flaw| Flaw::new(format_args!("[{index}]: {flaw}")))
        };
        elements.par_chunks_mut(width).zip(&listed).enumerate().find_map_first(fill).map_or(Ok(()), Err)?;
        let voter = |(element, &(_, weight)): (&[u8], &(&str, u64))| (sha256(element), weight);
        let mut voters: Vec<(Word, u64)> = elements.par_chunks(width).zip(&listed).map(voter).collect();
        voters.par_sort_unstable();
        Ok((Self { voters }, elements))
    }

    /// The voter who has a ballot's [credential](super::Checked::credential).
    pub fn voter(&self, credential: &Word) -> Option<usize> {
        let voter = self.voters.partition_point(|(listed, _)| listed < credential);
        self.voters.get(voter).filter(|(listed, _)| listed == credential).map(|_| voter)
    }

    pub fn weight(&self, voter: usize) -> u64 {
        self.voters[voter].1
    }

    pub(super) fn voters(&self) -> usize {
        self.voters.len()
    }

    /// Reads and checks the list. Returns nothing if it is malformed.
    pub(super) fn audit(
        election: &Election,
        bytes: &[u8],
        session: &Session,
        audit: &mut Audit,
    ) -> Result<Option<Self>> {
        let read = session.install(|| Self::with_elements(election, bytes));
        audit
            .with(|findings| findings.flaw(SETUP_FORMAT, read.as_ref().err().map(Flaw::to_string), || "credentials"))?;
        let Ok((roll, elements)) = read else { return Ok(None) };
        let (rows, width) = (roll.voters(), election.group.element_bytes());
        let name = |row: usize| format!("credential {}", row + 1);

        let read = Box::new(|rows: std::ops::Range<usize>| Ok(elements[rows.start * width..rows.end * width].to_vec()));
        let (sum, mut outsiders) =
            (Sum { rows, elements: read, exponents: None, are_members: false, with_product: false }, 0);
        sums::totals(session, (&election.group, "credentials"), &[sum], |_, row| {
            outsiders += 1;
            audit.with(|findings| findings.judge(CREDENTIAL_MEMBERS, false, || (name(row), "it is not in the group")))
        })?;
        audit.with(|findings| findings.pass(CREDENTIAL_MEMBERS, rows - outsiders))?;

        let shuffled = election.questions().iter().any(Question::is_shuffled);
        let is_repeated = |voter: usize| roll.voters.get(voter + 1).is_some_and(|next| next.0 == roll.voters[voter].0);
        let is_heavy = |voter: usize| shuffled && roll.weight(voter) != 1;
        if (0..rows).any(|voter| is_repeated(voter) || is_heavy(voter)) {
            let weights = credentials(bytes, &election.notation).into_iter().flatten().map(|(_, weight)| weight);
            for (row, (element, weight)) in elements.chunks(width).zip(weights).enumerate() {
                let is_alone = !roll.voter(&sha256(element)).is_some_and(is_repeated);
                audit.with(|findings| {
                    findings.judge(CREDENTIAL_UNIQUE, is_alone, || (name(row), "it is listed more than once"));
                    findings.judge(CREDENTIAL_WEIGHT, !shuffled || weight == 1, || (name(row), "its weight is not 1"));
                })?;
            }
        } else {
            audit.with(|findings| {
                [CREDENTIAL_UNIQUE, CREDENTIAL_WEIGHT].iter().for_each(|&it| findings.pass(it, rows))
            })?;
        }
        audit.counts.insert("voters", rows as u64);
        audit.finish(CREDENTIAL_MEMBERS..=CREDENTIAL_WEIGHT);
        Ok(Some(roll))
    }
}
