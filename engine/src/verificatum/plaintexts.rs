//! plaintext = V · ∏ f_l^c_l, in every entry. The c_l are small, so each is checked alone.

use num_bigint::{BigInt, BigUint, Sign};
use proofmill_formats::verificatum::Tree;
use proofmill_kernels::{self as kernels, Column, Group, Layout, Row, secret_numbers};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::Court;
use super::checks::PLAINTEXTS;
use crate::job::{Shard, Stage, Worker};
use crate::report::Item;
use crate::{Result, sums};

/// V and the factors are members, so a plaintext that equals their product is one too.
pub fn check(
    court: &Court,
    list: &Tree,
    (factors, coefficients): (&[&Tree], Vec<BigInt>),
    plaintexts: &Tree,
) -> Result<()> {
    let (group, m) = (&court.setting.group, court.setting.widths.columns());
    let cut = |block: std::ops::Range<usize>| {
        let size = block.len().div_ceil(factors.len() + 2);
        block.clone().step_by(size).map(move |first| first..(first + size).min(block.end))
    };
    let blocks = Vec::from_iter(sums::blocks(court.session, group, court.rows).into_iter().flat_map(cut));
    let plan = (0..m * blocks.len()).map(|index| {
        let (column, rows) = (index / blocks.len(), &blocks[index % blocks.len()]);
        let lists = [(plaintexts, column), (list, m + column)].into_iter().chain(factors.iter().map(|&f| (f, column)));
        let lists = lists.map(|(tree, column)| Ok(tree.rows(column, rows.clone())?.into()));
        Ok(Piece { column, first: rows.start, lists: lists.collect::<Result<_>>()? })
    });
    let stage = Unmasking { group: group.clone(), scope: court.scope(), coefficients };
    court.session.run(stage, plan, |pieces| {
        court.find(|findings| {
            for (column, count, wrong) in pieces {
                findings.pass(PLAINTEXTS, count - wrong.len());
                for row in wrong {
                    let item = Item::from("plaintexts").part(format_args!("row {row}"));
                    findings.judge(PLAINTEXTS, false, || {
                        (item, format!("column {column} is not the decryption of its ciphertext"))
                    });
                }
            }
        })
    })?;
    court.audit().expect_rows(&[PLAINTEXTS], (m * court.rows) as u64)
}

#[derive(Serialize, Deserialize)]
struct Piece {
    column: usize,
    first: usize,
    /// The plaintexts, V, and each f_l.
    lists: Vec<ByteBuf>,
}

#[derive(Serialize, Deserialize)]
pub struct Unmasking {
    group: Group,
    scope: String,
    coefficients: Vec<BigInt>,
}

impl Stage for Unmasking {
    const NAME: &'static str = "checking plaintexts";
    const UNIT: &'static str = "entries";

    /// For each piece its column, the number of its rows, and those that are wrong.
    type Partial = Vec<(usize, usize, Vec<usize>)>;

    fn shard_bytes(&self) -> u64 {
        4 << 20
    }

    fn run(&self, shard: &Shard, worker: &Worker) -> Result<Self::Partial> {
        let (group, kernels, size) = (&self.group, worker.kernels(&self.group)?, self.group.element_bytes());
        // Each list gets a planted last row. A negative exponent puts its factor on the plaintexts' side.
        let plant = group.power(&group.generator(), &(secret_numbers(1)?[0] as u32).into());
        let exponents = [&[BigInt::from(-1), 1.into()], &self.coefficients[..]].concat();
        let side = |columns: &[Column], sign: Sign, rows: usize| -> Result<Vec<u8>> {
            let mut terms = columns.iter().zip(&exponents).filter(|(_, c)| c.sign() == sign);
            let pairs: Layout = (0..=rows).map(|row| [Row::new(0, row), Row::new(1, row)]).collect();
            let (first, _) = terms.next().expect("the plaintexts are on one side, and V on the other");
            let product =
                terms.try_fold(kernels.common_power(first, &BigUint::from(1u8))?, |product, (column, c)| {
                    kernels.products(&[&product, &kernels.common_power(column, c.magnitude())?], &pairs)
                })?;
            let sum: BigUint = exponents.iter().filter(|c| c.sign() == sign).map(BigInt::magnitude).sum();
            let mut values = kernels.encode(&product)?;
            match values.split_off(rows * size) == group.power(&plant, &sum) {
                true => Ok(values),
                false => Err(kernels::Error::WrongAnswer("a planted plaintext came back wrong".to_owned()).into()),
            }
        };
        let run = |Piece { column, first, lists }| {
            let rows = lists[0].len() / size;
            let decoded = lists.iter().map(|list| kernels.decode(&[&list[..], &plant].concat()));
            let (columns, decodes): (Vec<Column>, Vec<Vec<bool>>) = decoded.collect::<kernels::Result<_>>()?;
            let (left, right) = (side(&columns, Sign::Minus, rows)?, side(&columns, Sign::Plus, rows)?);
            let is_wrong = |&row: &usize| !decodes[0][row] || left[row * size..][..size] != right[row * size..][..size];
            Ok((column, rows, (0..rows).filter(is_wrong).map(|row| first + row).collect()))
        };
        shard.parse(|_, bytes| run(postcard::from_bytes(bytes)?))?.into_iter().collect()
    }

    fn items(pieces: &Self::Partial) -> Option<usize> {
        Some(pieces.iter().map(|(_, rows, _)| rows).sum())
    }
}
