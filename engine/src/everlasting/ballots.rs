//! The stage that judges ballots: their lengths and ranges, the equations in Gq, the matrix product, and then the
//! equations in Gp.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use num_bigint::BigUint;
use num_traits::Zero;
use proofmill_formats::everlasting::{Ballot, Field, Kind, Part, ballot_files};
use proofmill_kernels::matrix::Matrix;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::checks::*;
use super::election::{Challenges, Election, Hash};
use super::{in_gp, in_gq};
use crate::Result;
use crate::job::{Shard, Stage, Worker};
use crate::report::{CheckId, Findings, Item};

/// A worker is sent this once, and converts the coefficients once for each of its devices.
#[derive(Clone, Serialize, Deserialize)]
pub struct BallotStage {
    pub election: Election,
    /// The private key, if it is published and right.
    pub key: Option<BigUint>,
    /// The polynomial at [`Election::roll_challenge`], as the roll gave it. It guards the matrix product.
    pub value: BigUint,
    #[serde(with = "proofmill_formats::source::shared_bytes")]
    pub coefficients: Arc<Vec<u8>>,
    #[serde(skip)]
    pub matrices: Arc<Mutex<HashMap<String, Arc<Matrix>>>>,
}

/// A ballot whose lengths and ranges are right.
pub struct Candidate {
    pub ballot: Ballot,
    pub challenges: Challenges,
}

/// What the tally needs of a ballot.
#[derive(Serialize, Deserialize)]
pub struct Entry {
    /// Nothing, if a row's path is not a ballot's.
    pub position: Option<u64>,
    pub fingerprint: Hash,
    /// If the ballot is valid.
    pub vote: Option<Vote>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Vote {
    /// The hash of û.
    pub voter: Hash,
    pub position: u64,
    pub transcript: Hash,
    /// Nothing while it cannot be decrypted.
    pub choice: Option<u32>,
    /// F is zero, as it is when ā_j hides nothing.
    pub unblinded: bool,
}

/// A ballot with its name, and either what is to be judged or why it is malformed.
type Posted = (Item, Entry, std::result::Result<Candidate, String>);

impl BallotStage {
    fn matrix(&self, worker: &Worker) -> Result<Arc<Matrix>> {
        let (device, mut matrices) = (worker.device(), self.matrices.lock().expect("nothing panics under the lock"));
        if !matrices.contains_key(device.name()) {
            let matrix = Matrix::new(device.processor(), self.election.parameters().p(), self.coefficients.clone())?;
            matrices.insert(device.name().to_owned(), Arc::new(matrix));
        }
        Ok(matrices[device.name()].clone())
    }

    fn read(&self, path: &str, member: &[u8]) -> Result<Vec<Posted>> {
        let (shape, parameters) = (self.election.shape(), self.election.parameters());
        let (p, q) = (parameters.p().to_bytes_be(), parameters.q().to_bytes_be());
        let largest_in_gp = parameters.gp.encode(parameters.p());
        let in_range = |kind, number: &[u8]| match kind {
            Kind::Choice => true,
            Kind::Gp => *number <= *largest_in_gp && number.iter().any(|&byte| byte != 0),
            Kind::Gq => *number < *p && number.iter().any(|&byte| byte != 0),
            Kind::Zp => *number < *p,
            Kind::Zq => *number < *q,
        };
        let candidate = |file| {
            let ballot = Ballot::parse(file, shape.level).map_err(|flaw| format!("Malformed: {flaw}."))?;
            ballot.check_lengths(shape).map_err(|flaw| format!("Malformed: {flaw}."))?;
            for &field in Field::ALL {
                if let Some(index) = ballot.numbers(field).position(|number| !in_range(field.kind(), number)) {
                    return Err(format!("{}[{index}] is out of range.", field.name()));
                }
            }
            Ok(Candidate { challenges: self.election.challenges(&ballot), ballot })
        };
        let posted = |(path, file): (String, Vec<u8>)| {
            let position = Part::ballot_position(&path);
            let entry = Entry { position, fingerprint: Sha256::digest(&file).into(), vote: None };
            let named = position.ok_or_else(|| "The row's path is not that of a ballot.".to_owned());
            (Item::subject(&path), entry, named.and_then(|_| candidate(file)))
        };
        Ok(ballot_files(path, member, shape.level)?.into_iter().map(posted).collect())
    }
}

impl Stage for BallotStage {
    const NAME: &'static str = "checking everlasting ballots";
    const UNIT: &'static str = "ballots";
    type Partial = (Findings, Vec<Entry>);

    fn shard_bytes(&self) -> u64 {
        128 << 20
    }

    fn items((_, entries): &Self::Partial) -> Option<usize> {
        Some(entries.len())
    }

    fn run(&self, shard: &Shard, worker: &Worker) -> Result<Self::Partial> {
        let (mut findings, mut entries) = (Findings::default(), Vec::new());
        let (mut candidates, mut owners) = (Vec::new(), Vec::new());
        for member in shard.parse(|path, member| self.read(path, member))? {
            for (item, entry, candidate) in member? {
                findings.flaw(FORMAT, candidate.as_ref().err().cloned(), || &item);
                match candidate {
                    Ok(candidate) => {
                        candidates.push(candidate);
                        owners.push((item, entries.len()));
                    }
                    Err(_) => {
                        CheckId::all(CREDENTIAL..=SAME_SECRET).for_each(|id| findings.pass_if(id, false, || &item))
                    }
                }
                entries.push(entry);
            }
        }
        if candidates.is_empty() {
            return Ok((findings, entries));
        }

        let election = &self.election;
        let kernels = worker.kernels(&election.parameters().gq)?;
        let identities = in_gq::identities(election, self.key.as_ref(), &candidates, &kernels)?;
        let rounds = in_gq::rounds(election, &candidates, &kernels)?;
        let point = |Candidate { ballot, challenges }: &Candidate| {
            [&election.parameters().gq.encode(&challenges.x), ballot.field(Field::ABar)].concat()
        };
        let points = Vec::from_iter(candidates.iter().map(point));
        let values = self.matrix(worker)?.evaluate(
            &points,
            (&election.roll_challenge(), &self.value),
            worker.device().stop_flag(),
        )?;
        let openings = in_gp::judge(election, &candidates, &values, &rounds, worker)?;

        for (index, (item, entry)) in owners.into_iter().enumerate() {
            let (Candidate { ballot, challenges }, identity) = (&candidates[index], &identities[index]);
            let [on_roll, representation] = openings[index];
            // Equations in Gq mean nothing for a base outside it.
            let among_members = |holds: bool| identity.members.then_some(holds);
            let rulings = [
                (CREDENTIAL, Some(identity.members), "d or the election credential is outside Gq, or the latter is 1."),
                (VOTE, Some(identity.vote.is_ok()), identity.vote.err().unwrap_or_default()),
                (ON_ROLL, Some(on_roll), "The proof that its credential is on the roll fails."),
                (
                    REPRESENTATION,
                    among_members(representation && rounds[index].hold),
                    "The proof that its sender knows the credential's secrets fails.",
                ),
                (SAME_SECRET, among_members(identity.same_secret), "The proof of its election credential fails."),
            ];
            rulings.iter().for_each(|&(check, passed, reason)| findings.judge(check, passed, || (&item, reason)));
            let entry = &mut entries[entry];
            let valid = rulings.iter().all(|&(_, passed, _)| passed == Some(true));
            entry.vote = entry.position.filter(|_| valid).map(|position| Vote {
                voter: Sha256::digest(ballot.field(Field::UHat)).into(),
                position,
                transcript: challenges.transcript,
                choice: identity.vote.unwrap_or_default(),
                unblinded: values[index].is_zero(),
            });
        }
        Ok((findings, entries))
    }
}
