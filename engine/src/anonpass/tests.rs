//! What only a device can show: which rows a batch clears, and what happens if the device is faulty.

use std::sync::Arc;

use proofmill_kernels::cpu::{self, Isa};
use proofmill_kernels::{Arithmetic, Chains, Column, Error as KernelError, Kernels};

use super::message::Claim;
use super::*;
use crate::job::{Machine, Monitor, Options};
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    /// A large column is said to decode, whatever it holds.
    Marks,
    /// A sum comes back as the identity.
    Sums,
}

struct Faulty(Box<dyn Arithmetic>, Fault);

impl Arithmetic for Faulty {
    fn load(&self, elements: &[u8]) -> proofmill_kernels::Result<(Column, Vec<bool>)> {
        let (column, marks) = self.0.load(elements)?;
        Ok((column, if self.1 == Fault::Marks && marks.len() > 8 { vec![true; marks.len()] } else { marks }))
    }

    fn store(&self, column: &Column) -> proofmill_kernels::Result<Vec<u8>> {
        if self.1 == Fault::Sums && column.rows() == 1 { Ok(group().identity()) } else { self.0.store(column) }
    }

    fn chains(&self, chains: &Chains) -> proofmill_kernels::Result<Column> {
        self.0.chains(chains)
    }

    fn tile_rows(&self) -> usize {
        self.0.tile_rows()
    }
}

/// The rows that a batch of 70 logins does not clear, and its one faulty row.
fn suspects(forge: Forgery, fault: Fault) -> Result<(Vec<usize>, Vec<usize>)> {
    let (folder, monitor) = (tempfile::tempdir().unwrap(), Monitor::default());
    let (key, machine) = (create(folder.path(), "test")?, Machine::new(&Options::default(), Arc::default())?);
    let samples = Samples { count: 70, epoch: 0, faults: 1, forge };
    let (logins, faulty) = sample_logins(folder.path(), &samples, &machine, &monitor)?;
    let policy = Some(Policy { epoch: 0, max_epochs: 1 });
    let claims = Vec::from_iter(logins.iter().map(|(message, bind)| Claim::new(&key, policy, bind, message).unwrap()));
    let kernels =
        Kernels::new(group(), Box::new(Faulty(cpu::arithmetic(&group(), Isa::best())?, fault)), Arc::default());
    let cleared = blame::cleared(&kernels, &key, &Vec::from_iter(&claims))?.unwrap_or_default();
    Ok(((0..samples.count).filter(|row| !cleared.contains(row)).collect(), faulty))
}

#[test]
fn one_bad_row_is_the_only_suspect() {
    for forge in [Forgery::Proof, Forgery::Signature, Forgery::Point] {
        let (found, faulty) = suspects(forge, Fault::None).unwrap();
        assert_eq!(found, faulty, "{forge:?}");
    }
}

#[test]
fn a_faulty_device_is_an_error() {
    for fault in [Fault::Marks, Fault::Sums] {
        assert!(matches!(suspects(Forgery::Proof, fault), Err(Error::Kernel(KernelError::WrongAnswer(_)))));
    }
}
