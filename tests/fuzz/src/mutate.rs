//! Changes that leave a file readable. Most of libFuzzer's own would end at a syntax error or a wrong length.

use std::collections::BTreeMap;
use std::ops::Range;

use libfuzzer_sys::fuzzer_mutate;
use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{RngExt, SeedableRng};
use serde_json::value::RawValue;

const ODD_VALUES: &str = r#"null true false 0 1 2 3 -1 0.5 100 4096 65536 4294967295 4294967296 18446744073709551615
    [] [[]] [null] {} "" "0" "1" "2" "00" "01" "AA==" "AQ==" "é" "18446744073709551615""#;
const ODD_NUMBERS: [u64; 10] = [0, 1, 2, 8, 255, 1 << 16, (1 << 31) - 1, (1 << 32) - 1, (1 << 63) - 1, u64::MAX];

/// The first byte chooses the file, and stays.
pub fn mutate(input: &mut [u8], size: usize, most: usize, seed: u32) -> usize {
    let mut rng = SmallRng::seed_from_u64(seed.into());
    if size < 2 || size > most {
        return fuzzer_mutate(input, size, most);
    }
    let file = &mut input[1..];
    let text = str::from_utf8(&file[..size - 1]).ok();
    match text.filter(|_| rng.random_ratio(4, 5)).and_then(|text| change_value(text, &mut rng)) {
        Some(changed) if changed.len() < most => {
            file[..changed.len()].copy_from_slice(changed.as_bytes());
            1 + changed.len()
        }
        _ if text.is_none() && rng.random() => {
            overwrite_number(&mut file[..size - 1], &mut rng);
            size
        }
        _ => 1 + fuzzer_mutate(file, size - 1, most - 1),
    }
}

fn overwrite_number(file: &mut [u8], rng: &mut SmallRng) {
    let (number, width) = (ODD_NUMBERS.choose(rng).unwrap(), file.len().min(1 << rng.random_range(0..4)));
    let place = rng.random_range(0..=file.len() - width);
    match rng.random() {
        true => file[place / width * width..][..width].copy_from_slice(&number.to_le_bytes()[..width]),
        false => file[place..][..width].copy_from_slice(&number.to_be_bytes()[8 - width..]),
    }
}

/// Where some value of the documents in `text` is.
fn some_value(text: &str, rng: &mut SmallRng) -> Option<Range<usize>> {
    let documents = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let mut value = documents.map_while(Result::ok).choose(rng)?.get();
    while rng.random_ratio(9, 10) {
        let fields = || serde_json::from_str::<BTreeMap<&str, _>>(value).map(|it| it.into_values().collect());
        let children: Vec<&RawValue> = serde_json::from_str(value).or_else(|_| fields()).unwrap_or_default();
        let Some(child) = children.choose(rng) else { break };
        value = child.get();
    }
    let start = value.as_ptr().addr() - text.as_ptr().addr();
    Some(start..start + value.len())
}

fn change_value(text: &str, rng: &mut SmallRng) -> Option<String> {
    let Range { start, end } = some_value(text, rng)?;
    let (before, value, after) = (&text[..start], &text[start..end], &text[end..]);
    let is_item = before.trim_end().ends_with(['[', ',']);
    Some(match rng.random_range(0..6) {
        0 | 1 if is_item => [before, value, ",", value, after].concat(),
        2 if is_item => [before, after.trim_start().strip_prefix(',')?].concat(),
        0 | 3 => [before, &text[some_value(text, rng)?], after].concat(),
        // A number of the same length: zero, or too large, or only another.
        1 if value.len() > 2 && value.starts_with('"') => {
            let digit = ["0", "9", "f"].choose(rng)?;
            let kept = value.floor_char_boundary(*[1, value.len() - 2].choose(rng)?);
            [before, &value[..kept], &digit.repeat(value.len() - 1 - kept), "\"", after].concat()
        }
        _ => [before, ODD_VALUES.split_whitespace().choose(rng)?, after].concat(),
    })
}
