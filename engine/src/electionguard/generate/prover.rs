//! Keys, ballots and decryptions, from one party that knows every secret.
//!
//! With K = g^s known, every element is a power of g, so one fixed-base table does all the work.

use num_bigint::BigUint;
use proofmill_formats::electionguard::manifest::{self, Manifest, Wording};
use proofmill_formats::electionguard::{
    Ballot, Branch, Ciphertext, Constants, Contest, Context, DecryptionProof, Generation, Guardian, KeyProof,
    OpenedContest, OpenedSelection, Opening, Proof, Selection, Share, State,
};
use proofmill_formats::table::{Element, Word};
use proofmill_kernels::Group;
use rand::RngExt;
use rand::rngs::ChaCha20Rng as Rng;

use crate::electionguard::decryption::lagrange_coefficients;
use crate::electionguard::hash::word;
use crate::electionguard::transcript::{Claim, HashedSelection, Pair, Reduction, Transcript};
use crate::statement::scalar;

const GUARDIANS: u32 = 3;
const QUORUM: u32 = 2;
/// 3 November 2026, 07:00 UTC.
const POLLS_OPEN: u64 = 1_793_689_200;

/// Powers of g. No exponent may depend on an earlier power.
pub enum Powers<'a> {
    /// Notes each exponent, and answers with a dummy.
    Asking(&'a mut Vec<BigUint>),
    Known(std::slice::Chunks<'a, u8>),
}

impl Powers<'_> {
    fn of(&mut self, exponent: BigUint) -> Element {
        match self {
            Powers::Asking(exponents) => {
                exponents.push(exponent);
                Element(vec![0])
            }
            Powers::Known(powers) => Element(powers.next().expect("the same powers are asked for again").to_vec()),
        }
    }
}

/// What a ciphertext holds: m, and ξ.
#[derive(Clone, Default)]
pub struct Vote {
    pub mark: u64,
    pub nonce: BigUint,
}

/// The votes for the manifest's selections, by contest.
pub struct Plaintext(pub Vec<Vec<Vote>>);

pub struct Authority<'a> {
    generation: Generation,
    group: &'a Group,
    manifest: Manifest,
    /// The description hash of each contest, in 1.0.
    descriptions: Vec<Option<Word>>,
    pub context: Context,
    pub guardians: Vec<Guardian>,
    /// Each guardian's secret key, and their sum.
    secrets: Vec<BigUint>,
    secret: BigUint,
}

fn random(rng: &mut Rng, group: &Group) -> BigUint {
    // q is within 2^224 of 2^256, which is near enough for test data.
    scalar(&rng.random::<Word>()) % group.order()
}

impl<'a> Authority<'a> {
    pub fn new(
        generation: Generation,
        group: &'a Group,
        constants: &Constants,
        manifest: Manifest,
        wording: Option<Wording>,
        manifest_bytes: &[u8],
        rng: &mut Rng,
    ) -> Self {
        let power = |x: &BigUint| Element(group.power(&group.generator(), x));
        let polynomial = |_| Vec::from_iter((0..QUORUM).map(|_| random(rng, group)));
        let polynomials: Vec<Vec<BigUint>> = (0..GUARDIANS).map(polynomial).collect();
        let secrets: Vec<BigUint> = polynomials.iter().map(|coefficients| coefficients[0].clone()).collect();
        let secret = secrets.iter().sum::<BigUint>() % group.order();
        let context = Context {
            guardians: GUARDIANS,
            quorum: QUORUM,
            joint_key: power(&secret),
            manifest_hash: [0; 32],
            base_hash: [0; 32],
            extended_hash: [0; 32],
            commitment_hash: None,
            parameter_hash: None,
            version: constants.version.clone().unwrap_or_default(),
            chained: false,
            baux0: Vec::new(),
        };
        let descriptions = vec![None; manifest.contests.len()];
        let mut this =
            Self { generation, group, manifest, descriptions, context, guardians: Vec::new(), secrets, secret };

        if let Some(wording) = &wording {
            let h = this.transcript().text();
            let contests = this.manifest.contests.iter().zip(&wording.contests);
            let descriptions =
                contests.map(|(contest, wording)| Some(h.contest_description(contest, wording))).collect();
            (this.context.manifest_hash, this.descriptions) = (h.manifest(&this.manifest, wording), descriptions);
        } else {
            let parameter_hash = this.transcript().parameter_hash(constants);
            this.context.manifest_hash = this.transcript().manifest_hash(&parameter_hash, manifest_bytes);
            this.context.parameter_hash = Some(parameter_hash);
        }
        this.context.base_hash = this.transcript().base_hashes(constants)[0];
        for (x, coefficients) in (1..).zip(&polynomials) {
            let proof = |(j, coefficient): (u32, &BigUint)| {
                let nonce = random(rng, group);
                let (key, h) = (power(coefficient), power(&nonce));
                let challenge = this.transcript().key_challenge(x, j, &key, &h);
                let response = this.respond(&nonce, &challenge, coefficient);
                KeyProof { key, commitment: this.only_in_v1(h), challenge, response }
            };
            let proofs: Vec<KeyProof> = (0..).zip(coefficients).map(proof).collect();
            let restated = this.only_in_v1((proofs[0].key.clone(), proofs.iter().map(|p| p.key.clone()).collect()));
            this.guardians.push(Guardian { id: format!("guardian-{x}"), x, restated, proofs });
        }
        this.context.commitment_hash = this.only_in_v1(this.transcript().commitment_hash(&this.guardians));
        this.context.extended_hash = this.transcript().extended_hash();
        this
    }

    pub fn transcript(&self) -> Transcript<'_> {
        let Self { generation, group, context, .. } = self;
        Transcript { generation: *generation, group, reduction: Reduction::usual(group), context }
    }

    fn is_v1(&self) -> bool {
        self.generation == Generation::V1
    }

    fn only_in_v1<T>(&self, value: T) -> Option<T> {
        self.is_v1().then_some(value)
    }

    /// v = u + c·x in 1.0, and v = u − c·x in 2.0.
    fn respond(&self, nonce: &BigUint, challenge: &Word, witness: &BigUint) -> Word {
        let product = scalar(challenge) * witness;
        word(&((nonce + if self.is_v1() { product } else { self.group.negate(&product) }) % self.group.order()))
    }

    /// The logarithm of the value that encodes `count`: g^count in 1.0, and K^count in 2.0.
    fn encode(&self, count: BigUint) -> BigUint {
        if self.is_v1() { count } else { count * &self.secret }
    }

    fn encrypt(&self, vote: &Vote, powers: &mut Powers) -> Ciphertext {
        let beta = self.encode(vote.mark.into()) + &vote.nonce * &self.secret;
        Ciphertext { alpha: powers.of(vote.nonce.clone()), beta: powers.of(beta) }
    }

    pub fn coefficients(&self) -> Vec<(String, Word)> {
        let xs: Vec<u32> = self.guardians.iter().map(|guardian| guardian.x).collect();
        let coefficients = lagrange_coefficients(&xs, self.group.order()).expect("the guardians are distinct");
        self.guardians.iter().map(|guardian| guardian.id.clone()).zip(coefficients.iter().map(word)).collect()
    }

    /// Branch j has a = g^u and b = K^u·(the encoding of ±c·(j − m)), so that the true branch's c can be chosen last.
    fn prove(
        &self,
        (claim, values): (Claim, std::ops::RangeInclusive<u32>),
        (vote, ciphertext): (&Vote, &Ciphertext),
        rng: &mut Rng,
        powers: &mut Powers,
    ) -> Proof {
        let (q, mark) = (self.group.order(), vote.mark as u32);
        let draft = |j: u32| {
            let (u, c) = (random(rng, self.group), if j == mark { BigUint::ZERO } else { random(rng, self.group) });
            let difference = if self.is_v1() { q + j - mark } else { q + mark - j };
            let b = &u * &self.secret + self.encode(&c * difference % q);
            (j, [powers.of(u.clone()), powers.of(b)], u, c)
        };
        let drafts: Vec<_> = values.map(draft).collect();
        let commitments: Vec<Pair> = drafts.iter().map(|(_, [a, b], ..)| [&a[..], &b[..]]).collect();
        let challenge = self.transcript().range_challenge(claim, [&ciphertext.alpha, &ciphertext.beta], &commitments);
        let rest = (scalar(&challenge) + self.group.negate(&drafts.iter().map(|(.., c)| c).sum())) % q;
        let branch = |(value, [a, b], u, c): (u32, [Element; 2], BigUint, BigUint)| {
            let challenge = word(if value == mark { &rest } else { &c });
            let response = self.respond(&u, &challenge, &vote.nonce);
            Branch { value, a: self.only_in_v1(a), b: self.only_in_v1(b), challenge, response }
        };
        Proof { challenge: self.only_in_v1(challenge), branches: drafts.into_iter().map(branch).collect() }
    }

    /// A ballot with random votes. In 1.0 its seed and code are left for the caller, who knows the ballot before.
    pub fn ballot(
        &self,
        id: String,
        state: State,
        index: u64,
        rng: &mut Rng,
        powers: &mut Powers,
    ) -> (Ballot, Plaintext) {
        let described = self.manifest.contests.iter().zip(&self.descriptions);
        let (contests, votes): (Vec<Contest>, _) =
            described.map(|(contest, hash)| self.contest(contest, *hash, state, rng, powers)).unzip();
        let election = if self.is_v1() { self.context.manifest_hash } else { self.context.extended_hash };
        let hashes: Vec<Word> = contests.iter().map(|contest| contest.hash).collect();
        let hash = self.transcript().ballot_hash(&id, &election, &hashes, &[]);
        let ballot = Ballot {
            id,
            style: self.manifest.ballot_styles[0].object_id.clone(),
            state,
            election,
            code: hash,
            hash: self.only_in_v1(hash),
            code_seed: None,
            timestamp: Some(POLLS_OPEN + index / 100),
            code_aux: Some(Default::default()),
            preencrypted: false,
            contests,
        };
        (ballot, Plaintext(votes))
    }

    fn contest(
        &self,
        contest: &manifest::Contest,
        description_hash: Option<Word>,
        state: State,
        rng: &mut Rng,
        powers: &mut Powers,
    ) -> (Contest, Vec<Vote>) {
        let (options, limit) = (contest.ballot_selections.len(), contest.number_elected);
        let placeholders = (1..=limit).filter(|_| self.is_v1()).map(|i| manifest::Selection {
            object_id: format!("{}-{}-placeholder", contest.object_id, options as u32 + i),
            sequence_order: options as u32 + i,
            candidate_id: format!("{}-{}-candidate", contest.object_id, options as u32 + i),
        });
        let described: Vec<_> = contest.ballot_selections.iter().cloned().chain(placeholders).collect();
        // A choice past the options is a vote not used, which in 1.0 goes to a placeholder.
        let chosen = rand::seq::index::sample(rng, options + limit as usize, limit as usize).into_vec();
        let vote = |i| Vote { mark: chosen.contains(&i).into(), nonce: random(rng, self.group) };
        let mut votes: Vec<Vote> = (0..described.len()).map(vote).collect();

        let selection = |(index, (described, vote)): (usize, (manifest::Selection, &Vote))| {
            let ciphertext = self.encrypt(vote, powers);
            let description_hash = description_hash.map(|_| self.transcript().text().selection_description(&described));
            let hash = self.transcript().selection_hash(&HashedSelection {
                id: &described.object_id,
                description_hash: &description_hash.unwrap_or_default(),
                ciphertext: [&ciphertext.alpha, &ciphertext.beta],
            });
            let proof = self.prove((Claim::Selection, 0..=1), (vote, &ciphertext), rng, powers);
            let (id, order, Ciphertext { alpha, beta }) = (described.object_id, described.sequence_order, ciphertext);
            Selection { id, order, description_hash, hash, placeholder: index >= options, alpha, beta, proof }
        };
        let selections: Vec<Selection> = described.into_iter().zip(&votes).enumerate().map(selection).collect();

        let sum = Vote { mark: votes.iter().map(|v| v.mark).sum(), nonce: votes.iter().map(|v| &v.nonce).sum() };
        let (total, values) = (self.encrypt(&sum, powers), if self.is_v1() { limit..=limit } else { 0..=limit });
        let hashed: Vec<_> = selections.iter().map(|s| ([&s.alpha[..], &s.beta[..]], s.hash)).collect();
        let (id, order) = (contest.object_id.clone(), contest.sequence_order);
        // A cast ballot's contest data is opaque to an audit, so noise of the usual size stands in for it.
        let has_data = !self.is_v1() && state == State::Cast;
        let contest = Contest {
            hash: self.transcript().contest_hash(&id, order, &description_hash.unwrap_or_default(), &hashed),
            proof: self.prove((Claim::Limit, values), (&sum, &total), rng, powers),
            alpha: self.only_in_v1(total.alpha),
            beta: self.only_in_v1(total.beta),
            data_c0: has_data.then(|| powers.of(random(rng, self.group))),
            data_c1: has_data.then(|| rng.random::<[Word; 2]>().concat().into()),
            data_c2: has_data.then(|| rng.random()),
            id,
            order,
            description_hash,
            selections,
        };
        votes.truncate(options);
        (contest, votes)
    }

    /// The decryption of a ballot, or with an empty id of the tally.
    pub fn open(&self, id: &str, plaintext: &Plaintext, rng: &mut Rng, powers: &mut Powers) -> Opening {
        let contest = |(contest, votes): (&manifest::Contest, &Vec<Vote>)| {
            let selections = contest.ballot_selections.iter().zip(votes);
            let selections = selections.map(|(selection, vote)| self.decrypt(&selection.object_id, vote, rng, powers));
            OpenedContest {
                id: contest.object_id.clone(),
                misfiled: false,
                data: None,
                selections: selections.collect(),
            }
        };
        let contests = self.manifest.contests.iter().zip(&plaintext.0).map(contest).collect();
        Opening { id: id.to_owned(), code: None, election: Some(self.context.extended_hash), contests }
    }

    fn decrypt(&self, id: &str, vote: &Vote, rng: &mut Rng, powers: &mut Powers) -> OpenedSelection {
        let (ciphertext, value) = (self.encrypt(vote, powers), powers.of(self.encode(vote.mark.into())));
        // M = A^secret, with a = g^u and b = A^u.
        let mut prove = |secret: &BigUint| {
            let u = random(rng, self.group);
            let [m, a, b] = [&vote.nonce * secret, u.clone(), &vote.nonce * &u].map(|x| powers.of(x));
            let challenge = self.transcript().decryption_challenge([&ciphertext.alpha, &ciphertext.beta], [&a, &b], &m);
            let response = self.respond(&u, &challenge, secret);
            (m, Some(DecryptionProof { a: self.only_in_v1(a), b: self.only_in_v1(b), challenge, response }))
        };
        let proof = if self.is_v1() { None } else { prove(&self.secret).1 };
        let share = |(guardian, secret): (&Guardian, &BigUint)| {
            let (value, proof) = prove(secret);
            Share { guardian: guardian.id.clone(), value, proof, parts: Vec::new() }
        };
        let shares = self.guardians.iter().zip(&self.secrets).filter(|_| self.is_v1()).map(share).collect();
        OpenedSelection { id: id.to_owned(), count: vote.mark, value, restated: Some(ciphertext), proof, shares }
    }
}
