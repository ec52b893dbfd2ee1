//! The kernels and the equations for a caller's own Arrow columns. All take variable time: they are for public data.

mod elements;
mod equations;
mod input;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use elements::Validated;
pub use equations::{Relation, RowVerdicts};
pub use input::{ByteOrder, Input};
use num_bigint::BigUint;
use proofmill_formats::electionguard::Generation;
use proofmill_kernels::{Curve, Group};
use serde::Deserialize;

use crate::job::{Machine, Options};
use crate::primes::is_prime;
use crate::{Error, Result, electionguard};

const PRIME_FIELD_GROUPS: [(&str, Generation); 2] =
    [("electionguard-1.0", Generation::V1), ("electionguard-2.0", Generation::V2)];

/// A group's name, or p, q and g in hex.
#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub enum GroupChoice {
    Named(String),
    Modp([String; 3]),
}

pub fn group_names() -> Vec<&'static str> {
    Curve::ALL.map(Curve::name).into_iter().chain(PRIME_FIELD_GROUPS.map(|(name, _)| name)).collect()
}

impl GroupChoice {
    /// A group of prime order.
    pub fn group(&self) -> Result<Group> {
        match self {
            GroupChoice::Named(name) => {
                let standard = PRIME_FIELD_GROUPS.iter().find(|(known, _)| known == name);
                let standard = standard.map(|&(_, generation)| electionguard::prime_field_group(generation));
                let unknown = || format!("there is no group \"{name}\": choose among {}", group_names().join(", "));
                Curve::from_name(name).map(Group::curve).or(standard).ok_or_else(|| Error::Usage(unknown()))
            }
            GroupChoice::Modp(numbers) => {
                let [p, q, g] =
                    numbers.each_ref().map(|hex| BigUint::parse_bytes(hex.as_bytes(), 16).unwrap_or_default());
                let group = Group::modp(p, q, g).map_err(|error| Error::Usage(error.to_string()))?;
                for (name, number) in [("q", group.order()), ("p", group.modulus())] {
                    if !is_prime(number) {
                        return Err(Error::Usage(format!("unsupported group: {name} is not prime")));
                    }
                }
                Ok(group)
            }
        }
    }
}

/// A group of prime order on this machine's threads and GPUs.
pub struct Workbench {
    group: Group,
    machine: Machine,
    byte_order: ByteOrder,
}

impl Workbench {
    /// While `stop` is set, every call soon ends with an error.
    pub fn new(choice: &GroupChoice, byte_order: ByteOrder, options: &Options, stop: Arc<AtomicBool>) -> Result<Self> {
        let group = choice.group()?;
        if group.is_weak() && !options.allow_weak_group {
            return Err(Error::Usage(
                "the group is too small for its proofs to convince; allow_weak_group admits it".into(),
            ));
        }
        let machine = Machine::new(options, stop)?.for_group(&group)?;
        Ok(Self { group, machine, byte_order })
    }

    pub fn group(&self) -> &Group {
        &self.group
    }

    /// The name of the device that keeps validated columns.
    pub fn device(&self) -> String {
        self.machine.install(|device| device.name().to_owned())
    }

    /// How many rows make so many bytes of elements, as a power of two.
    fn rows_in(&self, bytes: usize) -> usize {
        bytes / self.group.element_bytes().next_power_of_two()
    }
}
