//! The two hash functions: text with bars in the 1.x dialects, and HMAC in 2.0.

use hmac::{Hmac, KeyInit, Mac};
use num_bigint::BigUint;
use proofmill_formats::table::Word;
use sha2::{Digest, Sha256};

/// An input of the 1.x hash.
#[derive(Debug, Clone, Copy)]
pub enum Item<'a> {
    /// A big-endian number, as upper-case hex of the shortest even length.
    Big(&'a [u8]),
    /// The same.
    Hash(Word),
    /// A number in decimal.
    Small(u64),
    Text(&'a str),
    Null,
}

impl<'a> Item<'a> {
    pub fn text(text: &'a Option<String>) -> Self {
        text.as_deref().map_or(Item::Null, Item::Text)
    }
}

/// H(x1, …, xn) = SHA-256 of `|t1|…|tn|`, modulo q.
#[derive(Debug, Clone, Copy)]
pub struct TextHash<'q> {
    pub q: &'q BigUint,
    /// Dialect 1.91 writes the small number 0 and the empty string as `null`.
    pub zero_is_null: bool,
}

impl TextHash<'_> {
    pub fn of<'a>(self, items: impl IntoIterator<Item = Item<'a>>) -> Word {
        let mut sha = Sha256::new_with_prefix(b"|");
        for item in items {
            match item {
                Item::Small(0) | Item::Text("") if self.zero_is_null => sha.update(b"null"),
                Item::Null => sha.update(b"null"),
                Item::Big(number) => update_with_hex(&mut sha, number),
                Item::Hash(number) => update_with_hex(&mut sha, &number),
                Item::Small(number) => sha.update(number.to_string()),
                Item::Text(text) => sha.update(text),
            }
            sha.update(b"|");
        }
        reduce(&sha.finalize(), self.q)
    }

    /// A nested hash.
    pub fn item<'a>(self, items: impl IntoIterator<Item = Item<'a>>) -> Item<'static> {
        Item::Hash(self.of(items))
    }

    /// A list is the hash of its items, or null if it has none.
    pub fn list<'a>(self, items: impl IntoIterator<Item = Item<'a>>) -> Item<'static> {
        let mut items = items.into_iter().peekable();
        if items.peek().is_some() { self.item(items) } else { Item::Null }
    }
}

fn update_with_hex(sha: &mut Sha256, number: &[u8]) {
    let zeros = number[..number.len() - 1].iter().take_while(|&&byte| byte == 0).count();
    let mut digits = [0; 1024];
    for bytes in number[zeros..].chunks(digits.len() / 2) {
        let digits = &mut digits[..2 * bytes.len()];
        const_hex::encode_to_slice_upper(bytes, &mut *digits).expect("the length fits");
        sha.update(digits);
    }
}

/// H(key; tag, …) = HMAC-SHA-256(key, tag ‖ parts).
pub fn keyed<'a>(key: &[u8], tag: u8, parts: impl IntoIterator<Item = &'a [u8]>) -> Word {
    let mut mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    mac.update(&[tag]);
    parts.into_iter().for_each(|part| mac.update(part));
    mac.finalize().into_bytes().into()
}

/// A digest modulo q.
pub fn reduce(digest: &[u8], q: &BigUint) -> Word {
    word(&(BigUint::from_bytes_be(digest) % q))
}

/// A number below 2^256.
pub fn word(number: &BigUint) -> Word {
    padded(number, 32).try_into().expect("the number is below 2^256")
}

/// Big-endian, at least `width` bytes.
pub fn padded(number: &BigUint, width: usize) -> Vec<u8> {
    let mut bytes = number.to_bytes_le();
    bytes.resize(width.max(bytes.len()), 0);
    bytes.reverse();
    bytes
}

#[cfg(test)]
mod tests {
    use super::Item::*;
    use super::*;

    #[test]
    fn the_text_hash_matches_its_vectors() {
        let h = TextHash { q: &((BigUint::from(1u8) << 256) - 189u8), zero_is_null: false };
        let hello = const_hex::encode_upper(h.of([Text("hello world")]));
        assert!(hello.starts_with("3658724C") && hello.ends_with("00174EC6"));
        let numbers = const_hex::encode_upper(h.of([Small(1), Small(2), Small(3)]));
        assert!(numbers.starts_with("E132DC90") && numbers.ends_with("7955797B"));
        assert_eq!(h.of([Big(&[0, 0, 10]), Big(&[0, 0]), h.list([])]), h.of([Text("0A"), Text("00"), Text("null")]));
        assert_eq!(TextHash { zero_is_null: true, ..h }.of([Small(0), Text("")]), h.of([Null, Null]));
    }
}
