use proofmill_formats::record_table::{RecordWriter, write_files};
use proofmill_formats::source::{Files, Limits};

use crate::common::{CONTAINERS, Scratch, assert_fails, noise, open, open_with, overwrite_unseen, sha256};

fn is_list(path: &str) -> bool {
    path.ends_with(".bt")
}

fn lists() -> Vec<(String, Vec<u8>)> {
    let sizes = [("a.bt", 300_000), ("b.txt", 70_000), ("c.bt", 0), ("d.bt", 131_072)];
    sizes.into_iter().map(|(path, size)| (path.to_owned(), noise(size as u64, size))).collect()
}

fn check_reads(files: &Files, expected: &[(String, Vec<u8>)]) {
    assert!(
        files.iter().map(|file| file.path()).eq(expected.iter().map(|(path, _)| path).filter(|path| is_list(path)))
    );
    // Forwards, overlapping, backwards and past the end, from one file to the next.
    for range in [0..5, 5..65_537, 65_000..200_000, 131_071..131_073, 1..2, 290_000..400_000, 8_388_000..8_389_000] {
        for (path, bytes) in expected.iter().filter(|(path, _)| is_list(path)) {
            let (file, at) = (files.get(path).unwrap(), |offset: u64| bytes.len().min(offset as usize));
            assert!(file.read(range.clone()).unwrap() == bytes[at(range.start)..at(range.end)], "{path} {range:?}");
        }
    }
    assert_eq!(const_hex::encode(files.get("a.bt").unwrap().sha256()), sha256(&expected[0].1));
}

#[test]
fn any_range_of_any_container_is_read() {
    for (kind, replay_bytes) in CONTAINERS.into_iter().flat_map(|kind| [(kind, 0), (kind, 100_000), (kind, 1 << 20)]) {
        let scratch = Scratch::new();
        let record = scratch.record(kind, &lists());
        let source = open_with(&record, Limits { replay_bytes, ..Limits::default() }).unwrap();
        check_reads(&Files::list(&source, is_list).unwrap(), &lists());
        assert_eq!(source.digest().unwrap(), open(&record).unwrap().digest().unwrap());
    }
}

#[test]
fn a_large_file_passes_through_a_table_in_parts() {
    let (scratch, mut lists) = (Scratch::new(), lists());
    lists[0].1 = lists[0].1.repeat(29);
    let source = open(&scratch.record("folder", &lists)).unwrap();
    let files = Files::list(&source, is_list).unwrap();
    for name in ["table.arrow", "table.parquet"] {
        write_files(&scratch.path(name), files.iter().map(|file| (file.path().to_owned(), file))).unwrap();
        let table = open_with(&scratch.path(name), Limits { replay_bytes: 0, ..Limits::default() }).unwrap();
        check_reads(&Files::list(&table, is_list).unwrap(), &lists);
    }
}

#[test]
fn parts_must_be_whole_in_order_and_the_only_copy() {
    for (paths, words) in [
        (["a.bt.part1", "d.bt"], "does not follow"),
        (["a.bt.part0", "a.bt.part1"], "does not follow"),
        (["a.bt", "a.bt.part0"], "repeated path"),
    ] {
        let (scratch, item) = (Scratch::new(), arrow_schema::Field::new("item", arrow_schema::DataType::Boolean, true));
        let mut writer = RecordWriter::create(&scratch.path("table.arrow"), item).unwrap();
        writer.files(&paths.map(|path| (path.to_owned(), vec![1]))).and_then(|()| writer.finish()).unwrap();
        assert_fails(Files::list(&open(&scratch.path("table.arrow")).unwrap(), is_list), words);
    }
}

#[test]
fn a_change_after_the_listing_is_noticed() {
    for (kind, inner) in [("folder", "a.bt"), ("tar", "")] {
        let scratch = Scratch::new();
        let record = scratch.record(kind, &lists());
        let source = open(&record).unwrap();
        let files = Files::list(&source, is_list).unwrap();
        overwrite_unseen(&if inner.is_empty() { record } else { record.join(inner) }, 100_000, b"!");
        assert_fails(files.get("a.bt").unwrap().read(90_000..110_000), "changed");
    }
}
