//! What holds for every container: passes, digests, limits, interruption and change.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use proofmill_formats::Error;
use proofmill_formats::source::{Limits, MAX_MEMBER_BYTES, Member, Source};

use crate::common::*;

/// Three blocks of a tar's reading when uncompressed.
fn large() -> Files {
    (0..10).map(|i| (format!("{i}.json"), noise(i, 300_000))).collect()
}

#[test]
fn archives_are_recognised_by_content_and_hashed_whole() {
    for kind in ARCHIVES {
        let (scratch, bytes) = (Scratch::new(), archive(kind, &sample()));
        let source = open(&scratch.file(&bytes)).unwrap();
        assert_eq!(source.kind(), kind);
        assert_eq!(source.digest().unwrap(), sha256(&bytes));
        assert_eq!(read_all(&source).unwrap(), sample());
        assert_eq!(source.digest().unwrap(), sha256(&bytes));
    }
}

#[test]
fn a_bare_file_is_one_member_whatever_its_extension() {
    let scratch = Scratch::new();
    fs::write(scratch.path("a.zip"), "{}").unwrap();
    let source = open(&scratch.path("a.zip")).unwrap();
    assert_eq!((source.kind(), source.digest().unwrap()), ("file", sha256(b"{}")));
    assert_eq!(read_all(&source).unwrap(), files(&[("a.zip", "{}")]));
    assert_eq!(source.scan(|_| false).count(), 0);
    source.note("a.zip", [7; 32]).unwrap();
    assert_eq!(source.digest().unwrap(), "07".repeat(32));
}

#[test]
fn other_archives_are_refused_by_name() {
    for (magic, name) in [(&b"7z\xbc\xaf\x27\x1c"[..], "7z"), (b"Rar!\x1a\x07\x01", "rar"), (b"BZh91AY&SY", "bzip2")] {
        assert_fails(read_bytes(magic), format!("{name} archives are not supported"));
    }
}

#[test]
fn a_pass_may_be_dropped_anywhere_whatever_the_replay_budget() {
    let expected = sample();
    for kind in CONTAINERS {
        let scratch = Scratch::new();
        let path = scratch.record(kind, &expected);
        let digest = open(&path).unwrap().digest().unwrap();
        for (replay_bytes, taken) in [0, 1000, 2000, 1 << 20].into_iter().flat_map(|b| (0..5).map(move |n| (b, n))) {
            let source = open_with(&path, Limits { replay_bytes, ..Limits::default() }).unwrap();
            let first: Vec<_> = source.scan(|path| path.starts_with("ballots/")).take(taken).collect();
            assert!(first.iter().map(|m| &m.as_ref().unwrap().path).eq(expected[2..].iter().take(taken).map(|f| &f.0)));
            assert_eq!(read_all(&source).unwrap(), expected);
            assert_eq!(read_all(&source).unwrap(), expected);
            assert_eq!(source.digest().unwrap(), digest);
        }
    }
}

#[test]
fn two_passes_may_run_at_once() {
    let scratch = Scratch::new();
    let source = open(&scratch.record("tar.gz", &large())).unwrap();
    let pairs = source.scan(|_| true).zip(source.scan(|_| true));
    assert_eq!(
        pairs.filter(|(a, b)| a.as_ref().unwrap().read().unwrap() == b.as_ref().unwrap().read().unwrap()).count(),
        10
    );
}

#[test]
fn a_tar_is_read_once_within_the_budget_and_compared_beyond_it() {
    for replay_bytes in [4 << 20, 400_000] {
        let scratch = Scratch::new();
        let path = scratch.record("tar", &large());
        let digest = sha256(&fs::read(&path).unwrap());
        let source = open_with(&path, Limits { replay_bytes, ..Limits::default() }).unwrap();
        assert_eq!(source.scan(|path| path == "4.json").next().unwrap().unwrap().size, 300_000);
        overwrite_unseen(&path, 600, b"!");
        if replay_bytes > 1 << 20 {
            assert!(read_all(&source).unwrap() == large());
            assert_eq!(source.digest().unwrap(), digest);
        } else {
            assert!(matches!(source.scan(|_| true).next(), Some(Err(Error::Changed { .. }))));
            assert_fails(source.digest(), "changed while it was being read");
        }
    }
}

#[test]
fn an_archive_written_to_meanwhile_has_no_digest() {
    for kind in ARCHIVES {
        let scratch = Scratch::new();
        let path = scratch.record(kind, &sample());
        let source = open(&path).unwrap();
        let mut pass = source.scan(|_| true);
        pass.next().unwrap().unwrap();
        touch(&path);
        assert_fails(pass.try_for_each(|member| member?.read().map(drop)), "changed while");
        assert_fails(source.digest(), "changed while");
    }
}

#[test]
fn a_member_must_have_one_digest() {
    let scratch = Scratch::new();
    let source = open(&scratch.record("folder", &sample())).unwrap();
    source.note("tally.json", [1; 32]).unwrap();
    source.note("tally.json", [1; 32]).unwrap();
    source.note("manifest.json", [2; 32]).unwrap();
    assert_fails(source.note("tally.json", [2; 32]), "tally.json: changed while");
}

#[test]
fn members_can_be_sent_elsewhere_and_outlive_their_source() {
    for kind in CONTAINERS {
        let scratch = Scratch::new();
        let members: Vec<Member> = open(&scratch.record(kind, &sample())).unwrap().scan(|_| true).flatten().collect();
        let received: Vec<Member> = serde_json::from_str(&serde_json::to_string(&members).unwrap()).unwrap();
        assert_eq!(received.len(), sample().len());
        for (member, (path, bytes)) in received.iter().zip(sample()) {
            assert_eq!((&member.path, &*member.read().unwrap()), (&path, &bytes[..]));
            assert_eq!(member.resident_bytes(), if TARS.contains(&kind) { member.size } else { 0 });
        }
    }
}

#[test]
fn position_follows_the_bytes_and_starts_again() {
    for kind in ["folder", "zip", "tar", "tar.gz"] {
        let scratch = Scratch::new();
        let source = open(&scratch.record(kind, &large())).unwrap();
        for _ in 0..2 {
            let pass = source.scan(|_| true);
            assert_eq!(source.position(), 0.0);
            for (done, _) in (1..).zip(pass) {
                assert!((source.position() - f64::from(done) / 10.0).abs() < 0.02, "{kind}");
            }
            assert_eq!(source.position(), 1.0);
        }
    }
}

#[test]
fn stop_ends_listing_scanning_skipping_and_hashing() {
    for kind in CONTAINERS {
        let scratch = Scratch::new();
        let (path, stop) = (scratch.record(kind, &sample()), Arc::new(AtomicBool::new(false)));
        let source = Source::open(&path, stop.clone()).unwrap();
        let mut pass = source.scan(|_| {
            stop.store(true, Ordering::Relaxed);
            false
        });
        assert!(matches!(pass.next(), Some(Err(Error::Interrupted))), "{kind}");
        assert!(pass.next().is_none());
        assert_fails(Source::open(&path, stop.clone()).and_then(|source| source.digest()), "interrupted");
    }
}

#[test]
fn too_many_members_are_refused() {
    let three = files(&[("a", ""), ("b", ""), ("c", "")]);
    for kind in CONTAINERS {
        let scratch = Scratch::new();
        let path = scratch.record(kind, &three);
        let read = |members| read_all(&open_with(&path, Limits { members, ..Limits::default() })?);
        assert_eq!(read(3).unwrap(), three);
        assert_fails(read(2), "more than 2 files and folders");
    }
}

#[test]
fn absurd_expansion_is_refused_even_in_a_skipped_member() {
    let limits = Limits { expansion_floor: 1 << 18, replay_bytes: 0, ..Limits::default() };
    for kind in ["zip", "tar.gz", "tar.xz", "tar.zst"] {
        let skip_all = |content: Vec<u8>| {
            let scratch = Scratch::new();
            let source = open_with(&scratch.record(kind, &vec![("a".into(), content)]), limits)?;
            source.scan(|_| false).try_for_each(|member| member.map(drop))
        };
        skip_all(noise(0, 1 << 19)).unwrap();
        skip_all(vec![0; 1 << 17]).unwrap();
        assert_fails(skip_all(vec![0; 4 << 20]), "expands absurdly");
    }
}

#[test]
fn an_oversized_file_is_refused_only_if_wanted() {
    let scratch = Scratch::new();
    let folder = scratch.record("folder", &files(&[("a", "1")]));
    fs::File::create(folder.join("video")).unwrap().set_len(MAX_MEMBER_BYTES + 1).unwrap();
    let source = open(&folder).unwrap();
    assert_eq!(source.scan(|path| path == "a").map(Result::unwrap).count(), 1);
    assert_fails(source.scan(|path| path == "video").next().unwrap(), "video: refused: it has 268435457 bytes");
}
