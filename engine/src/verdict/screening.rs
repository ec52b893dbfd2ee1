//! The stage that judges submissions: for a server as they come, and for an auditor from a record's files.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use proofmill_kernels::expansion::xor;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_bytes::{ByteBuf, Bytes};

use super::Hash;
use super::agreement::Entry;
use super::batch::{self, Flaw};
use super::claim::{Claim, Known};
use super::message::{self, HEADER_BYTES, Header, Kind, Round};
use super::setup::Setup;
use super::tools::Tools;
use crate::Result;
use crate::job::{Session, Shard, Stage, Worker};

/// Of the submissions that make one file, or one piece of work.
pub const PIECE_BYTES: usize = 8 << 20;

/// Why a submission does not count. Only the last two prove anything of its sender: anyone could have made the others.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Refusal {
    Malformed,
    Stranger,
    NotOpen,
    Signature,
    /// In this slot.
    Proof(u32),
    Second,
}

impl Refusal {
    pub fn reason(self) -> Cow<'static, str> {
        match self {
            Refusal::Malformed => "the submission is malformed".into(),
            Refusal::Stranger => "its sender has not enrolled".into(),
            Refusal::NotOpen => "its round is not open".into(),
            Refusal::Signature => "its signature does not hold".into(),
            Refusal::Proof(slot) => format!("its proof for slot {slot} does not hold").into(),
            Refusal::Second => "its sender has made another for this round".into(),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ruling {
    /// Who the submission says that it is from.
    pub client: Option<u32>,
    pub refusal: Option<Refusal>,
    pub(super) round: Round,
    pub(super) digest: Hash,
    /// If it is in a [`Tally`], its bits at that one's places.
    pub(super) bits: Option<Vec<bool>>,
}

impl Ruling {
    pub(super) fn unjudged(header: Option<Header>, refusal: Option<Refusal>) -> Self {
        let (client, round) =
            (header.map(|header| header.sender), header.map(|header| header.round).unwrap_or_default());
        Self { client, refusal, round, digest: [0; 32], bits: None }
    }

    /// Whether it is well formed and signed.
    pub(super) fn is_authentic(&self) -> bool {
        matches!(self.refusal, None | Some(Refusal::Proof(_)))
    }
}

/// The parts of each tally's sum.
pub type Sums = BTreeMap<Round, Vec<ByteBuf>>;

pub fn join(sums: &mut Sums, more: Sums) {
    more.into_iter().for_each(|(round, parts)| sums.entry(round).or_default().extend(parts));
}

/// Submissions that are to be added up.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tally {
    pub entries: Vec<Entry>,
    /// The bits of an XOR round that are traced.
    pub places: Vec<u32>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Screening<'a> {
    pub setup: Cow<'a, Setup>,
    /// Without them, only form and signature are judged.
    pub proofs: bool,
    pub tallies: BTreeMap<Round, Tally>,
    /// Whether a member is a file of messages, and not a [`Piece`].
    pub in_files: bool,
    /// Submissions that are passed over, by path and place.
    pub copies: BTreeSet<(String, usize)>,
}

/// Submissions, after the place of the first among all.
#[derive(Serialize, Deserialize)]
struct Piece<'a>(usize, #[serde(borrow)] Vec<&'a Bytes>);

#[derive(Default, Serialize, Deserialize)]
pub struct Screened {
    /// For each member its path or its place, and a ruling for each submission.
    pub members: Vec<(String, usize, Vec<Ruling>)>,

    pub sums: Sums,
}

impl Stage for Screening<'_> {
    const NAME: &'static str = "checking submissions";
    const UNIT: &'static str = "submissions";
    type Partial = Screened;

    fn shard_bytes(&self) -> u64 {
        3 * PIECE_BYTES as u64
    }

    fn items(screened: &Screened) -> Option<usize> {
        Some(screened.members.iter().map(|(_, _, rulings)| rulings.len()).sum())
    }

    fn run(&self, shard: &Shard, worker: &Worker) -> Result<Screened> {
        let tools = &Tools::on(worker.cpu(), worker.method(), &self.setup.roster.rules)?;
        // A server signs what follows from a sum once and for good, so it takes none from a GPU.
        let worker = if self.in_files || self.tallies.is_empty() { worker } else { &tools.worker };
        let files = shard.parse(|path, bytes| (path.to_owned(), bytes.to_vec()))?;
        let (mut screened, mut messages, mut counts) = (Screened::default(), Vec::new(), Vec::new());
        for (path, bytes) in &files {
            let (place, found) = match self.in_files {
                true => (0, message::split(path, bytes)?),
                false => {
                    let Piece(place, found) = postcard::from_bytes(bytes)?;
                    (place, found.into_iter().map(|message| &**message).collect())
                }
            };
            screened.members.push((path.clone(), place, Vec::new()));
            counts.push(found.len());
            let is_copy = |index| !self.copies.is_empty() && self.copies.contains(&(path.clone(), place + index));
            messages.extend(found.into_iter().enumerate().map(|(index, it)| if is_copy(index) { &[][..] } else { it }));
        }
        let mut rulings = Vec::from_iter(messages.iter().map(|message| self.admit(message)));
        let mut rounds: BTreeMap<Round, Vec<usize>> = BTreeMap::new();
        for (index, ruling) in rulings.iter().enumerate().filter(|(_, ruling)| ruling.refusal.is_none()) {
            rounds.entry(ruling.round).or_default().push(index);
        }
        for (round, indices) in rounds {
            let own = Vec::from_iter(indices.iter().map(|&index| messages[index]));
            let (judged, sum) = self.judge(worker, tools, round, &own)?;
            indices.into_iter().zip(judged).for_each(|(index, ruling)| rulings[index] = ruling);
            screened.sums.extend(sum.map(|sum| (round, vec![sum.into()])));
        }
        let mut rulings = rulings.into_iter();
        screened.members.iter_mut().zip(counts).for_each(|((.., own), count)| own.extend(rulings.by_ref().take(count)));
        Ok(screened)
    }
}

impl<'a> Screening<'a> {
    pub fn new(setup: &'a Setup, proofs: bool, tallies: BTreeMap<Round, Tally>) -> Self {
        Self { setup: Cow::Borrowed(setup), proofs, tallies, in_files: false, copies: BTreeSet::new() }
    }

    /// All that can be said without arithmetic.
    fn admit(&self, message: &[u8]) -> Ruling {
        let (rules, header) =
            (&self.setup.roster.rules, Header::parse(message).filter(|it| it.kind == Kind::Submission));
        let refusal = match (header, message::unseal(rules, message)) {
            (Some(header), _) if self.setup.clients.binary_search(&header.sender).is_err() => Some(Refusal::Stranger),
            (Some(Header { round, .. }), Some((draft, _))) if self.setup.flaw(round).is_none() => {
                (draft.len() != HEADER_BYTES + rules.submission_bytes(round)).then_some(Refusal::Malformed)
            }
            _ => Some(Refusal::Malformed),
        };
        Ruling::unjudged(header, refusal)
    }

    /// Rulings on admitted submissions to one round, and the sum of those that are in its tally.
    fn judge(
        &self,
        worker: &Worker,
        tools: &Tools,
        round: Round,
        messages: &[&[u8]],
    ) -> Result<(Vec<Ruling>, Option<Vec<u8>>)> {
        let (rules, slots) = (tools.rules, self.setup.slots(round)?);
        let mut known = Known::new(rules);
        let generators = self.proofs.then(|| slots.generators(tools)).transpose()?;
        let shared = slots.share(&mut known, &generators.unwrap_or_default());
        let read = |message: &&[u8]| {
            let (draft, signature) = message.split_at(message.len() - rules.signature_bytes());
            let (client, digest) = (message::number(&draft[4..]), message::digest(&self.setup.digest, draft));
            (
                (client, digest),
                slots.client_verify(shared, (client, &draft[HEADER_BYTES..]), (&digest, signature), self.proofs),
            )
        };
        let (entries, claims): (Vec<Entry>, Vec<Claim>) = messages.par_iter().map(read).unzip();
        let judged = batch::judge(worker, rules, &known, &Vec::from_iter(&claims))?;

        let (tally, mut rulings, mut counted) = (self.tallies.get(&round), Vec::new(), Vec::new());
        let body = |index: usize| &messages[index][HEADER_BYTES..][..rules.submission_bytes(round)];
        for (index, (entry, flaw)) in entries.iter().zip(&judged.flaws).enumerate() {
            let refusal = flaw.map(|flaw| match flaw {
                Flaw::Malformed => Refusal::Malformed,
                Flaw::Equation(0) => Refusal::Signature,
                Flaw::Equation(place) => Refusal::Proof(round.first + ((place - 1) / (2 + rules.vectors())) as u32),
            });
            let mut ruling = Ruling { client: Some(entry.0), refusal, round, digest: entry.1, bits: None };
            if let Some(tally) =
                tally.filter(|tally| ruling.is_authentic() && tally.entries.binary_search(entry).is_ok())
            {
                ruling.bits =
                    Some(tally.places.iter().map(|&place| message::bit(body(index), place as usize)).collect());
                counted.push(index);
            }
            rulings.push(ruling);
        }
        let sum = match round.xor {
            _ if counted.is_empty() => None,
            true => Some(xor_all(counted.into_iter().map(body))),
            false => Some(judged.add_vectors(&counted, rules.vectors() * rules.length() * round.count as usize)?),
        };
        Ok((rulings, sum))
    }

    /// A ruling on each submission, and the parts of the sums.
    pub fn run_on(self, session: &Session, submissions: &[&[u8]]) -> Result<(Vec<Ruling>, Sums)> {
        let most = session.options().shard_bytes.map_or(PIECE_BYTES, |bytes| PIECE_BYTES.min(bytes as usize));
        let (mut pieces, mut size) = (Vec::<Piece>::new(), most);
        for (place, submission) in submissions.iter().enumerate() {
            if size >= most {
                pieces.push(Piece(place, Vec::new()));
                size = 0;
            }
            size += submission.len().max(HEADER_BYTES);
            pieces.last_mut().expect("there is a piece").1.push(Bytes::new(submission));
        }
        let mut all = Screened::default();
        session.run(self, pieces.into_iter().map(Ok), |screened| {
            all.members.extend(screened.members);
            join(&mut all.sums, screened.sums);
            Ok(())
        })?;
        all.members.sort_unstable_by_key(|(_, place, _)| *place);
        Ok((all.members.into_iter().flat_map(|(.., rulings)| rulings).collect(), all.sums))
    }
}

fn xor_all<'a>(mut parts: impl Iterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut sum = parts.next().unwrap_or_default().to_vec();
    parts.for_each(|part| xor(&mut sum, part));
    sum
}

/// A round's sum, from its parts, of which there is at least one.
pub fn total(tools: &Tools, round: Round, sums: &Sums) -> Result<Vec<u8>> {
    let parts = sums[&round].iter().map(|part| &part[..]);
    if round.xor { Ok(xor_all(parts)) } else { tools.add_vectors(tools.rules.space(), &Vec::from_iter(parts)) }
}
