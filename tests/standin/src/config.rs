//! The machine that the driver pretends to be, from the `STANDIN_*` environment variables.

use std::env;
use std::path::PathBuf;
use std::str::FromStr;

/// What a sabotaged launch does, while reporting success.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sabotage {
    /// A chains kernel writes the identity for every chain.
    Identity,
    /// It does not run, and its output reads as zeros.
    Nothing,
}

#[derive(Debug, Clone)]
pub struct Config {
    /// The compute capability of each device.
    pub capabilities: Vec<(i32, i32)>,
    pub driver_version: i32,
    /// Of each device.
    pub memory_bytes: usize,
    pub memory_pools: bool,
    pub reverse: bool,
    pub sabotage: Option<Sabotage>,
    /// How the names of the sabotaged kernels begin.
    pub sabotage_kernel: String,
    /// How many launches of those kernels on each device are spared.
    pub sabotage_after: u64,
    /// The launch on each device, counted from 1, that ends in a device error.
    pub fail_launch: Option<u64>,
    pub statistics: Option<PathBuf>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            capabilities: vec![(9, 0)],
            driver_version: 13_000,
            memory_bytes: 4 << 30,
            memory_pools: true,
            reverse: false,
            sabotage: None,
            sabotage_kernel: "chains".to_owned(),
            sabotage_after: 0,
            fail_launch: None,
            statistics: None,
        }
    }
}

impl Config {
    /// # Panics
    /// If a variable cannot be understood, since a test would otherwise run on a machine that it did not ask for.
    pub fn from_environment() -> Self {
        let default = Self::default();
        let listed = variable("STANDIN_CAPABILITY", |list| list.split(',').map(capability).collect());
        let listed: Vec<_> = listed.unwrap_or(default.capabilities);
        let devices = number("STANDIN_DEVICES").unwrap_or(listed.len());
        Self {
            capabilities: (0..devices).map(|device| listed[device.min(listed.len() - 1)]).collect(),
            driver_version: number("STANDIN_DRIVER_VERSION").unwrap_or(default.driver_version),
            memory_bytes: number("STANDIN_MEMORY").unwrap_or(default.memory_bytes),
            memory_pools: number::<u8>("STANDIN_MEMORY_POOLS") != Some(0),
            reverse: number::<u8>("STANDIN_REVERSE").is_some_and(|flag| flag != 0),
            sabotage: variable("STANDIN_SABOTAGE", |mode| match mode {
                "identity" => Some(Sabotage::Identity),
                "nothing" => Some(Sabotage::Nothing),
                _ => None,
            }),
            sabotage_kernel: env::var("STANDIN_SABOTAGE_KERNEL").unwrap_or(default.sabotage_kernel),
            sabotage_after: number("STANDIN_SABOTAGE_AFTER").unwrap_or(default.sabotage_after),
            fail_launch: number("STANDIN_FAIL_LAUNCH"),
            statistics: env::var_os("STANDIN_STATISTICS").map(PathBuf::from),
        }
    }
}

fn variable<T>(name: &str, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
    let text = env::var(name).ok()?;
    Some(parse(&text).unwrap_or_else(|| panic!("the stand-in driver does not understand {name}={text}")))
}

fn number<T: FromStr>(name: &str) -> Option<T> {
    variable(name, |text| text.parse().ok())
}

fn capability(text: &str) -> Option<(i32, i32)> {
    let (major, minor) = text.split_once('.')?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}
