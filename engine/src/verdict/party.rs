//! Who takes part, and why a step may not be taken.

use std::fmt;

use serde::Serialize;

use crate::Error;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Client,
    Server,
}

/// By its place on the roster, from 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Party {
    pub role: Role,
    pub index: u32,
}

impl Party {
    pub fn client(index: u32) -> Self {
        Self { role: Role::Client, index }
    }

    pub fn server(index: u32) -> Self {
        Self { role: Role::Server, index }
    }

    pub(super) fn fault(self, reason: impl Into<String>) -> Fault {
        Fault { party: self, reason: reason.into() }
    }
}

impl fmt::Display for Party {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}-{}", ["client", "server"][self.role as usize], self.index)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Fault {
    #[serde(flatten)]
    pub party: Party,
    pub reason: String,
}

#[derive(Debug)]
pub enum Halt {
    /// At least one.
    Faults(Vec<Fault>),
    /// What has not come yet. No one is at fault.
    Missing(String),
    Error(Error),
}

pub type Step<T> = std::result::Result<T, Halt>;

impl<E: Into<Error>> From<E> for Halt {
    fn from(error: E) -> Self {
        Halt::Error(error.into())
    }
}

impl Halt {
    /// The faults, if that is why the step was not taken.
    pub fn into_faults(self) -> crate::Result<Vec<Fault>> {
        match self {
            Halt::Faults(faults) => Ok(faults),
            Halt::Missing(what) => Err(Error::Usage(what)),
            Halt::Error(error) => Err(error),
        }
    }
}

/// Halts if there is any.
pub(super) fn halt_on(faults: impl IntoIterator<Item = Fault>) -> Step<()> {
    let faults = Vec::from_iter(faults);
    if faults.is_empty() { Ok(()) } else { Err(Halt::Faults(faults)) }
}
