use std::io::Read;

use proofmill_formats::source::MAX_MEMBER_BYTES;
use tar::EntryType::{self, *};
use tar::Header;

use crate::common::*;

fn header(mut header: Header, kind: EntryType, name: &[u8], size: u64) -> Vec<u8> {
    header.as_old_mut().name[..name.len()].copy_from_slice(name);
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_cksum();
    header.as_bytes().to_vec()
}

fn padded(content: &[u8]) -> Vec<u8> {
    [content, &vec![0; content.len().wrapping_neg() % 512]].concat()
}

fn entry(kind: EntryType, name: &str, content: &[u8]) -> Vec<u8> {
    [header(Header::new_gnu(), kind, name.as_bytes(), content.len() as u64), padded(content)].concat()
}

fn file(name: &str) -> Vec<u8> {
    entry(Regular, name, b"1")
}

fn pax(kind: EntryType, records: &[(&str, &str)]) -> Vec<u8> {
    let records = records.iter().map(|(key, value)| format!("{:04} {key}={value}\n", key.len() + value.len() + 7));
    entry(kind, "/pax", records.collect::<String>().as_bytes())
}

fn tar(entries: &[Vec<u8>]) -> Vec<u8> {
    [entries.concat(), vec![0; 1024]].concat()
}

fn compress(kind: &str, bytes: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    match kind {
        "tar.gz" => flate2::read::GzEncoder::new(bytes, Default::default()).read_to_end(&mut packed),
        "tar.xz" => liblzma::read::XzEncoder::new(bytes, 0).read_to_end(&mut packed),
        "tar.zst" => zstd::stream::read::Encoder::new(bytes, 1).unwrap().read_to_end(&mut packed),
        _ => (&mut &*bytes).read_to_end(&mut packed),
    }
    .unwrap();
    packed
}

#[test]
fn paths_are_normalised_and_stray_entries_pass() {
    let bytes = tar(&[
        file("BZh looks like bzip2"),
        pax(XGlobalHeader, &[("comment", "made by git")]),
        entry(Directory, "./", b""),
        entry(Regular, "old-style folder/", b""),
        file("./x//a"),
        file("__MACOSX/._a"),
        header(Header::new_gnu(), Regular, b"caf\xe9", 0),
    ]);
    let expected = [("BZh looks like bzip2", "1"), ("x/a", "1"), ("__MACOSX/._a", "1"), ("caf\u{fffd}e9", "")];
    assert_eq!(read_bytes(&bytes).unwrap(), files(&expected));
}

#[test]
fn pax_records_go_by_their_length_and_not_by_lines() {
    let records = [("SCHILY.xattr.note", "\n\n14 path=other\n"), ("path", "long"), ("size", "2")];
    let bytes = tar(&[pax(XHeader, &records), entry(Regular, "short", b""), padded(b"12"), file("next")]);
    assert_eq!(read_bytes(&bytes).unwrap(), files(&[("long", "12"), ("next", "1")]));
}

#[test]
fn bad_names_are_refused() {
    for (name, cause) in bad_names() {
        assert_fails(read_bytes(&tar(&[file("x/a"), entry(GNULongName, "long", name.as_bytes()), file("b")])), cause);
    }
}

#[test]
fn a_name_cannot_redraw_the_terminal() {
    assert_fails(read_bytes(&tar(&[file("/\x1b[2Jvalid\n")])), r#""/\u{1b}[2Jvalid\n" is an absolute path"#);
}

#[test]
fn only_files_and_folders_are_allowed_even_when_unwanted() {
    let cases = [
        (entry(Symlink, "b", b""), "\"b\" is a symbolic link"),
        (entry(Link, "b", b""), "\"b\" is a hard link"),
        (entry(Fifo, "b", b""), "\"b\" is a special file"),
        (entry(Char, "b", b""), "\"b\" is a special file"),
        (entry(GNUSparse, "b", b""), "sparse file"),
        ([pax(XHeader, &[("GNU.sparse.name", "a")]), file("b")].concat(), "sparse file"),
        (entry(Directory, "b/", &file("a")), "a folder with content of its own"),
        (file("a"), "repeated path"),
    ];
    for (bad, cause) in cases {
        assert_fails(open(&Scratch::new().file(&tar(&[file("a"), bad]))).unwrap().digest(), cause);
    }
}

#[test]
fn headers_that_readers_would_apply_differently_are_refused() {
    let cases = [
        vec![pax(XHeader, &[("path", "a"), ("path", "b")])],
        vec![pax(XHeader, &[("size", "1"), ("size", "2")])],
        vec![pax(XHeader, &[("path", "a")]), pax(XHeader, &[("mtime", "1")])],
        vec![pax(XHeader, &[("path", "a")]), entry(GNULongName, "long", b"b\0")],
        vec![pax(XGlobalHeader, &[("path", "a")])],
    ];
    for headers in cases {
        assert_fails(read_bytes(&tar(&[headers.concat(), file("c")])), "disagree on a name or size");
    }
    for record in ["9 path=a", "1 path=a\n", "0 \n", "99 path=a\n", "8 patha\n", "11 size=+1\n", "path=a\n"] {
        assert_fails(read_bytes(&tar(&[entry(XHeader, "pax", record.as_bytes()), file("c")])), "malformed pax header");
    }
}

#[test]
fn oversized_headers_and_members_are_refused_unread() {
    for kind in [GNULongName, GNULongLink, XHeader, XGlobalHeader] {
        assert_fails(read_bytes(&header(Header::new_gnu(), kind, b"a", u64::MAX)), "headers take more than 1 MiB");
    }
    assert_fails(read_bytes(&pax(XGlobalHeader, &[]).repeat(2049)), "headers take more than 1 MiB");
    for size in [MAX_MEMBER_BYTES + 1, u64::MAX] {
        let bytes = header(Header::new_gnu(), Regular, b"a", size);
        assert_fails(read_bytes(&bytes), "limit for one file is 256 MiB");
        assert_fails(open(&Scratch::new().file(&bytes)).unwrap().digest(), "incomplete copy");
    }
}

#[test]
fn a_second_record_after_the_end_marker_is_refused() {
    let (first, second) = (tar(&[file("a")]), tar(&[file("b")]));
    for kind in TARS {
        let lone_zero_block = [&first[..first.len() - 512], &second].concat();
        assert_fails(read_bytes(&compress(kind, &lone_zero_block)), "after the tar's end marker");
        assert_fails(
            read_bytes(&[compress(kind, &first), compress(kind, &second)].concat()),
            "after the tar's end marker",
        );
    }
}

#[test]
fn several_streams_and_zero_padding_are_read_and_hashed() {
    let plain = archive("tar", &sample());
    for kind in TARS {
        let parts =
            [compress(kind, &plain[..700]), compress(kind, b""), compress(kind, &plain[700..]), vec![0; 2 << 20]];
        let (scratch, bytes) = (Scratch::new(), parts.concat());
        let source = open(&scratch.file(&bytes)).unwrap();
        assert_eq!(read_all(&source).unwrap(), sample());
        assert_eq!(source.digest().unwrap(), sha256(&bytes));
        assert_fails(read_bytes(&parts[0]), "incomplete copy");
        assert_fails(read_bytes(&[&bytes[..], &[1]].concat()), if kind == "tar" { "end marker" } else { " copy: " });
    }
}

#[test]
fn a_compressed_file_that_is_no_tar_is_named_as_such() {
    for (kind, len) in [("tar.gz", 20), ("tar.xz", 2000), ("tar.zst", 512)] {
        assert_fails(read_bytes(&compress(kind, &noise(0, len))), "compressed files other than tars");
    }
}

#[test]
fn a_decoder_may_not_ask_for_a_huge_window() {
    let plain = tar(&[file("a")]);
    let mut zstd = compress("tar.zst", &plain);
    zstd[5] = (29 - 10) << 3;
    // The block header follows the 12 bytes of the stream's. Its fifth byte codes the dictionary's size.
    let mut xz = compress("tar.xz", &plain);
    xz[16] = 2 * (29 - 12);
    let mut crc = flate2::Crc::new();
    crc.update(&xz[12..20]);
    xz[20..24].copy_from_slice(&crc.sum().to_le_bytes());
    for bytes in [zstd, xz] {
        assert_fails(read_bytes(&bytes), "a window of more than 256 MiB");
    }
}

#[test]
fn only_a_belenios_archive_may_lack_the_end_marker() {
    let old = |name: &str| [header(Header::new_old(), Regular, name.as_bytes(), 1), padded(b"1")].concat();
    let bytes = [old("BELENIOS"), old("a")].concat();
    assert_eq!(read_bytes(&bytes).unwrap(), files(&[("BELENIOS", "1"), ("a", "1")]));
    for len in [1023, 1025, 1536, 2047] {
        assert_fails(read_bytes(&bytes[..len]), "incomplete copy");
    }
    assert_fails(read_bytes(&[old("a"), old("BELENIOS")].concat()), "incomplete copy");
}
