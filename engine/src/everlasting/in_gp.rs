//! The equations in Gp, as one statement. Every number in range is a member, so weights alone decide them.
//!
//! ```text
//! π1   c̄_j = com(ā'_j, r̄'_j)·c_j^−x        ĉ_j = c_j^ā'_j·g_0^r̂'_j·c_(j+1)^−x
//!      c̃_0 = com(F(ā'; x), r̃')·Π_(j ≥ 1) c̃_j^(−x^j)
//! π2   C = c^y·com(u', r')                 C_j = (c if y[j], else g_1)^U'_j·g_0^ρ'_j
//! ```
//!
//! with com(u, r) = g_0^r·g_1^u and c = c_0. Each F is an exponent here, so blame never repeats the matrix product.

use num_bigint::BigUint;
use proofmill_formats::everlasting::Field;

use super::ballots::Candidate;
use super::election::Election;
use super::in_gq::Rounds;
use crate::Result;
use crate::job::Worker;
use crate::statement::{Base, Member, Statement, scalar};

/// For each ballot, whether the equations of π1 hold, and those of π2.
pub fn judge(
    election: &Election,
    candidates: &[Candidate],
    values: &[BigUint],
    rounds: &[Rounds],
    worker: &Worker,
) -> Result<Vec<[bool; 2]>> {
    let (parameters, shape) = (election.parameters(), election.shape());
    let (gp, variables) = (&parameters.gp, shape.variables);
    let mut statement = Statement::new(gp, true);
    let [g_0, g_1] = [0, 1].map(|i| statement.fixed(&Member::new(gp, &parameters.g(i)).expect("a hash is a member")));
    let com = |u: BigUint, r: BigUint| [(g_0, r), (g_1, u)];

    let mut firsts = Vec::new();
    for ((Candidate { ballot, challenges }, value), rounds) in candidates.iter().zip(values).zip(rounds) {
        let fields = [Field::C, Field::CBar, Field::CTilde, Field::CHat, Field::CPrime, Field::RoundC];
        let [c, c_bar, c_tilde, c_hat, c_prime, round_c] =
            fields.map(|field| Vec::from_iter(ballot.numbers(field).map(|element| statement.element(element))));
        let (response, minus_x) = (|field, j| scalar(ballot.number(field, j)), gp.negate(&challenges.x));
        firsts.push(statement.next_equation());

        for j in 0..variables {
            let terms = com(response(Field::ABar, j), response(Field::RBar, j));
            statement.equation(Some(c_bar[j]), terms.into_iter().chain([(c[j].into(), minus_x.clone())]));
        }
        for j in 0..variables - 1 {
            let terms = [(c[j].into(), response(Field::ABar, j)), (g_0, response(Field::RHat, j))];
            statement.equation(Some(c_hat[j]), terms.into_iter().chain([(c[j + 1].into(), minus_x.clone())]));
        }
        let powers = std::iter::successors(Some(minus_x), |power| Some(power * &challenges.x % gp.order()));
        let higher = c_tilde[1..].iter().map(|&base| Base::Row(base)).zip(powers);
        statement.equation(Some(c_tilde[0]), com(value.clone(), response(Field::RTilde, 0)).into_iter().chain(higher));

        let terms = com(response(Field::UPrime, 0), response(Field::RPrime, 0));
        statement.equation(Some(c_prime[0]), terms.into_iter().chain([(c[0].into(), challenges.y.clone())]));
        for (j, u) in rounds.exponents.chunks(shape.level.p_bytes()).enumerate() {
            let base = if challenges.y.bit(j as u64) { c[0].into() } else { g_1 };
            statement.equation(Some(round_c[j]), [(base, scalar(u)), (g_0, response(Field::RoundRho, j))]);
        }
    }

    let outcome = worker.judge(&statement)?;
    let proofs = [0..2 * variables, 2 * variables..2 * variables + 1 + shape.level.rounds()];
    let judged = firsts.into_iter().map(|first| {
        proofs.clone().map(|mut equations| equations.all(|offset| outcome.holds(first.plus(offset)) == Some(true)))
    });
    Ok(judged.collect())
}
