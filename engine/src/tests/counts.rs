//! What was not counted, finished or read twice alike gives no verdict.

use std::sync::Arc;

use proofmill_formats::source::Source;
use serde::Serialize;

use crate::job::{Backend, Executor, Local, Machine, Merge, Options, Plan, Session, Shard, Stage, Task, Worker};
use crate::report::{Audit, Check, CheckId};
use crate::{Error, Result};

const FIRST: CheckId = CheckId(0);

fn options() -> Options {
    Options { backend: Backend::Cpu, threads: Some(1), ..Options::default() }
}

/// An audit with one check, which has seen these verdicts.
fn audit(verdicts: &[Option<bool>]) -> (Audit, Session) {
    let session = Session::local(options(), Arc::default()).unwrap();
    let catalogue = vec![Check { key: FIRST, id: "first", title: "" }];
    let mut audit = Audit::new("test", String::new(), catalogue, &session).unwrap();
    audit.with(|findings| verdicts.iter().for_each(|&passed| findings.judge(FIRST, passed, || ("item", "")))).unwrap();
    (audit, session)
}

#[test]
fn a_check_must_have_seen_every_row() {
    let (mut audit, _) = audit(&[Some(true), Some(false), None]);
    assert_eq!([2, 3, 4].map(|rows| audit.expect_rows(&[FIRST], rows).is_ok()), [false, true, false]);
}

#[test]
fn work_rests_only_on_checks_that_have_finished_and_passed() {
    for passed in [Some(true), Some(false), None] {
        let (mut audit, _) = audit(&[passed]);
        assert!(audit.require(FIRST..=FIRST).is_err());
        audit.finish(FIRST..=FIRST);
        assert_eq!(audit.require(FIRST..=FIRST).is_ok(), passed == Some(true));
    }
}

#[test]
fn a_check_that_the_report_would_not_show_gives_no_verdict() {
    let (mut audit, session) = audit(&[Some(true)]);
    audit.finish(FIRST..=FIRST);
    audit.with(|findings| findings.pass_if(CheckId(1), false, || "item")).unwrap();
    assert!(matches!(audit.into_report(String::new(), &session), Err(Error::Internal(_))));
}

#[derive(Serialize)]
struct Idle {
    reads: bool,
}

impl Stage for Idle {
    const NAME: &'static str = "idling";
    const UNIT: &'static str = "";
    type Partial = ();

    fn shard_bytes(&self) -> u64 {
        1
    }

    fn run(&self, shard: &Shard, _: &Worker) -> Result<()> {
        if self.reads { shard.parse(|_, _| ()).map(drop) } else { Ok(()) }
    }
}

/// Runs only so many members, and merges only so many shards.
struct Forgetful {
    inner: Local,
    runs: usize,
    merges: usize,
}

impl Executor for Forgetful {
    fn execute(&self, task: &Task, shard_bytes: u64, plan: &mut Plan, merge: &mut Merge) -> Result<()> {
        let mut turns = 0..self.merges;
        let mut merge = |done| turns.next().map_or(Ok(()), |_| merge(done));
        self.inner.execute(task, shard_bytes, &mut plan.take(self.runs), &mut merge)
    }
}

#[test]
fn every_member_must_be_run_read_and_merged() {
    let run = |runs, reads, merges| {
        let inner = Local::new(Machine::new(&options(), Arc::default())?);
        let session = Session::new(options(), Arc::default(), Box::new(Forgetful { inner, runs, merges }))?;
        session.run(Idle { reads }, (0..3u8).map(Ok), Ok)
    };
    run(3, true, 3).unwrap();
    assert!(run(2, true, 3).unwrap_err().to_string().contains("2 or more items were planned, and 2 judged"));
    assert!(run(3, false, 3).unwrap_err().to_string().contains("did not read its shard"));
    assert!(run(3, true, 2).unwrap_err().to_string().contains("3 or more items were planned, and 2 judged"));
}

#[test]
fn a_worker_takes_no_task_from_another_build() {
    let encoding = postcard::to_vec(&"0.0.0").unwrap();
    assert!(Task::decode(&encoding).is_err_and(|error| error.to_string().contains("from Proofmill 0.0.0")));
}

#[test]
fn a_second_pass_must_read_what_the_first_did() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("file"), "").unwrap();
    let source = Source::open(folder.path(), Arc::default()).unwrap();
    assert_eq!([1, 1, 2].map(|digest| source.note("file", [digest; 32]).is_ok()), [true, true, false]);
}
