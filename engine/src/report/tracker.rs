//! A tracker as a voter types it. It is a hash of 256 bits, in hex or in Base64.

use crate::{Error, Result};

const HEX_DIGITS: usize = 64;
const BASE64_DIGITS: usize = 43;
/// Some writers leave out leading zeros. A hash has more than this many with probability 2^−36.
const MOST_DROPPED_ZEROS: usize = 8;

/// The tracker as protocols enrol it: upper-case hex in full, or Base64 without padding.
pub(super) fn read(typed: &str) -> Result<String> {
    let text: String = typed.split_whitespace().collect();
    let (hex, base64) = (text.replace('-', "").to_uppercase(), text.trim_end_matches('='));
    let is_base64 = |digit: char| digit.is_ascii_alphanumeric() || "+/".contains(digit);
    if (HEX_DIGITS - MOST_DROPPED_ZEROS..=HEX_DIGITS).contains(&hex.len()) && hex.chars().all(|c| c.is_ascii_hexdigit())
    {
        Ok(format!("{hex:0>HEX_DIGITS$}"))
    } else if base64.len() == BASE64_DIGITS && base64.chars().all(is_base64) {
        Ok(base64.to_owned())
    } else {
        let shape = format!("{HEX_DIGITS} hexadecimal digits, or {BASE64_DIGITS} of Base64");
        Err(Error::Usage(format!("\"{typed:.100}\" is not a whole tracker, which has {shape}")))
    }
}
