//! A server's side. With B[i] and S[i] the sums over the servers, S* = Σ S[i] and D[i] = B[i] + ζ·S[i]:
//!
//! ```text
//! (a) Σ B[i] − P is a multiple of Q       z·Q = T + c·(Σ B[i] − P)
//! (b) so is D[i], for all i but one       z_i·Q = U_i + c_i·D[i]            c_i  = c + λ·(i + 1)
//! (c) v[k] = −s*·P_k, for all k but one   f_k·P + g_k·Q = V_k + c'_k·S*     c'_k = c + μ·(k + 1)
//!                                         f_k·P_k = W_k − c'_k·v[k]
//! ```
//!
//! The challenges of a claim lie on a line through (0, c), so the prover can choose only one of them. The paper tests v
//! only up to a multiple of Q; (c) ties it to the committed s*.

use std::ops::Range;

use arrow_array::FixedSizeBinaryArray;
use num_bigint::BigUint;
use proofmill_kernels::secret::{Ring, SecretBase};

use super::*;
use crate::statement::{Base, Elements, EquationId, Member, Statement, scalar};

/// Where one write is in a statement.
struct Claims {
    points: Range<usize>,
    /// The equations follow each other, claim by claim.
    first: EquationId,
}

/// Why each write is not well formed, if it is not. The proofs are checked together, and the openings in constant time.
pub fn objections(
    epoch: &Epoch,
    server: usize,
    writes: &[Write],
    worker: &Worker,
) -> Result<Vec<Option<&'static str>>> {
    let (group, x, y) = (group(), epoch.rows(), epoch.columns());
    let generators = embed(&generator_payloads(epoch), worker)?;
    let (p, q, _) = split_generators(&generators);
    let keys = Vec::from_iter(writes.iter().map(|write| Key::new(epoch, write.key())));

    let mut statement = Statement::new(&group, true);
    let mut column =
        |bytes: Vec<u8>| statement.elements(&FixedSizeBinaryArray::new(POINT_BYTES as i32, bytes.into(), None));
    let points =
        column(Vec::from_iter(keys.iter().flat_map(|key| [key.v, key.commitments, key.announcements])).concat());
    let (known, each) = (column(generators.clone()), sizes(epoch)[..3].iter().sum::<usize>() / POINT_BYTES);
    let sums = statement.products((0..keys.len()).flat_map(|write| sums_of(epoch, points, write * each)).collect());
    let [base_p, base_q] = [p, q].map(|point| Member::new(&group, point).map(|member| statement.fixed(&member)));
    let wrong = || proofmill_kernels::Error::WrongAnswer("a generator is not on the curve".to_owned());
    let columns = Columns { points, sums, known, p: base_p.ok_or_else(wrong)?, q: base_q.ok_or_else(wrong)? };
    let claims = keys.iter().zip(writes).enumerate().map(|(index, (key, write))| {
        let claims = Claims { points: index * each..(index + 1) * each, first: statement.next_equation() };
        columns.state(&mut statement, epoch, (key, &write.context), [claims.points.start, index * (2 * x + 2)]);
        claims
    });
    let claims = Vec::from_iter(claims);
    let outcome = worker.judge(&statement)?;

    // B_n = b·P + β·Q and S_n = s·P + γ·Q.
    let (ring, half) = (Ring::new(group.order()), 2 * x * SCALAR_BYTES);
    let [values, blinds] = [0, half]
        .map(|at| scalars(&ring, &Vec::from_iter(keys.iter().map(|key| &key.openings[at..][..half])).concat()));
    let opened = worker
        .kernels(&group)?
        .secret_powers(None, &[(SecretBase::Fixed(p), &values), (SecretBase::Fixed(q), &blinds)])?;

    let objection = |((key, claims), opened): ((&Key, Claims), &[u8])| {
        let fails = |start: usize, count: usize| {
            (start..start + count).any(|at| outcome.holds(claims.first.plus(at)) != Some(true))
        };
        let own =
            [server, epoch.servers + server].map(|list| &key.commitments[list * x * POINT_BYTES..][..x * POINT_BYTES]);
        Some(match () {
            () if !claims.points.clone().all(|row| outcome.is_member(points.at(row))) => "a point is not on the curve",
            () if !equal(opened, &own.concat()) => "the server's key does not open its commitments",
            () if fails(0, 1) => "the proof fails: the bits do not sum to 1",
            () if fails(1, x) => "the proof fails: more than one row is written",
            () if fails(1 + x, y) => "the proof fails: v is not made from the committed seed",
            () if fails(1 + x + y, y) => "the proof fails: more than one column is written",
            () => return None,
        })
    };
    Ok(keys.iter().zip(claims).zip(opened.expose().chunks(2 * x * POINT_BYTES)).map(objection).collect())
}

/// The factors of each B[i], of Σ B[i], of each S[i], and of S*, for the write whose points begin at `start`.
fn sums_of(epoch: &Epoch, points: Elements, start: usize) -> impl Iterator<Item = Vec<Row>> {
    let (x, all) = (epoch.rows(), epoch.servers * epoch.rows());
    [0, all].map(|offset| start + epoch.columns() + offset).into_iter().flat_map(move |first| {
        let every = move |from: usize, step: usize| {
            (first + from..first + all).step_by(step).map(|row| points.at(row)).collect()
        };
        (0..x).map(move |row| every(row, x)).chain([every(0, 1)])
    })
}

struct Columns {
    points: Elements,
    sums: Elements,
    /// P, Q and the P_k.
    known: Elements,
    p: Base,
    q: Base,
}

impl Columns {
    /// Each equation, solved for its announcement.
    fn state(&self, statement: &mut Statement, epoch: &Epoch, (key, context): (&Key, &Hash), [point, sum]: [usize; 2]) {
        let (group, x, y) = (statement.group(), epoch.rows(), epoch.columns());
        let (d, zeta) = statement_hashes(context, key.v, key.commitments, group.order());
        let c = challenge(&d, key.announcements, group.order());
        let response = |index: usize| scalar(&key.responses[index * SCALAR_BYTES..][..SCALAR_BYTES]);
        let line = |slope: BigUint, count: usize| {
            Vec::from_iter((1..=count).map(|place| (&c + &slope * place) % group.order()))
        };
        let (c_rows, c_columns) = (line(response(0), x), line(response(1), y));
        let (f, g) = (|k: usize| response(3 + x + k), |k: usize| response(3 + x + y + k));
        let (b, s) = (|i: usize| self.sums.at(sum + i).into(), |i: usize| self.sums.at(sum + x + 1 + i).into());

        let mut announcements = (point + y + 2 * epoch.servers * x..).map(|row| self.points.at(row));
        let mut claim = |terms: &[(Base, BigUint)]| statement.equation(announcements.next(), terms.iter().cloned());
        claim(&[(self.q, response(2)), (b(x), group.negate(&c)), (self.p, c.clone())]);
        for (i, c_i) in c_rows.iter().enumerate() {
            claim(&[(self.q, response(3 + i)), (b(i), group.negate(c_i)), (s(i), group.negate(&(c_i * &zeta)))]);
        }
        for (k, c_k) in c_columns.iter().enumerate() {
            claim(&[(self.p, f(k)), (self.q, g(k)), (s(x), group.negate(c_k))]);
        }
        for (k, c_k) in c_columns.into_iter().enumerate() {
            claim(&[(self.known.at(2 + k).into(), f(k)), (self.points.at(point + k).into(), c_k)]);
        }
    }
}
