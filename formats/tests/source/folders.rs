use std::fs;
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;

use crate::common::*;

#[test]
fn own_files_come_before_subfolders_and_the_digest_sorts_by_whole_path() {
    let scratch = Scratch::new();
    let sorted = files(&[("a.b", "1"), ("a/b/c", "2"), ("a/z", "3"), ("b/a", "4"), ("z", "5")]);
    let source = open(&scratch.record("folder", &sorted)).unwrap();
    let order: Vec<String> = source.scan(|_| true).map(|member| member.unwrap().path).collect();
    assert_eq!(order, ["a.b", "z", "a/z", "a/b/c", "b/a"]);
    let lines: String = sorted.iter().map(|(path, bytes)| format!("{}  {path}\n", sha256(bytes))).collect();
    assert_eq!(source.digest().unwrap(), sha256(lines.as_bytes()));
}

#[test]
fn the_digest_is_of_the_bytes_that_were_used() {
    let scratch = Scratch::new();
    let source = open(&scratch.record("folder", &files(&[("a", "1"), ("b", "2")]))).unwrap();
    source.note("a", [0; 32]).unwrap();
    let lines = format!("{}  a\n{}  b\n", "00".repeat(32), sha256(b"2"));
    assert_eq!(source.digest().unwrap(), sha256(lines.as_bytes()));
}

#[test]
fn a_line_break_in_a_name_is_escaped_as_sha256sum_does() {
    let scratch = Scratch::new();
    fs::write(scratch.path("a\nb\\c\r"), "1").unwrap();
    let line = format!("\\{}  a\\nb\\\\c\\r\n", sha256(b"1"));
    assert_eq!(open(scratch.0.path()).unwrap().digest().unwrap(), sha256(line.as_bytes()));
}

/// macOS does not store such names.
#[cfg(target_os = "linux")]
#[test]
fn names_that_are_not_utf8_are_read_and_kept_apart() {
    use std::os::unix::ffi::OsStrExt;
    let scratch = Scratch::new();
    for (name, content) in [(b"a\xfe", "1"), (b"a\xff", "2")] {
        fs::write(scratch.0.path().join(std::ffi::OsStr::from_bytes(name)), content).unwrap();
    }
    assert_eq!(read_path(scratch.0.path()).unwrap(), files(&[("a\u{fffd}fe", "1"), ("a\u{fffd}ff", "2")]));
    fs::write(scratch.path("a\u{fffd}ff"), "3").unwrap();
    assert_fails(open(scratch.0.path()), "repeated path");
}

#[test]
fn links_and_special_files_are_refused_inside_the_record() {
    let scratch = Scratch::new();
    let folder = scratch.record("folder", &files(&[("x/a", "1")]));
    let (file, extra) = (folder.join("x/a"), folder.join("x/b"));
    symlink(&folder, scratch.path("shortcut")).unwrap();
    fs::hard_link(&file, scratch.path("backup")).unwrap();
    assert_eq!(read_path(&scratch.path("shortcut")).unwrap(), files(&[("x/a", "1")]));

    symlink(&file, &extra).unwrap();
    assert_fails(open(&folder), "\"x/b\" is a symbolic link");
    fs::remove_file(&extra).unwrap();
    fs::hard_link(&file, &extra).unwrap();
    assert_fails(open(&folder), "is a hard link");
    fs::remove_file(&extra).unwrap();
    let _socket = UnixListener::bind(&extra).unwrap();
    assert_fails(open(&folder), "\"x/b\" is a special file");
    assert_fails(open(&extra), "save the record to a file first");
}

#[test]
fn a_file_replaced_after_listing_is_not_read() {
    let scratch = Scratch::new();
    let folder = scratch.record("folder", &files(&[("a", "1"), ("b", "2")]));
    let source = open(&folder).unwrap();
    let member = source.scan(|_| true).next().unwrap().unwrap();
    fs::write(folder.join("a"), "11").unwrap();
    assert_fails(member.read(), "a: changed while");
    assert_fails(source.digest(), "a: changed while");
    fs::remove_file(folder.join("a")).unwrap();
    symlink(folder.join("b"), folder.join("a")).unwrap();
    assert_fails(member.read(), "symbolic links");
}

#[test]
fn nothing_to_read_is_said_plainly() {
    let scratch = Scratch::new();
    fs::create_dir_all(scratch.path("record/ballots")).unwrap();
    assert_fails(open(&scratch.path("record")), "record: the folder is empty");
    assert_fails(open(&scratch.path("absent")), "absent: no such file or folder");
    for kind in ["zip", "tar.gz"] {
        assert_fails(read_bytes(&archive(kind, &Files::new())), "the archive is empty");
    }
}
