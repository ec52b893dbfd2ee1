//! `constants.json`: the group that a record says it is in.

use num_bigint::BigUint;
use serde_json::value::RawValue;

use super::numbers::fill_hex;
use crate::json::{self, Flaw, Json, Read};

/// The widest constant that is read at all, and the most JSON values in any other field of the file.
const MAX_CONSTANT_BYTES: usize = 2048;
const MAX_FIELD_VALUES: usize = 1024;

#[derive(Debug, Clone)]
pub struct Constants {
    /// The modulus, or the prime of the curve's field.
    pub p: BigUint,
    pub q: BigUint,
    pub cofactor: BigUint,
    pub generator: Generator,
    /// egk-ec's `protocolVersion`.
    pub version: Option<String>,
}

#[derive(Debug, Clone)]
pub enum Generator {
    Residue(BigUint),
    /// On the curve y² = x³ + a·x + b.
    Point {
        a: BigUint,
        b: BigUint,
        x: BigUint,
        y: BigUint,
    },
}

impl Constants {
    pub fn is_curve(&self) -> bool {
        matches!(self.generator, Generator::Point { .. })
    }

    /// A point is a byte for the sign of y, then x.
    pub fn element_bytes(&self) -> usize {
        self.p.bits().div_ceil(8).max(1) as usize + usize::from(self.is_curve())
    }

    /// Each number, with its name in egk-ec's files.
    pub fn named(&self) -> Vec<(&'static str, &BigUint)> {
        let Self { p, q, cofactor, .. } = self;
        match &self.generator {
            Generator::Residue(g) => {
                vec![("largePrime", p), ("smallPrime", q), ("cofactor", cofactor), ("generator", g)]
            }
            Generator::Point { a, b, x, y } => {
                vec![("primeModulus", p), ("order", q), ("h", cofactor), ("a", a), ("b", b), ("g.x", x), ("g.y", y)]
            }
        }
    }

    /// Dialect 0.95 writes bare decimal numbers of 1,200 digits, which only their raw text holds.
    pub(super) fn read(bytes: &[u8]) -> Read<Self> {
        let outer = Fields::read(json::text(bytes)?)?;
        let inner = outer.get(&["constants"])?.map(|raw| Fields::read(raw.get())).transpose()?;
        let (fields, version) = (inner.as_ref().unwrap_or(&outer), outer.label("protocolVersion")?);
        let number = |names: &[&str]| fields.number(names);
        if outer.label("type")?.as_deref() == Some("EllipticCurve") {
            let generator =
                Generator::Point { a: number(&["a"])?, b: number(&["b"])?, x: number(&["g.x"])?, y: number(&["g.y"])? };
            let (p, q, cofactor) = (number(&["primeModulus"])?, number(&["order"])?, number(&["h"])?);
            return Ok(Self { p, q, cofactor, generator, version });
        }
        if fields.get(&["primeModulus"])?.is_some() {
            return Err(Flaw::new("the constants are a curve's, but \"type\" is not \"EllipticCurve\""));
        }
        let (p, q) = (number(&["large_prime", "largePrime"])?, number(&["small_prime", "smallPrime"])?);
        let (cofactor, generator) = (number(&["cofactor"])?, Generator::Residue(number(&["generator"])?));
        Ok(Self { p, q, cofactor, generator, version })
    }
}

struct Fields<'a>(Vec<(String, &'a RawValue)>);

impl<'a> Fields<'a> {
    fn read(text: &'a str) -> Read<Self> {
        let fields = json::raw_fields(text)?;
        for (name, raw) in fields.iter().filter(|(_, raw)| raw.get().starts_with(['{', '['])) {
            Json::parse(raw.get().as_bytes(), MAX_FIELD_VALUES)
                .map_err(|flaw| flaw.within(format_args!("{name:.80}")))?;
        }
        Ok(Self(fields))
    }

    /// The field with one of these names.
    fn get(&self, names: &[&str]) -> Read<Option<&'a RawValue>> {
        let mut found = self.0.iter().filter(|(name, raw)| names.contains(&name.as_str()) && raw.get() != "null");
        match (found.next(), found.next()) {
            (Some((first, _)), Some((second, _))) => Err(Flaw::new(format_args!("\"{second}\" repeats \"{first}\""))),
            (field, _) => Ok(field.map(|&(_, raw)| raw)),
        }
    }

    fn label(&self, name: &str) -> Read<Option<String>> {
        let label = |raw: &RawValue| Json::parse(raw.get().as_bytes(), MAX_FIELD_VALUES)?.label();
        self.get(&[name])?.map(label).transpose().map_err(|flaw| flaw.within(format_args!("{name}")))
    }

    fn number(&self, names: &[&str]) -> Read<BigUint> {
        let raw = self.get(names)?.ok_or_else(|| Flaw::new(format_args!("\"{}\" is missing", names[0])))?.get();
        let mut bytes = [0; MAX_CONSTANT_BYTES];
        let number = match serde_json::from_str::<String>(raw) {
            Ok(hex) => fill_hex(&hex, &mut bytes).map(|()| BigUint::from_bytes_be(&bytes)),
            Err(_) if raw.len() > 2 * MAX_CONSTANT_BYTES => Err(Flaw::new("the number is out of range")),
            Err(_) => raw.parse().map_err(|_| Flaw::new("expected a whole number or a string of hex")),
        };
        number.map_err(|flaw| flaw.within(format_args!("{}", names[0])))
    }
}
