//! The protocol info file. Only the children of `<protocol>` that a proof depends on are read.

use std::ops::RangeInclusive;

use num_bigint::BigUint;
use roxmltree::{Document, ParsingOptions};
use serde::{Deserialize, Serialize};

use super::shape::{LEAF, leaf, node_header};
use crate::json::{self, Flaw, Read};

pub const MAX_PARTIES: usize = 32;
/// Of width times key width.
pub const MAX_WIDTH: usize = 1024;
/// The parser recurses, so this bounds its stack too.
const MAX_XML_NODES: u32 = 2048;
const MAX_BIT_LENGTH: usize = 4096;
const VERSIONS: [&str; 2] = ["3.0.4", "3.1.0"];
const CURVE_CLASS: &[u8] = b"com.verificatum.arithm.ECqPGroup";
const MODULAR_CLASS: &[u8] = b"com.verificatum.arithm.ModPGroup";

#[derive(Debug, Clone)]
pub struct Info {
    pub version: String,
    pub sid: String,
    pub parties: usize,
    pub threshold: usize,
    /// As it is written, with its comment, because that is what is hashed.
    pub group_text: String,
    pub group: GroupName,
    pub key_width: usize,
    /// A proof directory's own width overrides it.
    pub width: usize,
    /// n_r, n_v and n_e.
    pub slack_bits: usize,
    pub challenge_bits: usize,
    pub batching_bits: usize,
    pub prg: HashName,
    pub oracle: HashName,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum GroupName {
    Curve(String),
    Modular { p: BigUint, q: BigUint, g: BigUint },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum HashName {
    Sha256,
    Sha384,
    Sha512,
}

impl HashName {
    pub fn text(self) -> &'static str {
        ["SHA-256", "SHA-384", "SHA-512"][self as usize]
    }
}

impl Info {
    pub const MAX_BYTES: u64 = 1 << 20;

    pub fn read(bytes: &[u8]) -> Read<Self> {
        let options = ParsingOptions { allow_dtd: false, nodes_limit: MAX_XML_NODES, ..ParsingOptions::default() };
        let document = Document::parse_with_options(json::text(bytes)?, options).map_err(|error| match error {
            roxmltree::Error::DtdDetected => Flaw::new("it has a document type, which could name outside entities"),
            roxmltree::Error::NodesLimitReached => {
                Flaw::new(format_args!("it has more than {MAX_XML_NODES} XML nodes"))
            }
            error => Flaw::new(format_args!("it is not well-formed XML: {error}")),
        })?;
        let root = document.root_element();
        if !root.has_tag_name("protocol") {
            return Err(Flaw::new("its root is not <protocol>"));
        }
        let optional = |name: &str| {
            let mut found = root.children().filter(|child| child.has_tag_name(name));
            match (found.next(), found.next()) {
                (_, Some(_)) => Err(Flaw::new(format_args!("<{name}> occurs twice"))),
                (Some(tag), _) if tag.children().any(|child| !child.is_text()) => {
                    Err(Flaw::new(format_args!("<{name}> holds more than text")))
                }
                (tag, _) => match tag.map(|tag| tag.text().unwrap_or_default()) {
                    Some(text) if ["sid", "pgroup"].contains(&name) && text != text.trim() => Err(Flaw::new(
                        format_args!("<{name}> is hashed as it stands, and has white space around its value"),
                    )),
                    text => Ok(text.map(str::trim)),
                },
            }
        };
        let text = |name: &str| optional(name)?.ok_or_else(|| Flaw::new(format_args!("<{name}> is missing")));
        let number = |name: &str, default: Option<usize>, range: RangeInclusive<usize>| {
            let value =
                if let (None, Some(_)) = (optional(name)?, default) { default } else { text(name)?.parse().ok() };
            let refusal = || Flaw::new(format_args!("<{name}> must be from {} to {}", range.start(), range.end()));
            value.filter(|value| range.contains(value)).ok_or_else(refusal)
        };
        let hash = |name: &str| {
            let (text, mut known) = (text(name)?, [HashName::Sha256, HashName::Sha384, HashName::Sha512].into_iter());
            let refusal =
                || Flaw::new(format_args!("<{name}> is not supported: it must be SHA-256, SHA-384 or SHA-512"));
            known.find(|hash| hash.text() == text).ok_or_else(refusal)
        };
        let version = text("version")?;
        if !VERSIONS.contains(&version) {
            return Err(Flaw::new(format_args!(
                "version {version:.40} is not supported: only {}",
                VERSIONS.join(" and ")
            )));
        }
        if text("corr")? != "noninteractive" {
            return Err(Flaw::new("<corr> must be noninteractive: an interactive proof convinces no one afterwards"));
        }
        if text("sid")?.len() > json::MAX_LABEL_BYTES * 2 {
            return Err(Flaw::new(format_args!("<sid> has more than {} bytes", json::MAX_LABEL_BYTES * 2)));
        }
        let parties = number("nopart", None, 1..=MAX_PARTIES)?;
        Ok(Self {
            version: version.to_owned(),
            sid: text("sid")?.to_owned(),
            parties,
            threshold: number("thres", None, 1..=parties)?,
            group_text: text("pgroup")?.to_owned(),
            group: GroupName::read(text("pgroup")?)
                .ok_or_else(|| Flaw::new("<pgroup> is not a marshalled ECqPGroup or ModPGroup"))?,
            key_width: number("keywidth", Some(1), 1..=MAX_WIDTH)?,
            width: number("width", Some(1), 1..=MAX_WIDTH)?,
            slack_bits: number("statdist", Some(100), 0..=MAX_BIT_LENGTH)?,
            challenge_bits: number("vbitlenro", Some(256), 1..=MAX_BIT_LENGTH)?,
            batching_bits: number("ebitlenro", Some(256), 1..=MAX_BIT_LENGTH)?,
            prg: hash("prg")?,
            oracle: hash("rohash")?,
        })
    }

    /// The file of one party with the default settings. Its signature key is a placeholder, which no proof depends on.
    pub fn write_for_one_party(sid: &str, group: &GroupName, widths: super::Widths) -> String {
        let (group, super::Widths { width, key_width }) = (group.write(), widths);
        let key = "PLACEHOLDER";
        format!(
            "<protocol>
   <version>3.1.0</version>
   <sid>{sid}</sid>
   <name>Generated</name>
   <descr></descr>
   <nopart>1</nopart>
   <statdist>100</statdist>
   <bullboard>com.verificatum.protocol.com.BullBoardBasicHTTPW</bullboard>
   <thres>1</thres>
   <pgroup>{group}</pgroup>
   <keywidth>{key_width}</keywidth>
   <vbitlen>128</vbitlen>
   <vbitlenro>256</vbitlenro>
   <ebitlen>128</ebitlen>
   <ebitlenro>256</ebitlenro>
   <prg>SHA-256</prg>
   <rohash>SHA-256</rohash>
   <corr>noninteractive</corr>
   <width>{width}</width>
   <maxciph>0</maxciph>
   <party>
      <name>Party1</name>
      <srtbyrole>anyrole</srtbyrole>
      <descr></descr>
      <pkey>{key}</pkey>
      <http>http://localhost:8041</http>
      <hint>localhost:4041</hint>
   </party>
</protocol>
"
        )
    }
}

fn take_leaf<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let &[LEAF, a, b, c, d] = bytes.split_off(..5)? else { return None };
    bytes.split_off(..u32::from_be_bytes([a, b, c, d]) as usize)
}

impl GroupName {
    /// `comment::hex`, where the hex is node(leaf(class), body).
    fn read(text: &str) -> Option<Self> {
        let bytes = const_hex::decode(text.rsplit("::").next()?).ok()?;
        let mut rest = bytes.strip_prefix(&node_header(2))?;
        let group = match take_leaf(&mut rest)? {
            CURVE_CLASS => Self::Curve(str::from_utf8(take_leaf(&mut rest)?).ok()?.to_owned()),
            MODULAR_CLASS => {
                rest = rest.strip_prefix(&node_header(4))?;
                let mut positive =
                    || take_leaf(&mut rest).filter(|it| it.first() < Some(&0x80)).map(BigUint::from_bytes_be);
                // The last says how messages are encoded.
                let (p, q, g, _) = (positive()?, positive()?, positive()?, positive()?);
                Self::Modular { p, q, g }
            }
            _ => return None,
        };
        rest.is_empty().then_some(group)
    }

    /// A modulus must be a safe prime.
    fn write(&self) -> String {
        let (comment, class, body) = match self {
            Self::Curve(name) => (format!("ECqPGroup({name})"), CURVE_CLASS, leaf(name.as_bytes())),
            Self::Modular { p, q, g } => {
                let number = |value: &BigUint, like: &BigUint| {
                    let mut bytes = value.to_bytes_le();
                    bytes.resize(like.bits() as usize / 8 + 1, 0);
                    leaf(&Vec::from_iter(bytes.into_iter().rev()))
                };
                let body =
                    [node_header(4).to_vec(), number(p, p), number(q, q), number(g, p), leaf(&1u32.to_be_bytes())];
                (format!("ModPGroup({} bits)", p.bits()), MODULAR_CLASS, body.concat())
            }
        };
        format!("{comment}::{}", const_hex::encode([node_header(2).to_vec(), leaf(class), body].concat()))
    }
}
