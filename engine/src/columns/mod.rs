//! The kernels and the equations for a caller's own Arrow columns. All take variable time: they are for public data.

mod elements;
mod equations;
mod input;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use elements::Validated;
pub use equations::{Relation, RowVerdicts};
pub use input::{ByteOrder, Input};
use proofmill_kernels::Group;

use crate::groups::GroupChoice;
use crate::job::{Machine, Options};
use crate::{Error, Result};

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
