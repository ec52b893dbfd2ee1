//! Tar headers: recognising one, and applying the extension entries that precede it.

use tar::EntryType;

use super::BLOCK;

/// One entry, with its extensions applied.
pub(super) struct Entry {
    pub name: Vec<u8>,
    pub kind: EntryType,
    pub size: u64,
}

/// What GNU long names and pax records have said about the entry to come.
///
/// Readers differ in which of two statements wins, so a second, different one is refused.
#[derive(Default)]
pub(super) struct Extensions {
    name: Option<Vec<u8>>,
    size: Option<u64>,
    sparse: bool,
    has_pax: bool,
}

const AMBIGUOUS: &str = "has headers that disagree on a name or size";
const MALFORMED: &str = "has a malformed pax header";

impl Extensions {
    pub fn is_extension(kind: EntryType) -> bool {
        use EntryType::{GNULongLink, GNULongName, XGlobalHeader, XHeader};
        matches!(kind, GNULongName | GNULongLink | XHeader | XGlobalHeader)
    }

    /// Takes in an extension entry's content, or gives the cause for refusing it.
    pub fn add(&mut self, kind: EntryType, mut content: &[u8]) -> Result<(), &'static str> {
        let is_global = match kind {
            EntryType::GNULongName => {
                return set_once(&mut self.name, content.strip_suffix(b"\0").unwrap_or(content).to_vec());
            }
            EntryType::XHeader | EntryType::XGlobalHeader if self.has_pax => return Err(AMBIGUOUS),
            EntryType::XHeader => false,
            EntryType::XGlobalHeader => true,
            _ => return Ok(()),
        };
        self.has_pax = !is_global;
        while !content.is_empty() {
            let (key, value) = take_pax_record(&mut content).ok_or(MALFORMED)?;
            match key {
                b"path" | b"size" if is_global => return Err(AMBIGUOUS),
                b"path" => set_once(&mut self.name, value.to_vec())?,
                b"size" => set_once(&mut self.size, decimal(value).ok_or(MALFORMED)?)?,
                _ => self.sparse |= key.starts_with(b"GNU.sparse."),
            }
        }
        Ok(())
    }

    pub fn apply(self, header: &tar::Header, size: u64) -> Entry {
        let name = self.name.unwrap_or_else(|| header.path_bytes().into_owned());
        let kind = match header.entry_type() {
            _ if self.sparse => EntryType::GNUSparse,
            // Before POSIX there was no type for folders.
            EntryType::Regular if name.ends_with(b"/") => EntryType::Directory,
            kind => kind,
        };
        Entry { name, kind, size: self.size.unwrap_or(size) }
    }
}

fn set_once<T: PartialEq>(slot: &mut Option<T>, value: T) -> Result<(), &'static str> {
    if slot.as_ref().is_some_and(|earlier| *earlier != value) {
        return Err(AMBIGUOUS);
    }
    *slot = Some(value);
    Ok(())
}

/// Splits off `<length> <key>=<value>\n`. The `tar` crate splits at line breaks instead of by length, so it fails on
/// the binary attributes that macOS stores, and lets one record pass for two.
fn take_pax_record<'a>(content: &mut &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
    let space = content.iter().position(|&byte| byte == b' ')?;
    let record = content.split_off(..usize::try_from(decimal(&content[..space])?).ok()?)?;
    let pair = record.get(space + 1..)?.strip_suffix(b"\n")?;
    let equals = pair.iter().position(|&byte| byte == b'=')?;
    Some((&pair[..equals], &pair[equals + 1..]))
}

fn decimal(digits: &[u8]) -> Option<u64> {
    str::from_utf8(digits).ok().filter(|text| !text.starts_with('+'))?.parse().ok()
}

/// Whether `block` is a tar header by its checksum, which is all that marks the oldest format.
pub(in crate::source) fn is_header(block: &[u8]) -> bool {
    block.len() == BLOCK as usize && {
        let mut header = tar::Header::from_byte_slice(block).clone();
        let stated = header.cksum().ok();
        header.set_cksum();
        stated.is_some() && stated == header.cksum().ok()
    }
}

/// Whether `block` claims to be a POSIX or GNU header.
pub(in crate::source) fn has_magic(block: &[u8]) -> bool {
    matches!(block.get(257..263), Some(b"ustar\0" | b"ustar "))
}

/// Whether `bytes` are less than a header and begin like one: a name padded with zeros to 100 bytes, then octal fields.
pub(in crate::source) fn is_cut_header(bytes: &[u8]) -> bool {
    let (name, fields) = bytes.split_at(bytes.len().min(100));
    let padded = name.iter().skip_while(|&&byte| byte >= b' ').all(|&byte| byte == 0);
    let octal = fields.iter().take(24).all(|byte| b"01234567 \0".contains(byte));
    bytes.len() < BLOCK as usize && padded && octal && bytes.contains(&0)
}
