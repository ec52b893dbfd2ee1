//! Membership and exponentiation, column by column.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{Array, BinaryArray, BooleanArray, FixedSizeBinaryArray};
use proofmill_kernels::{Base, Column, Exponents, Kernels, Plant, Row, Term, rows_of};
use rayon::prelude::*;

use super::Workbench;
use super::input::{Input, Role};
use crate::job::{Backend, Device};
use crate::service::rows::Answer;
use crate::statement::{Member, number};
use crate::{Error, Result};

/// A column is decoded and kept in tiles of so many bytes, and a sum takes a few at a time. This bounds the scratch.
const TILE_BYTES: usize = 32 << 20;
const TILES_IN_A_SUM: usize = 2;
const TILES_IN_A_GPU_SUM: usize = 16;
/// Rows that are exponentiated together, and that one thread reads as scalars.
const POWER_ROWS: usize = 1 << 16;
const SCALAR_ROWS: usize = 1 << 12;

/// Members of the group, on the device.
pub struct Validated {
    name: String,
    device: String,
    tiles: Vec<Column>,
}

impl Validated {
    pub fn rows(&self) -> usize {
        self.tiles.iter().map(Column::rows).sum()
    }
}

pub(super) fn ranges(rows: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    rows.clone().step_by(size).map(move |start| start..rows.end.min(start + size))
}

impl Workbench<'_> {
    fn on_device<T: Send>(&self, work: impl FnOnce(&Kernels, &Device) -> Result<T> + Send) -> Result<T> {
        self.install(|device| work(&*device.kernels(&self.group)?, device))
    }

    /// Decodes and tests a tile at a time. `take` gets its first row, and whether each is a member.
    fn test(&self, input: &Input, mut take: impl FnMut(usize, Column, Vec<bool>) -> Result<()> + Send) -> Result<()> {
        let width = self.group.element_bytes();
        input.expect(Role::Element, width)?;
        self.on_device(|kernels, _| {
            let known = [self.group.non_element(), self.group.generator()].concat();
            ranges(0..input.rows(), self.rows_in(TILE_BYTES)).try_for_each(|rows| {
                let array = input.elements(rows.clone(), width);
                let (column, mut member) = kernels.decode(array.value_data())?;
                if kernels.decode(&known)?.1 != [false, true] {
                    return Err(proofmill_kernels::Error::WrongAnswer("it no longer decodes".to_owned()).into());
                }
                array.nulls().into_iter().flatten().zip(&mut member).for_each(|(valid, member)| *member &= valid);
                kernels.non_members(&column)?.into_iter().for_each(|row| member[row] = false);
                take(rows.start, column, member)
            })
        })
    }

    /// Whether each row is the canonical encoding of a member. A null is not.
    pub fn contains(&self, input: &Input) -> Result<BooleanArray> {
        let mut members = BooleanArray::builder(input.rows());
        self.test(input, |_, _, member| {
            members.append_slice(&member);
            Ok(())
        })?;
        Ok(members.finish())
    }

    /// Refuses the first row that is not a member.
    pub fn validate(&self, input: &Input) -> Result<Validated> {
        let mut tiles = Vec::new();
        self.test(input, |start, column, member| {
            tiles.push(column);
            let row = member.iter().position(|&member| !member).map(|row| start + row);
            row.map_or(Ok(()), |row| Err(input.refuse(row, &input.element_flaw(row, self.group.element_bytes()))))
        })?;
        Ok(Validated { name: input.name().to_owned(), device: self.device(), tiles })
    }

    /// ∏ bases_i^scalars_i, encoded.
    pub fn multi_power(&self, bases: &Validated, scalars: &Input) -> Result<Vec<u8>> {
        self.expect_scalars(scalars, Some(bases))?;
        self.on_device(|kernels, device| {
            let (mut start, mut sums, on_gpu) = (0, Vec::new(), device.backend() == Backend::Cuda);
            for tiles in bases.tiles.chunks(if on_gpu { TILES_IN_A_GPU_SUM } else { TILES_IN_A_SUM }) {
                let rows = Vec::from_iter(tiles.iter().enumerate().flat_map(|(source, tile)| rows_of(source, tile)));
                let words = self.words(scalars, start..start + rows.len())?;
                start += rows.len();
                sums.push(self.sum(kernels, tiles.iter().collect(), rows, words, on_gpu)?);
            }
            Ok(sums.into_iter().reduce(|a, b| self.group.multiply(&a, &b)).unwrap_or_else(|| self.group.identity()))
        })
    }

    /// On a GPU a secret power of g is planted in the sum and taken out on the host, so that a kernel that does
    /// nothing cannot make a sum seem to be the identity.
    fn sum(
        &self,
        kernels: &Kernels,
        tiles: Vec<&Column>,
        mut rows: Vec<Row>,
        mut words: Vec<u64>,
        plant: bool,
    ) -> Result<Vec<u8>> {
        let (group, stride) = (&self.group, words.len() / rows.len());
        if !plant {
            return Ok(kernels.encode(&kernels.multi_power(&tiles, &rows, &Exponents::narrowest(stride, words))?)?);
        }
        let (generator, secret) = (kernels.decode(&group.generator())?.0, rand::random::<u64>() | 1);
        rows.push(Row::new(tiles.len(), 0));
        words.extend([secret].into_iter().chain(vec![0; stride - 1]));
        let sum =
            kernels.multi_power(&[tiles, vec![&generator]].concat(), &rows, &Exponents::narrowest(stride, words))?;
        let sum = kernels.encode(&sum)?;
        if sum == group.identity() && group.order().bits() > 64 || !group.decodes(&sum) {
            return Err(proofmill_kernels::Error::WrongAnswer("a planted term was lost".to_owned()).into());
        }
        Ok(group.multiply(&sum, &group.inverse(&group.power(&group.generator(), &secret.into()))))
    }

    /// bases_i^scalars_i for each row.
    pub fn power(&self, bases: &Validated, scalars: &Input) -> Result<FixedSizeBinaryArray> {
        self.expect_scalars(scalars, Some(bases))?;
        let tile_rows = self.rows_in(TILE_BYTES);
        self.powers(scalars, &[], |row| (bases.tiles.get(row / tile_rows), Row::new(1, row % tile_rows).into()))
    }

    /// base^scalars_i for each row, from a table.
    pub fn fixed_power(&self, base: &[u8], scalars: &Input) -> Result<FixedSizeBinaryArray> {
        self.expect_scalars(scalars, None)?;
        if Member::new(&self.group, base).is_none() {
            return Err(Error::Column("the base is not the canonical encoding of a member of the group".to_owned()));
        }
        self.powers(scalars, &[base.to_vec()], |_| (None, Base::Fixed(0)))
    }

    /// [`Self::power`], or without bases the generator's, for a few tiles' rows. A bad row gets a reason instead.
    pub(super) fn each_power(&self, bases: Option<&Input>, scalars: &Input) -> Result<Vec<Answer>> {
        let (width, q) = (self.group.element_bytes(), self.group.order().to_u64_digits());
        let mut words = vec![0; scalars.rows() * q.len()];
        let flaws = scalars.scalars(0..scalars.rows(), (&q, self.byte_order), &mut words);
        let mut flaws = Vec::from_iter(flaws.map(|flaw| flaw.map(|flaw| scalars.blame(flaw))));
        let mut tiles = Vec::new();
        if let Some(bases) = bases {
            self.test(bases, |start, column, member| {
                tiles.push(column);
                for (row, _) in (start..).zip(member).filter(|(_, member)| !member) {
                    flaws[row] = Some(bases.blame(&bases.element_flaw(row, width)));
                }
                Ok(())
            })?;
        }
        // A bad row keeps its place, as g^0.
        let usable = scalars.bytes(0..scalars.rows()).zip(&flaws).map(|(x, flaw)| x.filter(|_| flaw.is_none()));
        let usable =
            Input::of(scalars.name(), Arc::new(BinaryArray::from_iter_values(usable.map(|x| x.unwrap_or(&[0])))));
        let tile_rows = self.rows_in(TILE_BYTES);
        let base = |row: usize| match tiles.get(row / tile_rows) {
            tile @ Some(_) if flaws[row].is_none() => (tile, Row::new(1, row % tile_rows).into()),
            tile => (tile, Base::Fixed(0)),
        };
        let powers = self.powers(&usable, &[self.group.generator()], base)?;
        Ok(flaws
            .into_iter()
            .enumerate()
            .map(|(row, flaw)| flaw.map_or_else(|| Ok(powers.value(row).to_vec().into()), Err))
            .collect())
    }

    /// `base` gives a row's tile, which is source 1, and its base.
    fn powers<'a>(
        &self,
        scalars: &Input,
        fixed: &[Vec<u8>],
        base: impl Fn(usize) -> (Option<&'a Column>, Base) + Sync,
    ) -> Result<FixedSizeBinaryArray> {
        self.on_device(|kernels, _| {
            let (width, planted) = (self.group.element_bytes(), kernels.decode(&Plant::element(&self.group))?.0);
            let mut encoded = Vec::with_capacity(scalars.rows() * width);
            for rows in ranges(0..scalars.rows(), POWER_ROWS.min(self.rows_in(TILE_BYTES))) {
                let words = self.words(scalars, rows.clone())?;
                let exponents = words.par_chunks(words.len() / rows.len()).map(number);
                let terms: Vec<Term> = rows.clone().into_par_iter().map(|row| base(row).1).zip(exponents).collect();
                let sources = Vec::from_iter([&planted].into_iter().chain(base(rows.start).0));
                encoded.extend(kernels.evaluate_with_plant(
                    &sources,
                    fixed,
                    &Vec::from_iter(terms.chunks(1)),
                    Row::new(0, 0),
                )?);
            }
            Ok(FixedSizeBinaryArray::new(width as i32, encoded.into(), None))
        })
    }

    pub fn encode(&self, column: &Validated) -> Result<FixedSizeBinaryArray> {
        self.expect_here(column)?;
        self.on_device(|kernels, _| {
            let mut encoded = Vec::with_capacity(column.rows() * self.group.element_bytes());
            for tile in &column.tiles {
                encoded.extend(kernels.encode(tile)?);
            }
            Ok(FixedSizeBinaryArray::new(self.group.element_bytes() as i32, encoded.into(), None))
        })
    }

    fn expect_here(&self, Validated { name, device, .. }: &Validated) -> Result<()> {
        let lost = || format!("column \"{name}\" was on {device}, which has failed; validate it again");
        if *device == self.device() { Ok(()) } else { Err(proofmill_kernels::Error::Device(lost()).into()) }
    }

    fn expect_scalars(&self, scalars: &Input, bases: Option<&Validated>) -> Result<()> {
        bases.map(|bases| self.expect_here(bases)).transpose()?;
        if let Some(bases) = bases.filter(|bases| bases.rows() != scalars.rows()) {
            let (name, rows) = (scalars.name(), scalars.rows());
            return Err(Error::Column(format!(
                "column \"{name}\" has {rows} rows, and \"{}\" has {}",
                bases.name,
                bases.rows()
            )));
        }
        scalars.expect(Role::Scalar, 0)
    }

    /// The rows as words, as many for each as q has. Refuses the first that is not a number below q.
    fn words(&self, scalars: &Input, rows: Range<usize>) -> Result<Vec<u64>> {
        let q = self.group.order().to_u64_digits();
        let mut words = vec![0; rows.len() * q.len()];
        let parts = words.par_chunks_mut(SCALAR_ROWS * q.len()).zip(Vec::from_iter(ranges(rows, SCALAR_ROWS)));
        let flaw = parts.find_map_first(|(words, rows)| {
            scalars
                .scalars(rows.clone(), (&q, self.byte_order), words)
                .zip(rows)
                .find_map(|(flaw, row)| Some((row, flaw?)))
        });
        flaw.map_or(Ok(words), |(row, flaw)| Err(scalars.refuse(row, flaw)))
    }
}
