//! What a message claims: that its elements are members, and equations s·P = T + c·V among them.
//!
//! Every proof of the protocol, and a signature, is made of such equations. P and V are elements, or *folds*
//! Σ w_l·V_l of a vector, whose 128-bit weights come from a hash of the whole statement.

use super::policy::{Rules, Space};
use super::{Hash, hash};
use crate::transcript::expand;

/// So a challenge is below the order of every group.
pub const CHALLENGE_BYTES: usize = 31;
pub const WEIGHT_BYTES: usize = 16;

/// From the hash of a statement, and its commitments side by side.
pub fn challenge(statement: &Hash, commitments: &[u8]) -> [u8; CHALLENGE_BYTES] {
    *hash("challenge", &[statement, commitments]).first_chunk().expect("the hash is longer")
}

/// Neighbouring elements.
#[derive(Clone, Copy)]
pub struct Run {
    pub space: Space,
    /// Whether they are among the [`Known`], and not the claim's own.
    pub is_known: bool,
    pub first: u32,
    pub count: u32,
    /// Where the weights of a fold start.
    pub fold: Option<u32>,
}

impl Run {
    pub fn part(self, index: usize, count: usize) -> Self {
        Self { first: self.first + (index * count) as u32, count: count as u32, ..self }
    }

    pub fn folded(self, weights: Weights) -> Self {
        Self { fold: Some(weights.0), ..self }
    }
}

#[derive(Clone, Copy)]
pub struct Weights(u32);

/// Where a residue's words start.
#[derive(Clone, Copy)]
pub struct Scalar(u32);

/// Elements, by space.
#[derive(Default)]
pub struct Columns(pub [Vec<u8>; 2]);

impl Columns {
    fn add(&mut self, rules: &Rules, space: Space, elements: &[u8], is_known: bool) -> Run {
        let (column, width) = (&mut self.0[space as usize], rules.width(space));
        let (first, count) = ((column.len() / width) as u32, (elements.len() / width) as u32);
        column.extend_from_slice(elements);
        Run { space, is_known, first, count, fold: None }
    }
}

/// Members that many claims share.
pub struct Known(pub Columns);

impl Known {
    pub const GENERATOR: Run = Run { space: Space::Keys, is_known: true, first: 0, count: 1, fold: None };

    pub fn new(rules: &Rules) -> Self {
        Self(Columns([rules.group.generator(), Vec::new()]))
    }

    pub fn add(&mut self, rules: &Rules, space: Space, members: &[u8]) -> Run {
        self.0.add(rules, space, members, true)
    }
}

/// The identity is T + Σ scalar·run.
pub struct Equation {
    pub commitment: Run,
    pub terms: [(Scalar, Run); 2],
}

pub struct Claim<'r> {
    rules: &'r Rules,
    pub elements: Columns,
    pub equations: Vec<Equation>,
    /// A number was not below the order.
    pub is_malformed: bool,
    scalars: Vec<u64>,
    weights: Vec<[u64; 2]>,
}

impl<'r> Claim<'r> {
    pub fn new(rules: &'r Rules) -> Self {
        let (elements, equations, scalars, weights) = Default::default();
        Self { rules, elements, equations, is_malformed: false, scalars, weights }
    }

    /// Makes room for so many equations, with these bytes of elements in all.
    pub fn reserve(&mut self, equations: usize, bytes: usize) {
        self.equations.reserve(equations);
        self.scalars.reserve(3 * equations * self.rules.ring.words().len());
        self.elements.0[self.rules.space() as usize].reserve(bytes);
    }

    pub fn add(&mut self, space: Space, elements: &[u8]) -> Run {
        self.elements.add(self.rules, space, elements, false)
    }

    /// Adds the next elements of a body, whose length was checked.
    pub fn take(&mut self, space: Space, count: usize, body: &mut &[u8]) -> Run {
        self.add(space, take(body, count * self.rules.width(space)))
    }

    pub fn scalar(&mut self, bytes: &[u8]) -> Scalar {
        let (start, ring) = (self.scalars.len(), &self.rules.ring);
        self.scalars.resize(start + ring.words().len(), 0);
        self.is_malformed |= !ring.read(&mut self.scalars[start..], bytes);
        Scalar(start as u32)
    }

    /// x − y, or without x, −y.
    pub fn minus(&mut self, x: Option<Scalar>, y: Scalar) -> Scalar {
        let (start, n) = (self.scalars.len(), self.rules.ring.words().len());
        match x {
            Some(Scalar(x)) => self.scalars.extend_from_within(x as usize..x as usize + n),
            None => self.scalars.resize(start + n, 0),
        }
        let (earlier, difference) = self.scalars.split_at_mut(start);
        self.rules.ring.subtract(difference, &earlier[y.0 as usize..][..n]);
        Scalar(start as u32)
    }

    /// −s, for the next number s of a body.
    pub fn take_response(&mut self, body: &mut &[u8]) -> Scalar {
        let s = self.scalar(take(body, self.rules.scalar_bytes));
        self.minus(None, s)
    }

    pub fn weights(&mut self, statement: &Hash, count: usize) -> Weights {
        let (start, mut few, mut many) = (self.weights.len(), [[0; WEIGHT_BYTES]; 8], Vec::new());
        let bytes = few.get_mut(..count).unwrap_or_else(|| {
            many.resize(count, [0; WEIGHT_BYTES]);
            &mut many
        });
        expand(statement, bytes.as_flattened_mut());
        self.weights.extend(bytes.iter().map(|&bytes| words(u128::from_be_bytes(bytes))));
        Weights(start as u32)
    }

    /// s·P = T + c·V.
    pub fn equation(&mut self, (minus_s, p): (Scalar, Run), commitment: Run, (c, v): (Scalar, Run)) {
        assert!(p.space == v.space && p.space == commitment.space && !commitment.is_known, "an equation's spaces");
        self.equations.push(Equation { commitment, terms: [(minus_s, p), (c, v)] });
    }

    /// A proof T ‖ s that its maker knows the logarithm of the key. With a message's digest it is a signature.
    pub fn knowledge(&mut self, statement: &Hash, key: Run, mut proof: &[u8]) {
        let c = self.scalar(&challenge(statement, &proof[..self.rules.key_bytes]));
        let (commitment, minus_s) = (self.take(Space::Keys, 1, &mut proof), self.take_response(&mut proof));
        self.equation((minus_s, Known::GENERATOR), commitment, (c, key));
    }

    /// A proof T_1 ‖ T_2 ‖ s that V_1 = x·P_1, and V_2 = x·P_2 or, if `negated`, −x·P_2.
    pub fn equality(&mut self, statement: &Hash, pairs: [(Run, Run); 2], negated: bool, mut proof: &[u8]) {
        let c = self.scalar(&challenge(statement, &proof[..proof.len() - self.rules.scalar_bytes]));
        let commitments = pairs.map(|(p, _)| self.take(p.space, 1, &mut proof));
        let (minus_s, second) = (self.take_response(&mut proof), if negated { self.minus(None, c) } else { c });
        self.equation((minus_s, pairs[0].0), commitments[0], (c, pairs[0].1));
        self.equation((minus_s, pairs[1].0), commitments[1], (second, pairs[1].1));
    }

    pub fn value(&self, scalar: Scalar) -> &[u64] {
        &self.scalars[scalar.0 as usize..][..self.rules.ring.words().len()]
    }

    /// A fold's weights.
    pub fn fold(&self, run: Run) -> Option<&[[u64; 2]]> {
        Some(&self.weights[run.fold? as usize..][..run.count as usize])
    }
}

pub fn words(number: u128) -> [u64; 2] {
    [number as u64, (number >> 64) as u64]
}

/// The next bytes of a body, whose length was checked.
pub fn take<'b>(body: &mut &'b [u8], count: usize) -> &'b [u8] {
    body.split_off(..count).expect("the length was checked")
}
