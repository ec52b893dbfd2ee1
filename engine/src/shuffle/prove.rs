//! The shuffle and its prover, in constant time. Output i comes from input src(i).

use std::ops::Range;

use num_bigint::BigUint;
use proofmill_kernels::Group;
use proofmill_kernels::secret::{Permutation, Randomness, Ring, SecretBase, Secrets};

use super::{Answer, Checks, Claim, Closing, Inputs, List, Lists, Scalars, verify};
use crate::job::Session;
use crate::report::CheckId;
use crate::secret_powers::{multi_powers, powers};
use crate::sums::Numbers;
use crate::{Error, Result};

/// What is to be shuffled. Every element must be a member.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub group: &'a Group,
    /// pk_j and W[j], for each of the 2m columns.
    pub keys: &'a [Vec<u8>],
    pub inputs: &'a [Vec<u8>],
    /// The h_i, and h.
    pub generators: &'a [u8],
    pub start: &'a [u8],
    /// The bits of the numbers that hide v·e_i: those of v and of e_i, and the statistical distance.
    pub blinding_bits: usize,
}

/// A format's hashes.
pub trait Transcript {
    /// e, from W' and u.
    fn batching(&mut self, outputs: &[Vec<u8>], permutation: &[u8]) -> Result<Numbers>;
    fn challenge(&mut self, commitments: &Commitments) -> Result<BigUint>;
}

pub struct Commitments {
    /// B and B'.
    pub chain: Vec<u8>,
    pub b: Vec<u8>,
    pub a: Vec<u8>,
    pub c: Vec<u8>,
    pub d: Vec<u8>,
    /// One for each of the 2m columns.
    pub f: Vec<Vec<u8>>,
}

/// The output and its proof. Each reply has `⌊bits(q)/8⌋ + 1` bytes.
pub struct Shuffled {
    pub outputs: Vec<Vec<u8>>,
    pub permutation: Vec<u8>,
    pub commitments: Commitments,
    pub k_a: Numbers,
    pub k_b: Numbers,
    pub k_c: Numbers,
    pub k_d: Numbers,
    pub k_e: Numbers,
    /// m numbers: columns j and m + j share one.
    pub k_f: Numbers,
    e: Numbers,
    v: BigUint,
}

/// Re-encrypts, permutes and proves. Nothing may be released before [`Shuffled::check`], or the format's own audit.
pub fn shuffle(
    session: &Session,
    task: Task,
    transcript: &mut dyn Transcript,
    rng: &mut Randomness,
) -> Result<Shuffled> {
    let Task { group, keys, inputs, generators: h, start, .. } = task;
    let (ring, g, size) = (Ring::new(group.order()), group.generator(), group.element_bytes());
    let (n, m) = (h.len() / size, keys.len() / 2);
    assert!(n > 0 && inputs.len() == 2 * m && inputs.iter().all(|column| column.len() == h.len()), "the lists differ");
    let fixed = |factors: Option<&[u8]>, terms: &[(&[u8], &Secrets)]| {
        let terms: Vec<_> = terms.iter().map(|&(base, exponents)| (SecretBase::Fixed(base), exponents)).collect();
        powers(session, group, factors, &terms)
    };
    let mut draw = |rows: usize| Secrets::random(&ring, rows, rng);
    let (s, r) = (Vec::from_iter((0..m).map(|_| draw(n))), draw(n));
    let (b, beta, [alpha, gamma, delta], phi) = (draw(n), draw(n), [1; 3].map(&mut draw), draw(m));
    let epsilon = Secrets::random_bits(&ring, n, task.blinding_bits, rng);
    let src = Permutation::random(n, rng);

    // W'[j]_i = W[j]_src(i) · pk_j^s[j]_src(i), and u_src(i) = g^r_i · h_i.
    let mut outputs = Vec::new();
    for (j, (key, input)) in keys.iter().zip(inputs).enumerate() {
        let mut column = fixed(Some(input), &[(key, &s[j % m])])?;
        src.apply(column.expose_mut(), size);
        outputs.push(column.reveal());
    }
    let mut u = fixed(Some(h), &[(&g, &r)])?;
    src.apply_inverse(u.expose_mut(), size);
    let u = u.reveal();

    let public_e = transcript.batching(&outputs, &u)?;
    let e = Secrets::from_be_bytes(&ring, public_e.bytes(), public_e.width());
    let moved = e.permuted(&src);
    let (r_sum, r_weighed, s_weighed) = (r.sum(), r.dot(&moved), Vec::from_iter(s.iter().map(|s| s.dot(&e))));
    drop((r, s, e));

    // B_i = g^b_i · B_(i−1)^e_src(i) = g^x_i · h^z_i, so that B and B' need only two fixed bases.
    let [zero, one] = [0u8, 1].map(|value| Secrets::from_public(&ring, &value.into()));
    let (x, z) = (Secrets::recurrence(&moved, &b, &zero), Secrets::recurrence(&moved, &zero, &one));
    let (chain, x_last) = (fixed(None, &[(&g, &x), (start, &z)])?.reveal(), x.slice(n - 1..n));
    let before = |first: &Secrets, list: Secrets| Secrets::concat([first, &list.slice(0..n - 1)]).mul(&epsilon);
    let links = fixed(None, &[(&g, &before(&zero, x).add(&beta)), (start, &before(&one, z))])?.reveal();

    let blinded = |list: &[u8], base: &[u8], blind: &Secrets| -> Result<Vec<u8>> {
        let power = multi_powers(session, group, list, &epsilon)?;
        Ok(fixed(Some(power.expose()), &[(base, blind)])?.reveal())
    };
    let f = (0..2 * m).map(|j| blinded(&outputs[j], &keys[j], &phi.slice(j % m..j % m + 1).neg()));
    let commitments = Commitments {
        chain,
        b: links,
        a: blinded(h, &g, &alpha)?,
        c: fixed(None, &[(&g, &gamma)])?.reveal(),
        d: fixed(None, &[(&g, &delta)])?.reveal(),
        f: f.collect::<Result<_>>()?,
    };

    let v = transcript.challenge(&commitments)?;
    let (challenge, width) = (Secrets::from_public(&ring, &v), group.order().bits() as usize / 8 + 1);
    let reply = |secret: &Secrets, blind: &Secrets| {
        Numbers::new(width, secret.mul(&challenge).add(blind).to_be_bytes(width).reveal())
    };
    Ok(Shuffled {
        outputs,
        permutation: u,
        commitments,
        k_a: reply(&r_weighed, &alpha),
        k_b: reply(&b, &beta),
        k_c: reply(&r_sum, &gamma),
        k_d: reply(&x_last, &delta),
        k_e: reply(&moved, &epsilon),
        k_f: reply(&Secrets::concat(&s_weighed), &phi),
        e: public_e,
        v,
    })
}

impl Shuffled {
    /// Verifies the proof. A fault in the prover or its device could otherwise publish a trace of a secret.
    pub fn check(&self, session: &Session, task: Task) -> Result<()> {
        let answer = |commitment: &[u8], reply| Answer { commitment: commitment.to_vec(), reply };
        let (Commitments { a, c, d, f, .. }, m) = (&self.commitments, task.keys.len() / 2);
        let closing =
            Closing { start: task.start.to_vec(), c: answer(c, self.k_c.get(0)), d: answer(d, self.k_d.get(0)) };
        let claim = Claim {
            group: task.group,
            rows: self.k_e.iter().len(),
            scope: "own shuffle".to_owned(),
            a: answer(a, self.k_a.get(0)),
            permutation: Some(closing),
            columns: (0..2 * m).map(|j| (task.keys[j].clone(), answer(&f[j], self.k_f.get(j % m)))).collect(),
            inputs: Inputs::Members,
        };
        let any = CheckId(0);
        let checks = Checks { members: any, range: any, a: any, b: any, c: any, d: any, f: any };
        match verify(session, &claim, &(self, task), (checks, &"".into()), &mut |_| Ok(()))?.holds {
            true => Ok(()),
            false => Err(Error::Internal("the shuffle failed its own check, and was not released".to_owned())),
        }
    }
}

impl Lists for (&Shuffled, Task<'_>) {
    fn elements(&self, list: List, rows: Range<usize>) -> Result<Vec<u8>> {
        let ((shuffled, task), size) = (self, self.1.group.element_bytes());
        let column = match list {
            List::Generators => task.generators,
            List::Permutation => &shuffled.permutation,
            List::Input(j) => &task.inputs[j],
            List::Output(j) => &shuffled.outputs[j],
            List::Chain => &shuffled.commitments.chain,
            List::ChainCommitments => &shuffled.commitments.b,
        };
        Ok(column[rows.start * size..rows.end * size].to_vec())
    }

    fn scalars(&self, list: Scalars, rows: Range<usize>) -> Result<Numbers> {
        Ok(match list {
            Scalars::Batching => self.0.e.slice(rows),
            Scalars::ChainReplies => self.0.k_b.slice(rows),
            Scalars::Replies => self.0.k_e.slice(rows),
        })
    }

    fn challenge(&self) -> Result<BigUint> {
        Ok(self.0.v.clone())
    }
}
