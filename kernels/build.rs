//! Compiles the CUDA kernels with the nvcc that pip installed for `$PYO3_PYTHON`.
//!
//! Without one the outputs are empty, and the crate reports that it was built without CUDA.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::{env, fs, iter, thread};

/// Prints the folder that holds nvcc or, if there is none, the folder where it would be.
const FIND_TOOLS: &str = "
import importlib.metadata, sysconfig
try:
    print(importlib.metadata.distribution('nvidia-cuda-nvcc').locate_file('nvidia/cu13/bin'))
except importlib.metadata.PackageNotFoundError:
    print(sysconfig.get_path('platlib') + '/nvidia/cu13/bin')
";

/// The files in `cuda/` that `src/cuda/modules.rs` embeds, the slowest to compile first.
const MODULES: [&str; 9] = [
    "curves/p384",
    "modp",
    "curves/bls12_381",
    "curves/p256",
    "curves/edwards25519",
    "sort",
    "scan",
    "matrix",
    "expansion",
];

fn main() {
    println!("cargo::rerun-if-changed=cuda");
    println!("cargo::rerun-if-env-changed=PYO3_PYTHON");
    let (tools, modules) = (find_tools(), Mutex::new(MODULES.into_iter()));
    let next = || modules.lock().expect("nothing panics under the lock").next();
    let jobs = env::var("NUM_JOBS").ok().and_then(|jobs| jobs.parse().ok()).unwrap_or(1);
    thread::scope(|scope| {
        for _ in 0..MODULES.len().min(jobs) {
            scope.spawn(|| iter::from_fn(next).for_each(|module| compile(module, tools.as_deref())));
        }
    });
}

/// Writes a module's PTX, its code for sm_90, and what ptxas says of its registers.
fn compile(module: &str, tools: Option<&Path>) {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let source = Path::new("cuda").join(module).with_extension("cu");
    let name = Path::new(source.file_name().expect("a module has a name"));
    let [ptx, cubin, report] = ["ptx", "cubin", "txt"].map(|extension| name.with_extension(extension));
    let Some(tools) = tools else {
        fs::remove_file(out.join(name.with_extension("d"))).ok();
        for name in [ptx, cubin, report] {
            fs::write(out.join(name), "").expect("OUT_DIR is writable");
        }
        return;
    };
    let inputs = out.join(name.with_extension("d"));
    if is_fresh(&out.join(&report), &inputs).is_some_and(|fresh| fresh) {
        return;
    }
    fs::remove_file(out.join(&report)).ok();
    // C++20 is the newest that this nvcc knows. It has not heard of GCC 16, which here only preprocesses: no host code
    // is made. The seed fixes the symbol names, and NDEBUG keeps paths out of the output.
    let flags =
        ["-std=c++20", "-allow-unsupported-compiler", "-arch=compute_80", "-ptx", "-DNDEBUG", "--frandom-seed=1", "-I"];
    let sppark = env::var_os("DEP_SPPARK_ROOT").expect("sppark's build script names its headers");
    let mut nvcc = Command::new(tools.join("nvcc"));
    run(nvcc.args(flags).arg(sppark).arg(source).args(["-MD", "-MF"]).arg(inputs).arg("-o").arg(out.join(&ptx)));
    let mut ptxas = Command::new(tools.join("ptxas"));
    let resources = run(ptxas.args(["-arch=sm_90", "-v"]).arg(ptx).arg("-o").arg(cubin).current_dir(&out));
    fs::write(out.join(report), resources).expect("OUT_DIR is writable");
}

/// Whether `output` is newer than this script and every file in the list that nvcc last wrote.
fn is_fresh(output: &Path, inputs: &Path) -> Option<bool> {
    let modified = |path: &Path| fs::metadata(path).and_then(|file| file.modified()).ok();
    let (made, inputs) = (modified(output)?, fs::read_to_string(inputs).ok()?);
    let inputs = inputs.split_whitespace().skip_while(|word| !word.ends_with(':')).skip(1).filter(|&word| word != "\\");
    Some(inputs.chain(["build.rs"]).all(|input| modified(Path::new(input)).is_some_and(|changed| changed < made)))
}

fn find_tools() -> Option<PathBuf> {
    if env::var("CARGO_CFG_TARGET_OS").ok()? != "linux" {
        return None;
    }
    let answer = Command::new(env::var_os("PYO3_PYTHON")?).args(["-c", FIND_TOOLS]).output().ok()?;
    let tools = Path::new(str::from_utf8(&answer.stdout).ok()?.trim_end());
    let nvcc = tools.join("nvcc");
    // A missing file counts as changed, so a toolkit that is installed later is noticed.
    println!("cargo::rerun-if-changed={}", nvcc.display());
    if !nvcc.is_file() {
        println!("cargo::warning=building without CUDA: the Python that PYO3_PYTHON names has no nvcc");
        return None;
    }
    Some(tools.to_owned())
}

/// Runs a compiler and returns its diagnostics.
fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let diagnostics = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "{command:?} failed:\n{diagnostics}");
    diagnostics
}
