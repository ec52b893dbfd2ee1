//! A small test that a GPU passes before it is used in a group.

use num_bigint::BigUint;

use crate::{Arithmetic, Buckets, Chains, Error, Exponents, Group, Layout, Result, Row};

/// Compares one call of each operation with the group's host arithmetic.
pub fn test(arithmetic: &dyn Arithmetic, group: &Group) -> Result<()> {
    let check = |right: bool, operation: &str| {
        let name = group.as_curve().map_or(format!("{} bits", group.modulus().bits()), |curve| curve.name().into());
        let wrong = || Error::WrongAnswer(format!("it failed the known-answer test of {operation} at {name}"));
        right.then_some(()).ok_or_else(wrong)
    };
    let elements = elements(group);
    let (column, valid) = arithmetic.load(&[elements.concat(), group.non_element()].concat())?;
    check(valid == [vec![true; elements.len()], vec![false]].concat(), "decoding")?;
    let elements = [&elements[..], &[group.identity()]].concat();

    // Squares, products, identities and unequal lengths. On a curve the last two meet an equal and an opposite point.
    let row = |index: usize| Row::new(0, index % elements.len());
    let inverse = |index: usize| row(index).inverse_if(group.inverts_freely());
    let layout = Layout::from_iter([
        vec![row(0)],
        vec![row(4), row(1), Row::IDENTITY, row(3), row(5)],
        vec![],
        vec![Row::IDENTITY, inverse(3), row(0), row(2)],
        vec![row(0), row(2)],
        vec![row(0), inverse(2)],
    ]);
    let values = arithmetic.chains(&Chains::new(&[&column], &layout.steps, &layout.offsets, 1))?;
    let expected = layout.chains().flat_map(|chain| value(group, &elements, chain));
    check(arithmetic.store(&values)?.into_iter().eq(expected), "chains")?;

    // Enough terms in one bucket for several threads to share it.
    let numbers = [9u8, 9, 9, 9, 9, 9, 9, 0, 4, 23, 31, 14].map(BigUint::from);
    let (sources, bases): (_, Vec<Row>) = ([&column], (0..numbers.len()).map(row).collect());
    let (exponents, signed) = (&Exponents::of(5, &numbers), group.inverts_freely());
    let buckets = Buckets { sources: &sources, bases: &bases, exponents, windows: &[0..3, 3..6], signed };
    let Some(planes) = arithmetic.planes(&buckets)? else { return Ok(()) };
    let planes: Vec<_> = arithmetic.store(&planes)?.chunks(group.element_bytes()).map(<[u8]>::to_vec).collect();
    let highest_first: Vec<Row> = (0..planes.len()).rev().map(|plane| Row::new(0, plane)).collect();
    let powers = bases.iter().zip(&numbers).map(|(base, exponent)| group.power(&elements[base.row()], exponent));
    let expected = powers.fold(group.identity(), |product, power| group.multiply(&product, &power));
    check(planes.iter().all(|plane| group.decodes(plane)) && value(group, &planes, &highest_first) == expected, "sums")
}

/// Five elements. Modulo p they provoke carries; on a curve the third is the square of the first.
fn elements(group: &Group) -> Vec<Vec<u8>> {
    let (p, g) = (group.modulus(), group.generator());
    let outsider = group.outsider().map_or_else(|| g.clone(), |(outsider, _)| outsider);
    let others = match group.as_curve() {
        Some(_) => [group.multiply(&g, &g), group.power(&g, &BigUint::from(1001u32)), group.identity()],
        None => [p - 1u8, (BigUint::from(1u8) << (p.bits() - 1)) - 1u8, p * 5u8 / 7u8].map(|x| group.encode(&x)),
    };
    [g, outsider].into_iter().chain(others).collect()
}

/// The value of a chain with one squaring, by its definition.
fn value(group: &Group, elements: &[Vec<u8>], chain: &[Row]) -> Vec<u8> {
    chain.iter().fold(group.identity(), |value, &step| {
        let value = group.multiply(&value, &value);
        match step {
            Row::IDENTITY => value,
            _ if step.is_inverse() => group.multiply(&value, &group.inverse(&elements[step.row()])),
            _ => group.multiply(&value, &elements[step.row()]),
        }
    })
}
