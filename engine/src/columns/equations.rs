//! A caller's own equations, which must hold in every row of a table.

use std::collections::BTreeSet;
use std::ops::Range;

use arrow_array::{BooleanArray, LargeStringArray};
use itertools::Itertools;
use num_bigint::BigUint;
use num_traits::{One, Zero};
use proofmill_kernels::Phase;
use proofmill_kernels::{Group, Row};
use rayon::prelude::*;
use serde::{Deserialize, Deserializer};
use sha2::digest::DynDigest;
use sha2::{Sha256, Sha384, Sha512};

use super::elements::ranges;
use super::input::{Input, Role};
use super::{Site, Workbench};
use crate::job::Worker;
use crate::statement::{Base, Member, Method, Statement, number};
use crate::{Error, Result};

/// A statement has one source column for its constants, and one for what is planted.
const MAX_ELEMENT_COLUMNS: usize = Row::MAX_SOURCES - 2;
/// The memory of all the shards that are judged at once, and the rows beyond which batching gains little.
const WORKING_BYTES: usize = 320 << 20;
const SHARD_ROWS: usize = 1 << 17;

/// Columns are named by their places among the inputs, and numbers are modulo q.
#[derive(Deserialize)]
pub struct Relation {
    /// The columns of elements, all of which must be members, even if they cancel out of every equation.
    elements: Vec<usize>,
    constants: Vec<Hex>,
    scalars: Vec<Scalar>,
    equations: Vec<Equation>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Scalar {
    Column(usize),
    /// The hash of the parts, one after another.
    Digest(Algorithm, Vec<Part>),
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Algorithm {
    Sha256,
    Sha384,
    Sha512,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Part {
    /// With the length that each value must have, if any.
    Column(usize, Option<usize>),
    Constant(Hex),
}

/// A sum of terms, each a coefficient and the places of its factors among the relation's scalars.
#[derive(Deserialize)]
struct Polynomial(Vec<(Coefficient, Vec<usize>)>);

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Equation {
    Zero(Polynomial),
    /// left = ∏ base^exponent. Elements are numbered through the relation's columns of them, then its constants.
    Product(usize, Vec<(usize, Polynomial)>),
}

struct Hex(Vec<u8>);
struct Coefficient(BigUint);

impl<'de> Deserialize<'de> for Hex {
    fn deserialize<D: Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
        const_hex::decode(String::deserialize(from)?).map(Hex).map_err(serde::de::Error::custom)
    }
}

impl<'de> Deserialize<'de> for Coefficient {
    fn deserialize<D: Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
        Ok(Coefficient(BigUint::from_bytes_be(&Hex::deserialize(from)?.0)))
    }
}

impl Relation {
    /// Checks what is the same for all rows, and returns their number.
    pub(super) fn admit(&self, group: &Group, inputs: &[Input]) -> Result<usize> {
        let width = group.element_bytes();
        let (Some(first), false) = (inputs.first(), self.equations.is_empty()) else {
            return Err(Error::Usage("there must be an equation, and it must name a column".to_owned()));
        };
        if !self.is_closed(inputs.len()) {
            return Err(Error::Usage(
                "the relation names a column, a scalar or an element that it does not have".to_owned(),
            ));
        }
        if self.elements.len() > MAX_ELEMENT_COLUMNS {
            return Err(Error::Usage(format!("equations can name at most {MAX_ELEMENT_COLUMNS} columns of elements")));
        }
        if let Some(other) = inputs.iter().find(|input| input.rows() != first.rows()) {
            let [a, b] = [other, first].map(|input| format!("\"{}\" has {} rows", input.name(), input.rows()));
            return Err(Error::Column(format!("column {a}, and {b}")));
        }
        if let Some(Hex(bytes)) = self.constants.iter().find(|Hex(bytes)| Member::new(group, bytes).is_none()) {
            let hex = const_hex::encode(bytes);
            return Err(Error::Column(format!("the constant {hex:.64} is not the canonical encoding of a member")));
        }
        self.elements.iter().try_for_each(|&column| inputs[column].expect(Role::Element, width))?;
        self.scalars.iter().try_for_each(|scalar| match scalar {
            Scalar::Column(column) => inputs[*column].expect(Role::Scalar, width),
            Scalar::Digest(_, parts) => parts.iter().try_for_each(|part| match part {
                Part::Column(column, _) => inputs[*column].expect(Role::Bytes, width),
                Part::Constant(_) => Ok(()),
            }),
        })?;
        Ok(first.rows())
    }

    /// Whether each number in it stands for something.
    fn is_closed(&self, columns: usize) -> bool {
        let is_element = |index: &usize| *index < self.elements.len() + self.constants.len();
        let is_sum = |sum: &Polynomial| sum.0.iter().flat_map(|(_, factors)| factors).all(|&x| x < self.scalars.len());
        let is_part = |part: &Part| !matches!(part, Part::Column(column, _) if *column >= columns);
        self.elements.iter().all(|&column| column < columns)
            && self.scalars.iter().all(|scalar| match scalar {
                Scalar::Column(column) => *column < columns,
                Scalar::Digest(_, parts) => parts.iter().all(is_part),
            })
            && self.equations.iter().all(|equation| match equation {
                Equation::Zero(sum) => is_sum(sum),
                Equation::Product(left, terms) => {
                    is_element(left) && terms.iter().all(|(base, exponent)| is_element(base) && is_sum(exponent))
                }
            })
    }

    /// About the memory that judging a row takes: its elements as bytes and as limbs, and a big number for each
    /// scalar, term and equation.
    pub(super) fn row_bytes(&self, element_bytes: usize) -> usize {
        let terms = |equation: &Equation| if let Equation::Product(_, terms) = equation { terms.len() + 1 } else { 1 };
        let parts = |scalar: &Scalar| if let Scalar::Digest(_, parts) = scalar { parts.len() + 1 } else { 1 };
        let numbers = self.equations.iter().map(terms).chain(self.scalars.iter().map(parts)).sum::<usize>();
        self.elements.len() * (3 * element_bytes + 256) + 128 * numbers
    }

    /// A bound on the work for one row, if the column in each place has so many bytes in a row. Each part of the
    /// relation is a step, which is at most one exponentiation, and so is each KiB that is hashed or reduced.
    pub(super) fn row_steps(&self, column_bytes: impl Fn(usize) -> usize) -> usize {
        let term =
            |(Coefficient(c), factors): &(Coefficient, Vec<usize>)| 1 + (c.bits() >> 13) as usize + factors.len();
        let sum = |sum: &Polynomial| 1 + sum.0.iter().map(term).sum::<usize>();
        let equation = |equation: &Equation| match equation {
            Equation::Zero(polynomial) => sum(polynomial),
            Equation::Product(_, terms) => 1 + terms.iter().map(|(_, exponent)| sum(exponent)).sum::<usize>(),
        };
        let part = |part: &Part| match part {
            Part::Column(column, _) => 1 + (column_bytes(*column) >> 10),
            Part::Constant(Hex(bytes)) => 1 + (bytes.len() >> 10),
        };
        let scalar = |scalar: &Scalar| match scalar {
            Scalar::Column(column) => 1 + (column_bytes(*column) >> 10),
            Scalar::Digest(_, parts) => 1 + parts.iter().map(part).sum::<usize>(),
        };
        self.elements.len() + self.scalars.iter().map(scalar).chain(self.equations.iter().map(equation)).sum::<usize>()
    }
}

impl Polynomial {
    fn at(&self, scalars: &[Vec<BigUint>], row: usize, q: &BigUint) -> BigUint {
        let term = |(Coefficient(coefficient), factors): &(Coefficient, Vec<usize>)| match factors[..] {
            [only] if coefficient.is_one() => scalars[only][row].clone(),
            _ => factors.iter().fold(coefficient.clone(), |product, &factor| product * &scalars[factor][row] % q),
        };
        let sum = self.0.iter().map(term).reduce(|a, b| a + b).unwrap_or_default();
        if sum < *q { sum } else { sum % q }
    }
}

pub struct RowVerdicts {
    pub valid: BooleanArray,
    /// The first thing that is wrong with a row, or null.
    pub reasons: LargeStringArray,
    pub warnings: BTreeSet<String>,
}

impl Workbench<'_> {
    /// A row is valid if its elements are members, its scalars are below q, and every equation holds.
    pub fn check(&self, relation: &Relation, inputs: &[Input], method: Method) -> Result<RowVerdicts> {
        let rows = relation.admit(&self.group, inputs)?;
        let Site::Own(machine) = &self.site else { unreachable!("a run step judges its rows as one shard") };
        let row_bytes = relation.row_bytes(self.group.element_bytes());
        let shard_rows = (WORKING_BYTES / machine.slots() / row_bytes).clamp(1, SHARD_ROWS);
        let (mut reasons, mut warnings) = (arrow_array::builder::LargeStringBuilder::new(), BTreeSet::new());
        let shards = ranges(0..rows, rows.div_ceil(rows.div_ceil(shard_rows).max(1)).max(1)).collect_vec();
        for round in shards.chunks(machine.slots()) {
            let judge = |(slot, shard): (usize, &Range<usize>)| {
                machine.divide(shard.len(), slot, method, |part, worker| {
                    self.judge(relation, inputs, shard.start + part.start..shard.start + part.end, worker)
                })
            };
            let parts = machine.on_threads(|| round.par_iter().enumerate().map(judge).collect::<Result<Vec<_>>>())?;
            for part in parts.into_iter().flatten() {
                reasons.extend(part.value);
                warnings.extend(part.warnings);
            }
        }
        let reasons = reasons.finish();
        let valid = BooleanArray::from_iter(reasons.iter().map(|reason| Some(reason.is_none())));
        match valid.len() == rows {
            true => Ok(RowVerdicts { valid, reasons, warnings }),
            false => Err(Error::Internal(format!("{} of {rows} rows were judged", valid.len()))),
        }
    }

    /// Why each row is not valid. A row is blamed for its scalars, then for its elements, then for an equation.
    pub(super) fn judge(
        &self,
        relation: &Relation,
        inputs: &[Input],
        rows: Range<usize>,
        worker: &Worker,
    ) -> Result<Vec<Option<String>>> {
        let (group, q, width) = (&self.group, self.group.order(), self.group.element_bytes());
        let mut reasons = vec![None; rows.len()];
        let scalars =
            relation.scalars.iter().map(|scalar| self.scalar_values(scalar, inputs, rows.clone(), &mut reasons));
        let scalars = scalars.collect_vec();

        let mut statement = Statement::new(group, true);
        let columns =
            relation.elements.iter().map(|&column| statement.elements(&inputs[column].elements(rows.clone(), width)));
        let columns = columns.collect_vec();
        let constants = relation.constants.iter().map(|Hex(bytes)| statement.element(bytes)).collect_vec();
        let g = statement.fixed(&Member::generator(group));
        let g_index =
            relation.constants.iter().position(|Hex(bytes)| *bytes == group.generator()).map(|i| columns.len() + i);
        let element =
            |index: usize, row| columns.get(index).map_or_else(|| constants[index - columns.len()], |x| x.at(row));
        let base = |index: usize, row| if Some(index) == g_index { g } else { Base::from(element(index, row)) };
        let mut first_equations = Vec::with_capacity(rows.len());
        for (row, reason) in reasons.iter().enumerate() {
            first_equations.push(statement.next_equation());
            for equation in relation.equations.iter().filter(|_| reason.is_none()) {
                if let Equation::Product(left, terms) = equation {
                    let terms =
                        terms.iter().map(|(index, exponent)| (base(*index, row), exponent.at(&scalars, row, q)));
                    statement.equation(Some(element(*left, row)), terms);
                }
            }
        }
        let outcome = worker.judge(&statement)?;

        let flaw = |row: usize| {
            if let Some((&column, _)) =
                relation.elements.iter().zip(&columns).find(|(_, x)| !outcome.is_member(x.at(row)))
            {
                let input = &inputs[column];
                return Some(input.blame(&input.element_flaw(rows.start + row, width)));
            }
            let mut ids = (0..).map(|count| first_equations[row].plus(count));
            let failed = relation.equations.iter().position(|equation| match equation {
                Equation::Zero(polynomial) => !polynomial.at(&scalars, row, q).is_zero(),
                Equation::Product(..) => ids.next().and_then(|id| outcome.holds(id)) != Some(true),
            });
            failed.map(|index| format!("equation {index} does not hold"))
        };
        Ok(reasons.into_par_iter().enumerate().map(|(row, reason)| reason.or_else(|| flaw(row))).collect())
    }

    /// A row that has no such value gets a reason, unless it has one.
    fn scalar_values(
        &self,
        scalar: &Scalar,
        inputs: &[Input],
        rows: Range<usize>,
        reasons: &mut [Option<String>],
    ) -> Vec<BigUint> {
        let mut blame = |input: &Input, flaws: &mut dyn Iterator<Item = Option<&str>>| {
            for (reason, flaw) in reasons.iter_mut().zip(flaws).filter(|(reason, _)| reason.is_none()) {
                *reason = flaw.map(|flaw| input.blame(flaw));
            }
        };
        match scalar {
            Scalar::Column(column) => {
                let (input, q) = (&inputs[*column], self.group.order().to_u64_digits());
                let mut words = vec![0; rows.len() * q.len()];
                blame(input, &mut input.scalars(rows, (&q, self.byte_order), &mut words));
                words.par_chunks(q.len()).map(number).collect()
            }
            Scalar::Digest(algorithm, parts) => {
                let values = parts.iter().map(|part| match part {
                    Part::Constant(Hex(bytes)) => vec![&bytes[..]; rows.len()],
                    Part::Column(column, length) => {
                        let (input, cells) = (&inputs[*column], || inputs[*column].bytes(rows.clone()));
                        let flaw = |bytes: Option<&[u8]>| match (bytes, *length) {
                            (None, _) => Some("the value is null"),
                            (Some(bytes), Some(length)) if bytes.len() != length => {
                                Some("the value has another length")
                            }
                            _ => None,
                        };
                        blame(input, &mut cells().map(flaw));
                        cells().map(Option::unwrap_or_default).collect()
                    }
                });
                let values = values.collect_vec();
                let hash = |row: usize| {
                    let _timer = Phase::Hashing.enter();
                    let mut hash: Box<dyn DynDigest> = match algorithm {
                        Algorithm::Sha256 => Box::new(Sha256::default()),
                        Algorithm::Sha384 => Box::new(Sha384::default()),
                        Algorithm::Sha512 => Box::new(Sha512::default()),
                    };
                    values.iter().for_each(|part| hash.update(part[row]));
                    self.byte_order.number(&hash.finalize()) % self.group.order()
                };
                (0..rows.len()).into_par_iter().map(hash).collect()
            }
        }
    }
}
