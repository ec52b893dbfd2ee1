//! What kind of container a file is, by its first bytes.

use super::disk::DiskFile;
use super::table::Flavour;
use super::tar::{self, Compression};
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub(super) enum Format {
    Zip,
    Tar(Compression),
    Table(Flavour),
    Bare,
}

const READABLE: [(&[u8], Format); 10] = [
    (b"ARROW1", Format::Table(Flavour::Ipc)),
    (b"PAR1", Format::Table(Flavour::Parquet)),
    (b"PK\x03\x04", Format::Zip),
    // A zip without entries, and the two marks of one that was written ready to be split.
    (b"PK\x05\x06", Format::Zip),
    (b"PK\x07\x08", Format::Zip),
    (b"PK00PK", Format::Zip),
    (b"\x1f\x8b", Format::Tar(Compression::Gzip)),
    (b"\xfd7zXZ\0", Format::Tar(Compression::Xz)),
    (b"\x28\xb5\x2f\xfd", Format::Tar(Compression::Zstd)),
    // The skippable frame with which pzstd begins.
    (b"\x50\x2a\x4d\x18", Format::Tar(Compression::Zstd)),
];

const UNREADABLE: [(&[u8], &str); 6] = [
    (b"7z\xbc\xaf\x27\x1c", "7z"),
    (b"Rar!\x1a\x07", "rar"),
    (b"BZh", "bzip2"),
    (b"\x04\x22\x4d\x18", "lz4"),
    (b"LZIP\x01", "lzip"),
    (b"\x1f\x9d", "compress (.Z)"),
];

pub(super) fn format(file: &DiskFile) -> Result<Format> {
    let head = file.read(0, tar::BLOCK)?;
    let name = &file.name;
    if head.is_empty() {
        return Err(Error::incomplete(name, "the file is empty"));
    }
    // First, because a tar begins with a member's name, which may look like any signature.
    if tar::is_header(&head) {
        return Ok(Format::Tar(Compression::None));
    }
    if let Some((_, format)) = READABLE.iter().find(|(magic, _)| head.starts_with(magic)) {
        return Ok(*format);
    }
    if let Some((_, format)) = UNREADABLE.iter().find(|(magic, _)| head.starts_with(magic)) {
        return Err(Error::Unsupported(format!(
            "{name}: {format} archives are not supported; unpack it and give the folder instead"
        )));
    }
    if head.iter().all(|&byte| byte == 0) {
        return Err(Error::incomplete(name, "the file begins with nothing but zero bytes"));
    }
    if READABLE.iter().any(|(magic, _)| magic.starts_with(&head)) || tar::is_cut_header(&head) {
        return Err(Error::incomplete(name, "the archive ends within its first header"));
    }
    Ok(if tar::has_magic(&head) { Format::Tar(Compression::None) } else { Format::Bare })
}
