//! The equations in Gq, each computed exactly. A weighted check would need a membership test of every commitment.

use std::collections::HashMap;

use num_bigint::BigUint;
use proofmill_formats::everlasting::Field;
use proofmill_kernels::{Base, Error, Exponents, Kernels, Layout, Plant, Row, Term, secret_numbers};
use rayon::prelude::*;

use super::ballots::Candidate;
use super::election::Election;
use crate::Result;
use crate::statement::scalar;

pub struct Identity {
    /// d^q = 1, û^q = 1 and û ≠ 1. Otherwise −û would pass whenever w is even, and be a second voter.
    pub members: bool,
    /// π3 holds.
    pub same_secret: bool,
    /// The option, unless the vote stays encrypted; or what is wrong with it.
    pub vote: std::result::Result<Option<u32>, &'static str>,
}

/// Tests d and û, checks π3, and reads the vote.
///
/// ```text
/// π3     t_0 = Π h_i^z_i·d^−w        t_1 = ĥ^z_β·û^−w
/// vote   t_2 = h_0^z_last·a^−w       b·a^−key = h_0^option       for a ciphertext (a, b)
/// ```
pub fn identities(
    election: &Election,
    key: Option<&BigUint>,
    candidates: &[Candidate],
    kernels: &Kernels,
) -> Result<Vec<Identity>> {
    let (parameters, shape, options) = (election.parameters(), election.shape(), election.manifest.options.len());
    let (gq, width, each) = (&parameters.gq, shape.level.p_bytes(), if shape.encrypted { 4 } else { 2 });
    let bases = |c: &Candidate| [Field::D, Field::UHat, Field::Ciphertext].map(|field| c.ballot.field(field)).concat();
    let bases = Vec::from_iter(candidates.iter().map(bases));
    let columns = [kernels.decode(&bases.concat())?.0, kernels.decode(&Plant::element(gq))?.0];
    let fixed = Vec::from_iter((0..shape.exponents).map(|i| parameters.h(i).to_vec()).chain([election.base.clone()]));

    // For each base, x^(q + 1), which is x only in Gq, and then its equation. The two share their squarings.
    let lists = |(index, Candidate { ballot, challenges }): (usize, &Candidate)| {
        let base = |offset| Base::Row(Row::new(0, index * each + offset));
        let (z, minus_w) = (|i| scalar(ballot.number(Field::Z, i)), gq.negate(&challenges.w));
        let mut equations: Vec<Vec<Term>> = vec![
            (0..shape.exponents).map(|i| (Base::Fixed(i), z(i))).chain([(base(0), minus_w.clone())]).collect(),
            vec![(Base::Fixed(shape.exponents), z(election.beta())), (base(1), minus_w.clone())],
        ];
        if shape.encrypted {
            equations.push(vec![(Base::Fixed(0), z(shape.exponents)), (base(2), minus_w)]);
            equations.push(key.map_or(Vec::new(), |key| vec![(base(3), 1u8.into()), (base(2), gq.negate(key))]));
        }
        let tested = equations.into_iter().enumerate();
        Vec::from_iter(tested.flat_map(|(offset, terms)| [vec![(base(offset), gq.order() + 1u8)], terms]))
    };
    let lists = Vec::from_iter(candidates.iter().enumerate().flat_map(lists));
    let lists = Vec::from_iter(lists.iter().map(Vec::as_slice));
    let values = kernels.evaluate_with_plant(&columns.each_ref(), &fixed, &lists, Row::new(1, 0))?;

    let plaintexts = std::iter::successors(Some(gq.identity()), |power| Some(gq.multiply(power, parameters.h(0))));
    let plaintexts: HashMap<Vec<u8>, u32> = plaintexts.zip(0..).take(key.map_or(0, |_| options)).collect();
    let identity = |((Candidate { ballot, .. }, bases), values): ((&Candidate, &Vec<u8>), &[u8])| {
        let value = |index: usize| &values[index * width..][..width];
        let is_member = |offset: usize| value(2 * offset) == &bases[offset * width..][..width];
        let holds = |offset: usize| value(2 * offset + 1) == ballot.number(Field::T, offset);
        let vote = match ballot.field(Field::Choice).try_into().map(u32::from_be_bytes) {
            Ok(choice) if (choice as usize) < options => Ok(Some(choice)),
            Ok(_) => Err("It is for no option."),
            Err(_) if !is_member(2) || !is_member(3) => Err("Its ciphertext is outside Gq."),
            Err(_) if !holds(2) => Err("The proof that its sender made the ciphertext fails."),
            Err(_) => key.map(|_| plaintexts.get(value(7)).copied().ok_or("It decrypts to no option.")).transpose(),
        };
        let members = is_member(0) && is_member(1) && ballot.field(Field::UHat) != gq.identity();
        Identity { members, same_secret: holds(0) && holds(1), vote }
    };
    Ok(candidates.iter().zip(&bases).zip(values.chunks(2 * each * width)).map(identity).collect())
}

pub struct Rounds {
    /// Each U'_j, which the equations in Gp need as an exponent.
    pub exponents: Vec<u8>,
    pub hold: bool,
}

/// The K rounds of π2: U'_j = Π_(i ≥ 1) h_i^e_ij, and D_j = d^y[j]·h_0^e_0j·U'_j.
pub fn rounds(election: &Election, candidates: &[Candidate], kernels: &Kernels) -> Result<Vec<Rounds>> {
    let shape = election.shape();
    let tile = (kernels.tile_rows() / (shape.level.rounds() * shape.exponents)).max(32);
    let tiles = candidates.chunks(tile).map(|candidates| tile_of_rounds(election, candidates, kernels));
    Ok(tiles.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

fn tile_of_rounds(election: &Election, candidates: &[Candidate], kernels: &Kernels) -> Result<Vec<Rounds>> {
    let (parameters, shape) = (election.parameters(), election.shape());
    let (gq, count, generators) = (&parameters.gq, shape.level.rounds(), shape.exponents);
    // A round whose result the host knows goes in at a secret place. Its exponents are short, as the host is slow.
    let secrets = Vec::from_iter(secret_numbers(generators + 1)?.into_iter().map(|secret| secret as u64));
    let place = secrets[generators] as usize % (candidates.len() * count + 1);
    let mut rounds = Vec::from_iter((0..candidates.len() * count).map(|round| Some((round / count, round % count))));
    rounds.insert(place, None);

    let powers = |i: usize| {
        let mut exponents = Exponents::new(gq.order().bits() as usize);
        for round in &rounds {
            let stated =
                |(b, j): (usize, usize)| scalar(candidates[b].ballot.number(Field::RoundExponents, i * count + j));
            exponents.push(&round.map_or_else(|| secrets[i].into(), stated));
        }
        Ok(kernels.fixed_powers(parameters.h(i), &exponents)?)
    };
    let powers = (0..generators).into_par_iter().map(powers).collect::<Result<Vec<_>>>()?;
    let factors: Layout = (0..rounds.len()).map(|row| (1..generators).map(move |i| Row::new(i, row))).collect();
    let u = kernels.products(&Vec::from_iter(&powers), &factors)?;
    let d = kernels.decode(&Vec::from_iter(candidates.iter().map(|c| c.ballot.field(Field::D))).concat())?.0;
    let factors = rounds.iter().enumerate().map(|(row, round)| {
        let opened = round.filter(|&(b, j)| candidates[b].challenges.y.bit(j as u64));
        [Row::new(0, row), Row::new(1, row)].into_iter().chain(opened.map(|(b, _)| Row::new(2, b)))
    });
    let products = kernels.products(&[&u, &powers[0], &d], &factors.collect())?;

    let (mut u, mut products, width) = (kernels.encode(&u)?, kernels.encode(&products)?, gq.element_bytes());
    let power = |i: usize| gq.power(parameters.h(i), &secrets[i].into());
    let planted_u = (1..generators).fold(gq.identity(), |product, i| gq.multiply(&product, &power(i)));
    for (column, planted) in [(&mut products, gq.multiply(&planted_u, &power(0))), (&mut u, planted_u)] {
        if column.len() != rounds.len() * width || !column.drain(place * width..(place + 1) * width).eq(planted) {
            return Err(Error::WrongAnswer("a planted round came back wrong".to_owned()).into());
        }
    }
    let each = candidates.iter().zip(u.chunks(count * width).zip(products.chunks(count * width)));
    Ok(each.map(|(c, (u, d))| Rounds { exponents: u.to_vec(), hold: d == c.ballot.field(Field::RoundD) }).collect())
}
