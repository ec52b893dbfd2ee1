//! Helios records in the "v3" format. `docs/helios.md` describes them.

mod ballot;
mod canonical;
mod election;
mod record;

pub use ballot::{Ballot, Envelope};
pub use election::{Description, Factor, Question, Trustee, Voters, result};
use num_bigint::BigUint;
pub use record::{Lines, Part, Record};

use crate::json::{Json, Read};
use crate::spelling;
use crate::table::Word;

/// The most values in the lists of voters and trustees, and in any other document.
const MANY_VALUES: usize = 1 << 24;
const FEW_VALUES: usize = 1 << 20;

fn number(json: &Json) -> Read<BigUint> {
    spelling::number(json.text()?)
}

/// Appends an element of `width` bytes.
fn element(json: &Json, width: usize, out: &mut Vec<u8>) -> Read<()> {
    let start = out.len();
    out.resize(start + width, 0);
    spelling::fill(json.text()?, &mut out[start..])
}

fn hash(json: &Json) -> Read<Word> {
    spelling::from_base64(json.text()?)
}
