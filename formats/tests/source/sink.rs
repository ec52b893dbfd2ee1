use std::fs;
use std::os::unix::fs::PermissionsExt;

use proofmill_formats::sink::Sink;

use crate::common::*;

fn entries(scratch: &Scratch) -> usize {
    fs::read_dir(scratch.0.path()).unwrap().count()
}

#[test]
fn what_is_written_is_read_back() {
    for (ending, kind) in CONTAINERS.map(|kind| (kind, kind)).into_iter().chain([("tgz", "tar.gz"), ("ZIP", "zip")]) {
        let scratch = Scratch::new();
        let source = open(&scratch.record(ending, &sample())).unwrap();
        assert_eq!((source.kind(), read_all(&source).unwrap()), (kind, sample()));
        assert_eq!(entries(&scratch), 1);
    }
}

#[test]
fn hex_is_compressed_and_the_same_members_give_the_same_bytes() {
    let hex = vec![("a".to_owned(), noise(0, 100_000))];
    for kind in ["zip", "tar.gz", "tar.xz", "tar.zst"] {
        assert!(archive(kind, &hex).len() < 62_000, "{kind}");
        assert!(archive(kind, &hex) == archive(kind, &hex), "{kind}");
    }
}

#[test]
fn nothing_appears_before_finish_and_nothing_stays_after_drop() {
    for kind in CONTAINERS {
        let scratch = Scratch::new();
        let out = scratch.path(&format!("out.{kind}"));
        let mut sink = Sink::create(&out, 1).unwrap();
        sink.add("x/a", b"1").unwrap();
        assert!(!out.exists());
        drop(sink);
        assert_eq!(entries(&scratch), 0);
    }
}

#[test]
fn permissions_are_those_of_any_new_file() {
    let scratch = Scratch::new();
    let mode = |path| fs::metadata(path).unwrap().permissions().mode();
    fs::create_dir(scratch.path("plain")).unwrap();
    assert_eq!(mode(scratch.record("folder", &sample())), mode(scratch.path("plain")));
    assert_eq!(mode(scratch.record("zip", &sample())), mode(scratch.file(b"")));
}

#[test]
fn only_an_empty_folder_may_be_replaced() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("record.folder")).unwrap();
    for kind in ["folder", "zip"] {
        let out = scratch.record(kind, &sample());
        assert_fails(Sink::create(&out, 0), "already exists");
        assert_eq!(read_path(&out).unwrap(), sample());
    }
}

#[test]
fn what_took_the_name_meanwhile_is_left_alone() {
    for name in ["out", "out.zip"] {
        let scratch = Scratch::new();
        let sink = Sink::create(&scratch.path(name), 0).unwrap();
        fs::write(scratch.path(name), "theirs").unwrap();
        assert_fails(sink.finish(), name);
        assert_eq!((fs::read(scratch.path(name)).unwrap(), entries(&scratch)), (b"theirs".to_vec(), 1));
    }
}

#[test]
fn a_disk_without_room_is_refused_at_once() {
    let scratch = Scratch::new();
    for name in ["out", "out.zip"] {
        assert_fails(Sink::create(&scratch.path(name), u64::MAX), "the disk has no room");
    }
    assert_eq!(entries(&scratch), 0);
}

#[test]
fn bad_names_are_refused() {
    let scratch = Scratch::new();
    let mut sink = Sink::create(&scratch.path("new/parent/out"), 0).unwrap();
    sink.add("x/a", b"1").unwrap();
    for (name, cause) in bad_names() {
        assert_fails(sink.add(&name, b"2"), cause);
    }
    sink.finish().unwrap();
    assert_eq!(read_path(scratch.0.path()).unwrap(), files(&[("new/parent/out/x/a", "1")]));
}

#[test]
fn a_record_with_a_failed_write_cannot_be_finished() {
    let scratch = Scratch::new();
    let mut sink = Sink::create(&scratch.path("out"), 0).unwrap();
    sink.add("a", b"1").unwrap();
    assert_fails(sink.add("a/b", b"2"), "out/a/b: ");
    assert_fails(sink.finish(), "an earlier write failed");
    assert_eq!(entries(&scratch), 0);
}

/// Every other test here uses absolute paths.
#[test]
fn the_working_folder_is_not_replaced() {
    let (scratch, before) = (Scratch::new(), std::env::current_dir().unwrap());
    std::env::set_current_dir(scratch.0.path()).unwrap();
    let sink = Sink::create(".".as_ref(), 0);
    std::env::set_current_dir(before).unwrap();
    assert_fails(sink, "name a new folder inside it");
}
