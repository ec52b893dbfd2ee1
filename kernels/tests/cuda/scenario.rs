//! Runs a test in child processes that find the stand-in driver. A process loads a driver only once.

use std::env;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use proofmill_kernels::cuda::{self, Gpu};
use serde_json::Value;

pub const BOTH_ORDERS: [&str; 2] = ["", "REVERSE=1"];
const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/sort.ptx"));
const CHILD: &str = "PROOFMILL_TEST_CHILD";

/// A test whose body runs once for each list of `NAME=value` settings of the stand-in, without their `STANDIN_`.
macro_rules! scenario {
    ($name:ident, $machines:expr, $body:expr) => {
        #[test]
        fn $name() {
            $crate::scenario::run(concat!(module_path!(), "::", stringify!($name)), &$machines, $body);
        }
    };
}

/// Whether there are kernels to test. Where the build was meant to have them, their absence is a failure.
pub fn built_with_cuda() -> bool {
    if PTX.is_empty() {
        let meant = cfg!(all(target_os = "linux", target_arch = "x86_64")) && option_env!("PYO3_PYTHON").is_some();
        assert!(!meant, "built without CUDA: install the pinned cuda-toolkit for the Python that PYO3_PYTHON names");
        assert!(cuda::survey().unusable[0].reason.contains("built without CUDA"));
        skip("built without CUDA; set PYO3_PYTHON to a Python that has nvcc");
    }
    !PTX.is_empty()
}

/// Writes past the test harness, which would hide `eprintln!`.
pub fn skip(why: &str) {
    std::io::Write::write_all(&mut std::io::stderr(), format!("skipped: {why}\n").as_bytes()).unwrap();
}

/// The stand-in's library, built if need be.
static STANDIN: LazyLock<PathBuf> = LazyLock::new(|| {
    let built = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/standin/build.sh")).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    PathBuf::from(String::from_utf8(built.stdout).unwrap().trim_end()).join("libcuda.so").canonicalize().unwrap()
});

/// Two settings are ours, not the stand-in's: `LIBRARY=none` leaves the driver out, and `LIBRARY=empty` puts a library
/// without functions in its place.
pub fn run(test: &str, machines: &[&str], body: impl Fn()) {
    if env::var_os(CHILD).is_some() {
        return body();
    }
    if !built_with_cuda() {
        return;
    }
    let (program, (_, test)) = (env::current_exe().unwrap(), test.split_once("::").unwrap());
    for machine in machines {
        let folder = tempfile::tempdir().unwrap();
        let library = folder.path().join("libcuda.so");
        match *machine {
            "LIBRARY=none" => {}
            "LIBRARY=empty" => {
                let compiler = Command::new("cc").args(["-shared", "-xc", "/dev/null", "-o"]).arg(library).status();
                assert!(compiler.unwrap().success());
            }
            _ => symlink(&*STANDIN, library).unwrap(),
        }
        let mut child = Command::new(&program);
        child.args([test, "--exact", "--nocapture"]).env_clear().env(CHILD, "1").env("LD_LIBRARY_PATH", folder.path());
        child.env("STANDIN_STATISTICS", folder.path().join("statistics"));
        for (name, value) in machine.split_whitespace().map(|setting| setting.split_once('=').unwrap()) {
            child.env(format!("STANDIN_{name}"), value);
        }
        let output = child.output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        // A fault while freeing memory reaches no caller, but the stand-in prints it.
        let faultless = !text.contains("stand-in driver:") || machine.contains("FAIL_LAUNCH");
        assert!(output.status.success() && text.contains("1 passed") && faultless, "with [{machine}]:\n{text}");
        print!("{text}");
    }
}

pub fn gpu() -> Gpu {
    let survey = cuda::survey();
    assert_eq!(survey.unusable, []);
    survey.usable[0].clone()
}

/// What the stand-in has recorded of each launch so far.
pub fn launches() -> Vec<Value> {
    let lines = std::fs::read_to_string(env::var("STANDIN_STATISTICS").unwrap()).unwrap();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
