//! The hash of a JSON value, as it is written with sorted keys and nothing but ASCII.

use std::fmt::Write;

use crate::json::Json;
use crate::spelling::sha256;
use crate::table::Word;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Spacing {
    /// A space follows each comma and colon, as the server writes.
    Spaced,
    /// As today's booth writes.
    Compact,
}

/// Fields with the keys in `without` are left out, at any depth.
pub fn digest(json: &Json, spacing: Spacing, without: &[&str]) -> Word {
    let mut text = String::new();
    write(json, if spacing == Spacing::Spaced { " " } else { "" }, without, &mut text);
    sha256(text)
}

fn write(json: &Json, space: &str, without: &[&str], out: &mut String) {
    let separate = |index: usize, out: &mut String| out.extend([",", space].into_iter().filter(|_| index > 0));
    match json {
        Json::Null => *out += "null",
        Json::Bool(flag) => _ = write!(out, "{flag}"),
        Json::Integer(number) => _ = write!(out, "{number}"),
        Json::Other(number) => _ = write!(out, "{number}"),
        Json::Text(text) => quote(text, out),
        Json::List(items) => {
            out.push('[');
            for (index, item) in items.iter().enumerate() {
                separate(index, out);
                write(item, space, without, out);
            }
            out.push(']');
        }
        Json::Object(fields) => {
            let mut fields = Vec::from_iter(fields.iter().filter(|(key, _)| !without.contains(&key.as_ref())));
            fields.sort_unstable_by_key(|(key, _)| key);
            out.push('{');
            for (index, (key, value)) in fields.into_iter().enumerate() {
                separate(index, out);
                quote(key, out);
                out.extend([":", space]);
                write(value, space, without, out);
            }
            out.push('}');
        }
    }
}

fn quote(text: &str, out: &mut String) {
    let is_plain = |byte: u8| (b' '..=b'~').contains(&byte) & (byte != b'"') & (byte != b'\\');
    out.push('"');
    if text.bytes().fold(true, |all, byte| all & is_plain(byte)) {
        *out += text;
    } else {
        for unit in text.encode_utf16() {
            match u8::try_from(unit) {
                Ok(byte) if is_plain(byte) => out.push(byte.into()),
                Ok(byte @ (b'"' | b'\\' | b'\n' | b'\r' | b'\t')) => _ = write!(out, "{}", byte.escape_ascii()),
                Ok(8) => *out += "\\b",
                Ok(12) => *out += "\\f",
                _ => _ = write!(out, "\\u{unit:04x}"),
            }
        }
    }
    out.push('"');
}
