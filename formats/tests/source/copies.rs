//! Cut and damaged copies, which must never look like a record or like an attack.

use proofmill_formats::Error;

use crate::common::*;

#[test]
fn an_archive_cut_anywhere_is_an_incomplete_copy() {
    let scratch = Scratch::new();
    for kind in ARCHIVES {
        let bytes = archive(kind, &sample());
        // Cut within its first member's name, a plain tar is that name and nothing else: a bare file.
        let is_text = |len| kind == "tar" && (1..=sample()[0].0.len()).contains(&len);
        // A plain tar is long and regular: around each block's edge, and a sample between.
        let is_tried = |len: usize| kind != "tar" || (len + 2) % 512 < 5 || len.is_multiple_of(7);
        for len in (0..bytes.len()).filter(|&len| is_tried(len) && !is_text(len)) {
            let path = scratch.file(&bytes[..len]);
            let result =
                if len % 2 == 0 { read_path(&path).map(drop) } else { open(&path).and_then(|s| s.digest()).map(drop) };
            assert!(matches!(result, Err(Error::IncompleteCopy { .. })), "{kind} cut at {len}: {result:?}");
        }
        assert_fails(read_bytes(&bytes[..300]), "download: incomplete copy: ");
    }
}

#[test]
fn a_download_that_reserved_its_space_is_an_incomplete_copy() {
    for (kind, written) in [("zip", 0), ("zip", 700), ("tar", 700)] {
        let mut bytes = archive(kind, &sample());
        bytes.truncate(written);
        bytes.resize(5 << 20, 0);
        assert_fails(read_bytes(&bytes), "incomplete copy");
    }
}

#[test]
fn a_flipped_bit_in_a_compressed_tar_is_a_bad_copy_or_harmless() {
    let scratch = Scratch::new();
    for kind in ["tar.gz", "tar.xz", "tar.zst"] {
        let bytes = archive(kind, &sample());
        let mut damaged = 0;
        // The first bytes are the signature, and in zstd the window's size.
        for offset in 6..bytes.len() {
            let mut bytes = bytes.clone();
            bytes[offset] ^= 1 << (offset % 8);
            match read_path(&scratch.file(&bytes)) {
                Ok(files) => assert_eq!(files, sample()),
                Err(Error::DamagedCopy { .. }) => damaged += 1,
                Err(error) => assert!(matches!(error, Error::IncompleteCopy { .. }), "{kind} at {offset}: {error}"),
            }
        }
        assert!(damaged > bytes.len() * 9 / 10, "{kind}");
    }
}

#[test]
fn a_changed_byte_in_a_zip_never_changes_what_is_read() {
    let (scratch, bytes) = (Scratch::new(), archive("zip", &sample()));
    for offset in 4..bytes.len() {
        let mut bytes = bytes.clone();
        bytes[offset] ^= 0xff >> (offset % 8);
        if let Ok(files) = read_path(&scratch.file(&bytes)) {
            assert_eq!(files, sample(), "at {offset}");
        }
    }
}

#[test]
fn a_damaged_tar_header_is_a_damaged_copy() {
    for header in [0, 1024] {
        let mut bytes = archive("tar", &sample());
        bytes[header + 1] ^= 1;
        assert_fails(read_bytes(&bytes), format!("damaged copy: the tar header at byte {header}"));
    }
}
