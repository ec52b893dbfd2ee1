//! Each planted row catches a device that gets one answer wrong.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use proofmill_kernels::cpu::{self, Isa};
use proofmill_kernels::matrix::Processor;
use proofmill_kernels::{Arithmetic, Chains, Column, Curve, Error, Group, Kernels, Result, Row};

use crate::embedding::Embedding;
use crate::job::{Backend, Device, Local, Machine, Options, Session};
use crate::statement::{Method, Statement};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Fault {
    /// A column is stored as identities, as generators, or without its last row.
    Identities,
    Generators,
    Short,
    /// A column is loaded with all rows said to decode, or with none.
    Lenient,
    Strict,
}

struct Faulty {
    inner: Box<dyn Arithmetic>,
    group: Group,
    fault: Fault,
    /// The loads, or the stores, that are right before the one that is not.
    countdown: Arc<AtomicIsize>,
}

impl Faulty {
    fn open(group: &Group, fault: Fault, countdown: Arc<AtomicIsize>) -> Result<Box<dyn Arithmetic>> {
        Ok(Box::new(Self { inner: cpu::arithmetic(group, Isa::best())?, group: group.clone(), fault, countdown }))
    }

    fn strikes(&self, fault: Fault) -> bool {
        self.fault == fault && self.countdown.fetch_sub(1, Relaxed) == 0
    }
}

impl Arithmetic for Faulty {
    fn load(&self, elements: &[u8]) -> Result<(Column, Vec<bool>)> {
        let (column, mut decodes) = self.inner.load(elements)?;
        if self.strikes(Fault::Lenient) {
            decodes.fill(true);
        } else if self.strikes(Fault::Strict) {
            decodes.fill(false);
        }
        Ok((column, decodes))
    }

    fn store(&self, column: &Column) -> Result<Vec<u8>> {
        let mut rows = self.inner.store(column)?;
        if self.strikes(Fault::Identities) {
            rows = self.group.identity().repeat(column.rows());
        } else if self.strikes(Fault::Generators) {
            rows = self.group.generator().repeat(column.rows());
        } else if self.strikes(Fault::Short) {
            rows.truncate(rows.len().saturating_sub(self.group.element_bytes()));
        }
        Ok(rows)
    }

    fn chains(&self, chains: &Chains) -> Result<Column> {
        self.inner.chains(chains)
    }

    fn tile_rows(&self) -> usize {
        self.inner.tile_rows()
    }
}

/// Kernels whose first load or store is wrong.
fn kernels(group: &Group, fault: Fault) -> Kernels {
    Kernels::new(group.clone(), Faulty::open(group, fault, Arc::default()).unwrap(), Arc::default())
}

fn is_caught<T>(result: Result<T>) -> bool {
    matches!(result, Err(Error::WrongAnswer(_)))
}

#[test]
fn a_wrong_decoding_or_power_is_caught() {
    let group = &Group::curve(Curve::P256);
    assert!(is_caught(kernels(group, Fault::Lenient).decode_known(&[])));
    for fault in [Fault::Identities, Fault::Generators, Fault::Short] {
        let (kernels, row) = (kernels(group, fault), Row::new(0, 0));
        let (known, terms) = (kernels.decode_known(&[]).unwrap(), [(row.into(), 2u8.into())]);
        assert!(is_caught(kernels.evaluate_with_plant(&[&known], &[], &[&terms[..]; 9], row)), "{fault:?}");
    }
}

#[test]
fn members_that_fail_together_and_pass_alone_are_a_fault() {
    let safe_prime = Group::modp(23u8.into(), 11u8.into(), 2u8.into()).unwrap();
    for (group, rows) in [(safe_prime, 1), (Group::curve(Curve::Ed25519), 2000)] {
        let kernels = kernels(&group, Fault::Identities);
        assert!(is_caught(kernels.non_members(&kernels.decode(&group.generator().repeat(rows)).unwrap().0)));
    }
    let group = Group::curve(Curve::Ed25519);
    let mut statement = Statement::new(&group, true);
    (0..2000).for_each(|_| _ = statement.element(&group.generator()));
    assert!(statement.judge(&kernels(&group, Fault::Identities), Method::Batched).unwrap().is_none());
}

/// Gives a job a GPU with the fault at each call in turn, until the job stops with this message.
fn assert_stops<T>(job: impl Fn(Device) -> crate::Result<T>, fault: Fault, message: &str) {
    for call in -1.. {
        let countdown = Arc::new(AtomicIsize::new(call));
        let shared = Arc::clone(&countdown);
        let open = Box::new(move |group: &Group| Faulty::open(group, fault, Arc::clone(&shared)));
        let gpu = Device::new("gpu".to_owned(), Backend::Cuda, Processor::Cpu(Isa::best()), open, Arc::default());
        let result = job(gpu);
        assert!(call >= 0 || result.is_ok(), "the job fails without a fault");
        let stopped = result.is_err_and(|error| error.to_string().contains(message));
        assert!(countdown.load(Relaxed) < 0, "{fault:?} in none of {call} calls gave \"{message}\"");
        if stopped {
            return;
        }
    }
}

fn assert_caught(record: &Path, fault: Fault, message: &str) {
    let options = Options { backend: Backend::Cuda, threads: Some(1), allow_weak_group: true, ..Options::default() };
    let audit = |gpu| {
        let machine = Machine::with_devices(&options, Device::cpu(Isa::best(), Arc::default()), vec![gpu])?;
        crate::verify(record, &Session::new(options.clone(), Arc::default(), Box::new(Local::new(machine)))?)
    };
    assert_stops(audit, fault, message);
}

#[test]
fn a_wrong_search_for_a_member_is_caught() {
    let embedding = Embedding::new(&Group::curve(Curve::P256)).unwrap();
    let (payload, message) = (&vec![7; embedding.capacity()], "the search for a member");
    assert_stops(|gpu| embedding.embed(payload, &gpu.worker(Method::Exact)), Fault::Generators, message);
    assert_stops(|gpu| embedding.derive(payload, &gpu.worker(Method::Exact)), Fault::Generators, message);
    assert_stops(|gpu| embedding.embed_secret(payload, &gpu.worker(Method::Exact)), Fault::Strict, message);
}

#[test]
fn wrong_plaintexts_and_sums_of_a_mix_are_caught() {
    let record = fixture("verificatum/p256-w1-k3t2-gap-mix.tar.xz");
    assert_caught(&record, Fault::Generators, "a planted plaintext");
    assert_caught(&record, Fault::Generators, "sums were not the CPU's");
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures").join(name)
}

#[test]
fn wrong_rounds_of_an_everlasting_ballot_are_caught() {
    for fault in [Fault::Generators, Fault::Short] {
        assert_caught(&fixture("everlasting-version-1.arrow"), fault, "a planted round");
    }
}

#[test]
fn verdict_accuses_no_one_on_a_devices_word() {
    assert_caught(&fixture("verdict/record"), Fault::Generators, "although each of its equations holds");
    assert_caught(&fixture("verdict/record"), Fault::Strict, "did not confirm an accusation");
}

#[test]
fn wrong_generators_and_links_of_a_shuffle_are_caught() {
    let folder = tempfile::tempdir().unwrap();
    let generate = |group: &str, count: u64| {
        let recipe =
            serde_json::json!({"kind": "verificatum", "group": group, "count": count, "faults": 0, "shape": {}});
        let (out, options) = (folder.path().join(group), Options { backend: Backend::Cpu, ..Options::default() });
        crate::generate(&serde_json::from_value(recipe).unwrap(), &out, &options, &Arc::default()).unwrap();
        out
    };
    let record = generate("p256", 200);
    assert_caught(&record, Fault::Lenient, "a planted generator");
    assert_caught(&record, Fault::Identities, "a planted generator");
    assert_caught(&record, Fault::Generators, "a batch of true equations failed");
    assert_caught(&generate("rfc3526-2048", 1), Fault::Identities, "a planted generator");
}
