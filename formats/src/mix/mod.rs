//! A cascade: the folder through which the parties of a mix-net work, and which is then its record. `docs/mix.md`
//! describes each file.

mod column;
mod documents;
mod table;

pub use column::Column;
pub use documents::{GroupName, Hex, Kind, Listed, Party, PublicKey, Role, Setup, StepHeader};
pub use table::{Layout, Table};

/// Of every file in a cascade.
pub const VERSION: u32 = 1;
pub const SETUP: &str = "cascade.json";
/// The most rows in a table, and in all submissions together.
pub const MAX_ROWS: usize = 1 << 24;
/// With the other files, these are within the limit of [`crate::source::Files`].
pub const MAX_SENDERS: usize = 99_000;

pub fn key_path(party: Party) -> String {
    format!("keys/{party}.json")
}

pub fn step_path(party: Party) -> String {
    format!("steps/{party}.arrow")
}

pub fn submission_path(sender: &str) -> String {
    format!("inputs/{sender}.arrow")
}

/// The inverse of [`submission_path`].
pub fn sender_of(path: &str) -> Option<&str> {
    path.strip_prefix("inputs/")?.strip_suffix(".arrow").filter(|sender| is_sender(sender))
}

/// Whether this can be a sender's name: 1 to 100 ASCII letters, digits and `-_.@+`, the first a letter or a digit.
pub fn is_sender(name: &str) -> bool {
    name.len() <= 100
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.@+".contains(c))
}
