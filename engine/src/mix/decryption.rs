//! Taking one party's key K = g^d off a list: c = b / a^d for every pair.
//!
//! The proof folds all pairs into one with 128-bit weights w, hashed from the statement: A = ∏ a^w, and likewise B and
//! C. If any c is wrong then, among members, B / C = A^d with probability 2^−128. The rest is Chaum and Pedersen's:
//! T = g^k, U = A^k and s = k + v·d, which must satisfy g^s = T·K^v and A^s = U·(B / C)^v. The header holds T, U and s.

use std::ops::Range;

use proofmill_formats::mix::{Column, Hex, Party};
use proofmill_kernels::Group;
use proofmill_kernels::secret::{Randomness, SecretBase, Secrets};

use super::cascade::Cascade;
use super::checks::DECRYPTION;
use super::examiner::Examiner;
use super::rules::scalar_bytes;
use super::transcript::{CHALLENGE_BYTES, Digest, Transcript};
use crate::Result;
use crate::job::Session;
use crate::secret_powers::powers;
use crate::statement::scalar;
use crate::sums::{self, Numbers, Sum};

pub fn header_widths(group: &Group) -> Vec<usize> {
    vec![group.element_bytes(), group.element_bytes(), scalar_bytes(group)]
}

/// b / a^d, row by row.
pub fn strip(group: &Group, a: &Column, b: &Column, d: &Secrets, session: &Session) -> Result<Column<'static>> {
    let c = powers(session, group, Some(&b.read_all()?), &[(SecretBase::Rows(&a.read_all()?), &d.neg())])?;
    Ok(Column::new(group.element_bytes(), c.reveal()))
}

/// The weighted product over all of these columns.
fn fold<'a>(columns: &[Column<'a>], statement: &'a Transcript, are_members: bool) -> Sum<'a> {
    let all = Column::joined(columns[0].width(), columns.iter().cloned());
    let weights = |rows: Range<usize>| {
        let mut bytes = vec![0; rows.len() * CHALLENGE_BYTES];
        statement.expand(rows.start * CHALLENGE_BYTES, &mut bytes);
        Ok(Numbers::new(CHALLENGE_BYTES, bytes))
    };
    let (rows, elements) = (all.rows(), Box::new(move |rows| Ok(all.read(rows)?)));
    Sum { rows, elements, exponents: Some(Box::new(weights)), are_members, with_product: false }
}

fn statement(context: &Digest, list: &[Column], c: &[Column]) -> Result<Transcript> {
    Transcript::new("decryption").with(context).with_columns(list)?.with_columns(c)
}

/// The columns c for a list, which holds only members.
pub fn decrypt(group: &Group, list: &[Column], d: &Secrets, session: &Session) -> Result<Vec<Column<'static>>> {
    let (a, b) = list.split_at(list.len() / 2);
    a.iter().zip(b).map(|(a, b)| strip(group, a, b, d, session)).collect()
}

/// The values for the header.
pub fn prove(
    group: &Group,
    (d, context): (&Secrets, &Digest),
    (list, c): (&[Column], &[Column]),
    randomness: &mut Randomness,
    session: &Session,
) -> Result<Vec<Hex>> {
    let (a, statement) = (&list[..c.len()], statement(context, list, c)?);
    let folded = sums::totals(session, (group, "own decryption"), &[fold(a, &statement, true)], |_, _| Ok(()))?;
    let folded = folded.into_iter().flatten().next();
    let folded = folded.ok_or_else(|| crate::Error::Internal("a checked list did not decode".to_owned()))?;

    let (k, bases) = (Secrets::random(d.ring(), 1, randomness), [group.generator(), folded.power].concat());
    let commitments = powers(session, group, None, &[(SecretBase::Rows(&bases), &k)])?.reveal();
    let (t, u) = commitments.split_at(group.element_bytes());
    let v = statement.clone().with(t).with(u).challenge();
    let s = k.add(&d.mul(&Secrets::from_public(d.ring(), &v))).to_be_bytes(scalar_bytes(group)).reveal();
    Ok(vec![Hex(t.to_vec()), Hex(u.to_vec()), Hex(s)])
}

/// `list` holds only members, and `header` has [`header_widths`].
pub fn check(
    cascade: &Cascade,
    (party, context): (Party, &Digest),
    list: &[Column],
    (c, header): (&[Column], &[Hex]),
    examiner: &mut Examiner,
) -> Result<()> {
    let (group, (a, b), statement) = (cascade.rules.group(), list.split_at(c.len()), statement(context, list, c)?);
    let (folds, mut outsiders) =
        ([fold(a, &statement, true), fold(b, &statement, true), fold(c, &statement, false)], 0);
    let totals = sums::totals(examiner.session, (group, &format!("{party}'s decryption")), &folds, |_, place| {
        outsiders += 1;
        examiner.outsider(party, place % c[0].rows(), &format!("c{}", place / c[0].rows() + 1))
    })?;
    examiner.members(folds[2].rows.saturating_sub(outsiders))?;
    let [Some(a), Some(b), Some(c)] = &totals[..] else { return examiner.unproven(DECRYPTION, party) };

    let (t, u, s) = (&header[0].0, &header[1].0, scalar(&header[2].0));
    let v = statement.clone().with(t).with(u).challenge();
    let over = |x: &[u8], y: &[u8]| group.multiply(x, &group.inverse(y));
    // Each commitment must be the encoding of a quotient of members, so it needs no test of its own.
    let commitment = |base: &[u8], power: &[u8]| over(&group.power(base, &s), &group.power(power, &v));
    let flaw = match () {
        () if s >= *group.order() => Some("the reply is not below q"),
        () if commitment(&group.generator(), &cascade.key(party).encryption.0) != *t => {
            Some("the equation g^s = T·K^v does not hold")
        }
        () if commitment(&a.power, &over(&b.power, &c.power)) != *u => {
            Some("the equation A^s = U·(B/C)^v does not hold")
        }
        () => None,
    };
    examiner.judge(DECRYPTION, party, flaw).map(drop)
}
