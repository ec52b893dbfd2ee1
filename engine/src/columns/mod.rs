//! The kernels and the equations for a caller's own Arrow columns. All take variable time: they are for public data.

mod desk;
mod elements;
mod equations;
mod input;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub(crate) use desk::{Call, KernelDesk, Settings};
pub use elements::Validated;
pub use equations::{Relation, RowVerdicts};
pub use input::{ByteOrder, Input};
use proofmill_kernels::Group;

use crate::groups::GroupChoice;
use crate::job::{Device, Machine, Options, Worker};
use crate::{Error, Result};

/// A group of prime order on this machine's threads and GPUs.
pub struct Workbench<'w> {
    group: Group,
    site: Site<'w>,
    byte_order: ByteOrder,
}

enum Site<'w> {
    Own(Box<Machine>),
    /// In the run step of a stage.
    Lent(&'w Worker<'w>),
}

/// The group, unless it is weak and that is not allowed.
pub(crate) fn strong(choice: &GroupChoice, options: &Options) -> Result<Group> {
    let weak = || Error::Usage("the group is too small for its proofs to convince; allow_weak_group admits it".into());
    Some(choice.group()?).filter(|group| !group.is_weak() || options.allow_weak_group).ok_or_else(weak)
}

impl<'w> Workbench<'w> {
    /// While `stop` is set, every call soon ends with an error.
    pub fn new(choice: &GroupChoice, byte_order: ByteOrder, options: &Options, stop: Arc<AtomicBool>) -> Result<Self> {
        let group = strong(choice, options)?;
        let machine = Machine::new(options, stop)?.for_group(&group)?;
        Ok(Self { group, site: Site::Own(Box::new(machine)), byte_order })
    }

    pub(crate) fn lent(group: &Group, byte_order: ByteOrder, worker: &'w Worker<'w>) -> Self {
        Self { group: group.clone(), site: Site::Lent(worker), byte_order }
    }

    fn install<T: Send>(&self, work: impl FnOnce(&Device) -> T + Send) -> T {
        match &self.site {
            Site::Own(machine) => machine.install(work),
            Site::Lent(worker) => work(worker.device()),
        }
    }

    pub fn group(&self) -> &Group {
        &self.group
    }

    /// The name of the device that keeps validated columns.
    pub fn device(&self) -> String {
        self.install(|device| device.name().to_owned())
    }

    /// How many rows make so many bytes of elements, as a power of two.
    fn rows_in(&self, bytes: usize) -> usize {
        bytes / self.group.element_bytes().next_power_of_two()
    }
}
