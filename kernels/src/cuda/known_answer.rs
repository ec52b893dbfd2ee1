//! A small test that a GPU passes before it is used.

use num_bigint::BigUint;

use crate::{Arithmetic, Chains, Error, Group, Result, Row};

/// Compares one call of each operation with the group's host arithmetic.
///
/// The chains have squares, products, identities and unequal lengths, on values that provoke carries.
pub fn test(arithmetic: &dyn Arithmetic, group: &Group) -> Result<()> {
    let p = group.modulus();
    let all_ones = (BigUint::from(1u8) << (p.bits() - 1)) - 1u8;
    let elements = [
        group.generator(),
        group.outsider().map_or_else(|| group.generator(), |(outsider, _)| outsider),
        group.encode(&(p - 1u8)),
        group.encode(&all_ones),
        group.encode(&(p * 5u8 / 7u8)),
    ];
    let chains: [&[Option<usize>]; 4] =
        [&[Some(0)], &[Some(4), Some(1), None, Some(3)], &[], &[None, Some(3), Some(0), Some(2)]];

    let (mut steps, mut offsets, mut expected) = (Vec::new(), vec![0], Vec::new());
    for chain in chains {
        steps.extend(chain.iter().map(|step| step.map_or(Row::IDENTITY, |row| Row::new(0, row))));
        offsets.push(steps.len() as u32);
        expected.extend(chain.iter().fold(group.identity(), |value, step| {
            let square = group.multiply(&value, &value);
            step.map_or(square.clone(), |row| group.multiply(&square, &elements[row]))
        }));
    }
    let (column, _) = arithmetic.load(&elements.concat())?;
    let values = arithmetic.chains(&Chains::new(&[&column], &steps, &offsets, 1))?;
    if arithmetic.store(&values)? != expected {
        return Err(Error::WrongAnswer(format!("it failed the known-answer test at {} bits", p.bits())));
    }
    Ok(())
}
