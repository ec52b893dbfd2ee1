//! Compiles the CUDA kernels with the nvcc that pip installed for `$PYO3_PYTHON`.
//!
//! Without one the outputs are empty, and the crate reports that it was built without CUDA.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// Prints the folder that holds nvcc or, if there is none, the folder where it would be.
const FIND_TOOLS: &str = "
import importlib.metadata, sysconfig
try:
    print(importlib.metadata.distribution('nvidia-cuda-nvcc').locate_file('nvidia/cu13/bin'))
except importlib.metadata.PackageNotFoundError:
    print(sysconfig.get_path('platlib') + '/nvidia/cu13/bin')
";

fn main() {
    println!("cargo::rerun-if-changed=cuda");
    println!("cargo::rerun-if-env-changed=PYO3_PYTHON");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let [ptx, cubin, report] = ["module.ptx", "module.cubin", "ptxas.txt"].map(|name| out.join(name));

    let Some(tools) = find_tools() else {
        for path in [ptx, cubin, report] {
            fs::write(path, "").expect("OUT_DIR is writable");
        }
        return;
    };
    // The seed fixes the symbol names, and NDEBUG keeps paths out of the output.
    let flags = ["-std=c++17", "-arch=compute_80", "-ptx", "-DNDEBUG", "--frandom-seed=1", "cuda/module.cu", "-o"];
    run(Command::new(tools.join("nvcc")).args(flags).arg(&ptx));
    let flags = ["-arch=sm_90", "-v", "module.ptx", "-o", "module.cubin"];
    let resources = run(Command::new(tools.join("ptxas")).args(flags).current_dir(&out));
    fs::write(report, resources).expect("OUT_DIR is writable");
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
