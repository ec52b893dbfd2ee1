//! What a client sends, and the equations that it claims.
//!
//! | kind | header | points | scalars |
//! |---|---|---|---|
//! | registration | 1 | M, R | s_d, s_r |
//! | login | 2, t, n | A, B, W, C, D, T_0 … T_(n−1), R, R_0 … R_(n−1) | s_d, s_r |
//! | re-up | 3, t, n | T_0 … T_(n−1), R_0 … R_(n−1) | s_d |

use std::ops::Range;

use proofmill_formats::json::MAX_LABEL_BYTES;
use proofmill_kernels::pairing::{G1, Scalar};
use serde::{Deserialize, Serialize};

use super::{Policy, PublicKey, Refusal, hash};
use crate::transcript::expand;

/// An epoch is below this, so that it and those after it are SQLite's integers.
pub const EPOCHS: u64 = 1 << 62;
/// A, B, W, C and D.
pub const SIGNATURE_POINTS: usize = 5;

pub type Point = [u8; G1::BYTES];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Registration = 1,
    Login = 2,
    Reup = 3,
}

/// A registration covers no epochs.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Header {
    pub kind: Kind,
    /// t and n.
    pub epoch: u64,
    pub span: u8,
}

impl Header {
    pub const REGISTRATION: Self = Self { kind: Kind::Registration, epoch: 0, span: 0 };

    pub fn encode(self) -> Vec<u8> {
        match self.kind {
            Kind::Registration => vec![self.kind as u8],
            _ => [&[self.kind as u8][..], &self.epoch.to_be_bytes(), &[self.span]].concat(),
        }
    }

    /// The header, and the bytes after it.
    pub fn split(bytes: &[u8]) -> Option<(Self, &[u8])> {
        let (kind, rest) = match bytes.split_first()? {
            (1, rest) => return Some((Self::REGISTRATION, rest)),
            (2, rest) => (Kind::Login, rest),
            (3, rest) => (Kind::Reup, rest),
            _ => return None,
        };
        let (&epoch, rest) = rest.split_first_chunk()?;
        let (&span, rest) = rest.split_first()?;
        let epoch = u64::from_be_bytes(epoch);
        (epoch < EPOCHS && span > 0).then_some((Self { kind, epoch, span }, rest))
    }

    pub fn last_epoch(self) -> u64 {
        self.epoch + u64::from(self.span) - 1
    }

    /// How many points come before the tokens and between them and their commitments, and how many scalars there are.
    fn shape(self) -> (usize, usize, usize) {
        match self.kind {
            Kind::Registration => (1, 1, 2),
            Kind::Login => (SIGNATURE_POINTS, 1, 2),
            Kind::Reup => (0, 0, 1),
        }
    }
}

/// c, from the account or the binding, and a message up to its scalars.
pub fn challenge(key: &PublicKey, context: &[u8], statement: &[u8]) -> Scalar {
    let mut wide = [0; 64];
    expand(&hash("challenge", &[key.digest(), context, statement]), &mut wide);
    Scalar::reduce(&wide)
}

/// A message of the right length, with scalars below q. Its points have not been looked at.
#[derive(Clone, Copy)]
pub struct Message<'a> {
    pub header: Header,
    pub points: &'a [Point],
    statement: &'a [u8],
    s_d: Scalar,
    s_r: Scalar,
}

impl<'a> Message<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (header, rest) = Header::split(bytes)?;
        let (before, between, count) = header.shape();
        let (points, scalars) = rest.split_at_checked((before + between + 2 * usize::from(header.span)) * G1::BYTES)?;
        if scalars.len() != count * Scalar::BYTES {
            return None;
        }
        let mut responses = scalars.chunks(Scalar::BYTES).map(Scalar::decode);
        let (s_d, s_r) = (responses.next()??, responses.next().unwrap_or(Some(Scalar::default()))?);
        let statement = &bytes[..bytes.len() - scalars.len()];
        Some(Self { header, points: points.as_chunks().0, statement, s_d, s_r })
    }

    pub fn tokens(&self) -> &'a [Point] {
        &self.points[self.header.shape().0..][..self.header.span.into()]
    }
}

/// What a term multiplies: one of the message's points, G or Z_1.
#[derive(Clone, Copy)]
pub enum Base {
    Point(usize),
    Generator,
    Key,
}

/// commitment = Σ scalar·base.
pub struct Equation {
    /// Its place among the message's points.
    pub commitment: usize,
    terms: [Option<(Base, Scalar)>; 3],
}

impl Equation {
    pub fn terms(self) -> impl Iterator<Item = (Base, Scalar)> {
        self.terms.into_iter().flatten()
    }
}

/// A message that has passed every check that needs no arithmetic in G1.
pub struct Claim<'a> {
    pub message: Message<'a>,
    c: Scalar,
}

impl<'a> Claim<'a> {
    /// With a policy the message must be a login or a re-up, and without one a registration.
    pub fn new(key: &PublicKey, policy: Option<Policy>, context: &[u8], bytes: &'a [u8]) -> Result<Self, Refusal> {
        let require = |holds: bool, refusal| if holds { Ok(()) } else { Err(refusal) };
        let message = Message::parse(bytes).ok_or(Refusal::Malformed)?;
        let Header { kind, epoch, span } = message.header;
        require(policy.is_none() == (kind == Kind::Registration), Refusal::Malformed)?;
        require(context.len() <= MAX_LABEL_BYTES && (policy.is_some() || !context.is_empty()), Refusal::Malformed)?;
        let least = if kind == Kind::Reup { 2 } else { 1 };
        require(policy.is_none_or(|policy| (least..=policy.max_epochs).contains(&span)), Refusal::Span)?;
        // The first point is A, M or a token. With A = O the signature's equations hold for any d.
        let is_identity = |point: &Point| point[0] == 0xc0 && point[1..] == [0; G1::BYTES - 1];
        require(!is_identity(&message.points[0]) && !message.tokens().iter().any(is_identity), Refusal::Identity)?;
        require(policy.is_none_or(|policy| policy.epoch == epoch), Refusal::Epoch)?;
        Ok(Self { c: challenge(key, context, message.statement), message })
    }

    /// Whether its first points are a signature.
    pub fn is_login(&self) -> bool {
        self.message.header.kind == Kind::Login
    }

    /// The places of d's images: M, or the tokens. Every point is one of these, a commitment, or part of a signature.
    pub fn images(&self) -> Range<usize> {
        (if self.is_login() { SIGNATURE_POINTS } else { 0 })..self.commitments().start
    }

    /// The places of the equations' left sides.
    pub fn commitments(&self) -> Range<usize> {
        let Message { header, points, .. } = self.message;
        header.shape().0 + usize::from(header.span)..points.len()
    }

    pub fn equations(&self) -> impl Iterator<Item = Equation> + use<> {
        let (Message { header, s_d, s_r, .. }, c) = (self.message, self.c);
        let ((first_token, between, _), n) = (header.shape(), usize::from(header.span));
        let opening = match header.kind {
            // R = s_d·G + s_r·Z_1 − c·M
            Kind::Registration => Some([(Base::Generator, s_d), (Base::Key, s_r), (Base::Point(0), -c)]),
            // R = s_d·B + s_r·W − c·D
            Kind::Login => Some([(Base::Point(1), s_d), (Base::Point(2), s_r), (Base::Point(4), -c)]),
            Kind::Reup => None,
        };
        // R_i = (s_d + c·(t + i))·T_i − c·G
        let token = move |i: usize| {
            let scalar = s_d + c * Scalar::from(u128::from(header.epoch) + i as u128);
            let terms = [Some((Base::Point(first_token + i), scalar)), Some((Base::Generator, -c)), None];
            Equation { commitment: first_token + n + between + i, terms }
        };
        let opening = opening.map(|terms| Equation { commitment: first_token + n, terms: terms.map(Some) });
        opening.into_iter().chain((0..n).map(token))
    }
}
