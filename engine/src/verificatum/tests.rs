use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use proofmill_formats::verificatum::{GroupName, Info, Widths};
use proofmill_kernels::Group;
use proofmill_kernels::cpu::{self, Isa};
use proofmill_kernels::matrix::Processor;
use proofmill_kernels::secret::Randomness;

use super::setting::{Key, Setting};
use super::write::prove;
use crate::Result;
use crate::job::{Backend, Device, Local, Machine, Options, Remote, Seal, Session};
use crate::report::{Report, Verdict};
use crate::statement::tests::Sabotaged;

/// The report from a GPU that answers some of its calls with identities, and the number of calls.
fn verify_on_a_bad_gpu(backend: Backend, dead: Range<usize>) -> (Result<Report>, usize) {
    let (options, calls) = (Options { backend, threads: Some(1), ..Options::default() }, Arc::new(AtomicUsize::new(0)));
    let counter = Arc::clone(&calls);
    let open = move |group: &Group| {
        let (inner, calls) = (cpu::arithmetic(group, Isa::best())?, Arc::clone(&counter));
        Ok(Box::new(Sabotaged { inner, identity: group.identity(), calls, dead: dead.clone() }) as _)
    };
    let gpu = Device::new("gpu".to_owned(), Backend::Cuda, Processor::Cpu(Isa::best()), Box::new(open), Arc::default());
    let machine = Machine::with_devices(&options, Device::cpu(Isa::best(), Arc::default()), vec![gpu]).unwrap();
    let session = Session::new(options, Arc::default(), Box::new(Local::new(machine))).unwrap();
    let record =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures/verificatum/p256-w1-k3t2-gap-mix.tar.xz");
    (crate::verify(&record, &session), calls.load(Relaxed))
}

#[test]
fn a_gpus_wrong_sum_accuses_no_one() {
    let mut redone = 0;
    for call in (0..verify_on_a_bad_gpu(Backend::Auto, 0..0).1).step_by(23) {
        let report = verify_on_a_bad_gpu(Backend::Auto, call..call + 1).0.unwrap();
        assert_eq!(report.verdict, Verdict::Valid, "call {call}");
        redone += usize::from(report.warnings.iter().any(|warning| warning.contains("sums were not the CPU's")));
        assert!(!verify_on_a_bad_gpu(Backend::Cuda, call..call + 1).0.is_ok_and(|it| it.verdict != Verdict::Valid));
    }
    assert!(redone > 0);
}

/// Shuffles one ciphertext, and checks the proof against the input that `swap` leaves.
fn shuffle(session: &Session, swap: bool) -> Result<()> {
    let widths = Widths { width: 1, key_width: 1 };
    let info =
        Info::read(Info::write_for_one_party("Test", &GroupName::Curve("P-256".into()), widths).as_bytes()).unwrap();
    let setting = Setting::new((&info, ""), "default", 1, session.monitor())?;
    let power = |exponent: u8| setting.group.power(&setting.group.generator(), &exponent.into());
    let (key, inputs) = (Key { bases: vec![power(1)], values: vec![power(2)] }, [power(3), power(4)]);
    let checked = if swap { [power(4), power(3)] } else { inputs.clone() };
    let shuffled = prove(session, &setting, (&key, &inputs), &mut Randomness::system(), |shuffled, task| {
        shuffled.check(session, crate::shuffle::Task { inputs: &checked, ..task })
    });
    shuffled.map(drop)
}

#[test]
fn a_shuffle_that_fails_its_own_check_is_not_released() {
    let session = Session::local(Options { backend: Backend::Cpu, ..Options::default() }, Arc::default()).unwrap();
    shuffle(&session, false).unwrap();
    assert!(shuffle(&session, true).unwrap_err().to_string().contains("failed its own check"));
}

#[test]
fn secrets_do_not_leave_the_process_without_a_seal() {
    use proofmill_kernels::secret::{Ring, SecretBase, Secrets};
    let ((remote, queue), group) =
        (Remote::new(Arc::default(), Seal::default()), crate::groups::named("p256").unwrap());
    drop(queue);
    let session = Session::new(Options::default(), Arc::default(), Box::new(remote)).unwrap();
    let secret = Secrets::random(&Ring::new(group.order()), 1, &mut Randomness::system());
    let sent =
        crate::secret_powers::powers(&session, &group, None, &[(SecretBase::Fixed(&group.generator()), &secret)]);
    assert!(sent.is_err_and(|error| error.to_string().contains("unsealed")));
}
