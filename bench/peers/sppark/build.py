"""Compiles msm.cu into the file that the argument names. Run it with the Python that has nvcc."""

import importlib.metadata
import json
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent


def crate_folders() -> dict[str, Path]:
    """Where cargo keeps the sources of the crates that Proofmill itself locks."""
    command = ["cargo", "metadata", "--locked", "--format-version=1"]
    packages = json.loads(subprocess.check_output(command, cwd=HERE.parents[2]))["packages"]
    return {package["name"]: Path(package["manifest_path"]).parent for package in packages}


def build(program: Path) -> None:
    toolkit = Path(str(importlib.metadata.distribution("nvidia-cuda-nvcc").locate_file("nvidia/cu13")))
    crates = crate_folders()
    sppark, blst = crates["sppark"] / "sppark", crates["blst"] / "blst"
    program.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        # sppark finishes a sum on the host, with blst's field. It gets the fastest one, as its own build would pick.
        field = ["-D__ADX__"] if platform.machine() == "x86_64" else []
        sources = [blst / "src/server.c", blst / "build/assembly.S"]
        subprocess.run(["cc", "-O2", "-fno-builtin", "-fPIC", *field, "-c", *sources], cwd=scratch, check=True)
        targets = ["-gencode=arch=compute_90,code=sm_90", "-gencode=arch=compute_80,code=compute_80"]
        flags = ["-std=c++17", "-O2", "-DNDEBUG", "-DTAKE_RESPONSIBILITY_FOR_ERROR_MESSAGE", *field, *targets]
        folders = [f"-I{sppark}", f"-I{blst / 'src'}", f"-L{toolkit / 'lib'}"]
        # The machine that runs the program needs only its driver and a C library.
        linking = ["-cudart=static", "-Xcompiler=-static-libstdc++,-static-libgcc"]
        inputs = [HERE / "msm.cu", sppark / "util/all_gpus.cpp", *Path(scratch).glob("*.o")]
        subprocess.run([toolkit / "bin/nvcc", *flags, *folders, *linking, *inputs, "-o", program], check=True)


if __name__ == "__main__":
    build(Path(sys.argv[1]))
