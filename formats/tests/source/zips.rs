use std::io::Read;

use crate::common::*;

/// An entry whose fields can be set against each other.
#[derive(Clone, Default)]
struct Entry {
    name: Vec<u8>,
    data: Vec<u8>,
    size: u32,
    crc: u32,
    flags: u16,
    method: u16,
    mode: u32,
    extra: Vec<u8>,
}

fn stored(name: impl AsRef<[u8]>, content: &[u8]) -> Entry {
    let (name, data) = (name.as_ref().to_vec(), content.to_vec());
    Entry { name, data, size: content.len() as u32, crc: rawzip::crc32(content), ..Entry::default() }
}

fn deflated(name: &str, content: &[u8]) -> Entry {
    let mut data = Vec::new();
    flate2::read::DeflateEncoder::new(content, Default::default()).read_to_end(&mut data).unwrap();
    Entry { data, method: 8, ..stored(name, content) }
}

impl Entry {
    /// What the local and the central header have in common.
    fn fields(&self) -> Vec<u8> {
        let start = [20, self.flags, self.method, 0, 0].map(u16::to_le_bytes).concat();
        let sizes = [self.crc, self.data.len() as u32, self.size].map(u32::to_le_bytes).concat();
        [start, sizes, [self.name.len() as u16, self.extra.len() as u16].map(u16::to_le_bytes).concat()].concat()
    }

    fn local(&self) -> Vec<u8> {
        [b"PK\x03\x04", &self.fields()[..], &self.name, &self.extra, &self.data].concat()
    }

    fn central(&self, offset: usize) -> Vec<u8> {
        let place = [self.mode << 16, offset as u32].map(u32::to_le_bytes).concat();
        [b"PK\x01\x02\x14\x03", &self.fields()[..], &[0; 6], &place, &self.name, &self.extra].concat()
    }
}

fn assemble(body: &[u8], directory: &[Vec<u8>]) -> Vec<u8> {
    let count = (directory.len() as u16).to_le_bytes();
    let place = [directory.concat().len() as u32, body.len() as u32].map(u32::to_le_bytes).concat();
    [body, &directory.concat(), b"PK\x05\x06\0\0\0\0", &count, &count, &place, &[0; 2]].concat()
}

fn zip(entries: &[Entry]) -> Vec<u8> {
    let (mut body, mut directory) = (Vec::new(), Vec::new());
    for entry in entries {
        directory.push(entry.central(body.len()));
        body.extend(entry.local());
    }
    assemble(&body, &directory)
}

#[test]
fn paths_are_normalised_and_stray_entries_pass() {
    let bytes = zip(&[
        stored("x\\", b""),
        deflated(".\\x\\a", b"1"),
        stored("y/", b""),
        stored("y/.DS_Store", b"2"),
        Entry { method: 8, ..stored(b"caf\x82", b"") },
    ]);
    let expected = files(&[("x/a", "1"), ("y/.DS_Store", "2"), ("caf\u{fffd}82", "")]);
    assert_eq!(read_bytes(&bytes).unwrap(), expected);
    assert_eq!(read_bytes(&[bytes, vec![0; 10240]].concat()).unwrap(), expected);
}

#[test]
fn members_come_in_the_order_of_their_data() {
    let (a, b) = (stored("a", b"1"), stored("b", b"2"));
    let bytes = assemble(&[b.local(), a.local()].concat(), &[a.central(b.local().len()), b.central(0)]);
    assert_eq!(read_bytes(&bytes).unwrap(), files(&[("b", "2"), ("a", "1")]));
}

#[test]
fn more_than_65535_entries_round_trip() {
    let many: Files = (0..66_000).map(|i| (format!("b/{i}"), i.to_string().into_bytes())).collect();
    let bytes = archive("zip", &many);
    assert!(bytes[bytes.len() - 98..].starts_with(b"PK\x06\x06"));
    assert!(read_bytes(&bytes).unwrap() == many);
    for missing in [1, 22, 30, 42, 60, 98, 200] {
        assert_fails(read_bytes(&bytes[..bytes.len() - missing]), "incomplete copy");
    }
}

#[test]
fn bad_names_are_refused() {
    let windows = [("x\\a", "repeated path"), ("..\\a", "has \"..\""), ("\\a", "absolute"), ("C:\\a", "absolute")];
    for (name, cause) in bad_names().into_iter().chain(windows.map(|(name, cause)| (name.to_owned(), cause))) {
        assert_fails(read_bytes(&zip(&[stored("x/a", b"1"), stored(name, b"2")])), cause);
    }
}

#[test]
fn an_entry_that_cannot_be_trusted_is_named() {
    let good = || deflated("a", b"hello");
    let cases = [
        (Entry { mode: 0o120777, ..good() }, "\"a\" is a symbolic link"),
        (Entry { mode: 0o010644, ..good() }, "\"a\" is a special file"),
        (Entry { flags: 1, ..good() }, "\"a\" is encrypted"),
        (Entry { method: 12, ..good() }, "BZIP2"),
        (Entry { extra: b"up\x06\0\x01\0\0\0\0b".to_vec(), ..good() }, "another name in its Unicode path field"),
        (Entry { crc: 0, ..good() }, "damaged copy: \"a\" does not match its checksum"),
        (Entry { data: vec![0xff; 5], ..good() }, "damaged copy: \"a\" cannot be decompressed"),
        (Entry { size: 6, ..good() }, "shorter than its stated size"),
        (Entry { data: good().data, ..deflated("a", b"hell") }, "longer than its stated size"),
        (Entry { data: b"hello".to_vec(), ..stored("a", b"hell") }, "longer than its stated size"),
        (Entry { data: [good().data, stored("b", b"").local()].concat(), ..good() }, "more data after its compressed"),
        (Entry { size: 1 << 30, ..good() }, "expands absurdly"),
    ];
    for (entry, cause) in cases {
        assert_fails(read_bytes(&zip(&[entry])), cause);
    }
}

#[test]
fn local_headers_must_agree_with_the_directory() {
    let a = stored("a", b"12");
    let cases = [
        (stored("b", b"12").local(), "another name in its local header"),
        (Entry { method: 8, ..a.clone() }.local(), "another length or compression"),
        ([stored("a", b"1").local(), b"2".to_vec()].concat(), "another length or compression"),
    ];
    for (body, cause) in cases {
        assert_fails(read_bytes(&assemble(&body, &[a.central(0)])), cause);
    }
}

#[test]
fn overlapping_entries_are_refused() {
    let inner = stored("b", b"2");
    let outer = stored("a", &inner.local());
    assert_fails(read_bytes(&assemble(&outer.local(), &[outer.central(0), inner.central(31)])), "entries overlap");
    let into_directory = stored("a", b"1PK");
    assert_fails(read_bytes(&assemble(&into_directory.local()[..32], &[into_directory.central(0)])), "entries overlap");
}

#[test]
fn hidden_entries_and_second_records_are_refused() {
    let (a, b) = (stored("a", b"1"), stored("b", b"2"));
    assert_fails(read_bytes(&assemble(&[a.local(), b.local()].concat(), &[a.central(0)])), "does not list");
    let (first, second) = (zip(&[a]), zip(&[b]));
    assert_fails(read_bytes(&[&first[..], &second].concat()), "two zips in one file");
    assert_fails(read_bytes(&[first.clone(), zip(&[stored("c", b"longer")])].concat()), "does not list");
    assert_fails(read_bytes(&[&first[..], &second[..32]].concat()), "more data after the end of the zip");
}

#[test]
fn a_wrong_entry_count_is_a_damaged_copy() {
    let mut bytes = zip(&[stored("a", b"1")]);
    let end = bytes.len() - 22;
    (bytes[end + 8], bytes[end + 10]) = (2, 2);
    assert_fails(read_bytes(&bytes), "damaged copy: its directory has 1 entries, and should have 2");
}

#[test]
fn a_cut_zip_is_not_mistaken_for_one_stored_inside_it() {
    let inner = stored("inner.zip", &zip(&[stored("a", b"1")]));
    let bytes = zip(&[inner.clone(), stored("b", b"2")]);
    for len in inner.local().len() + 1..bytes.len() {
        assert_fails(read_bytes(&bytes[..len]), "incomplete copy");
    }
}
