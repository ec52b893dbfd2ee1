"""An instrumented copy of the tree. The product itself has no switch that could turn a check off."""

import json
import os
import re
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path

from . import sites

# An equation is stated in one place and judged in another, so it carries its site from one to the other.
CARRIES = [
    (r"(?<=struct Equation \{)", " pub site: usize,"),
    (r"(?<=push\(Equation \{)", " site: crate::switch::stated(),"),
]
PATCHES = {
    "engine/src/statement/mod.rs": [
        *CARRIES,
        (
            r"(?<=pub fn holds\(&self, equation: EquationId\) -> Option<bool> \{)",
            " let site = self.statement.equations[equation.0].site;"
            " self.truly_holds(equation).map(|holds| crate::switch::ruling(site, holds)) }"
            " fn truly_holds(&self, equation: EquationId) -> Option<bool> {",
        ),
    ],
    "engine/src/verdict/claim.rs": CARRIES,
    "engine/src/verdict/batch.rs": [
        (
            r"(?=let found = Flaw::Equation\(equation as usize\);)",
            "if crate::switch::ruling(claims[claim as usize].equations[equation as usize].site, false) { continue; } ",
        )
    ],
}

# The tests spend their time in the kernels, so optimising the rest would cost more than it saves.
BUILD = [
    *("cargo", "build", "--release", "--locked", "--lib", "--tests", "--message-format=json"),
    *("--package=proofmill-python", "--package=proofmill-engine"),
    "--config=profile.release.package.proofmill-engine.opt-level=0",
    "--config=profile.release.package.proofmill-engine.incremental=true",
    "--config=profile.release.package.proofmill-python.opt-level=0",
]


def copy(root, scratch, found):
    """Writes only what has changed, so that a second build is quick."""
    by_file = defaultdict(list)
    for site in found:
        by_file[site.file].append(site)
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "-z"]
    names = subprocess.check_output(listing, cwd=root, text=True).split("\0")
    contents = {name: (root / name).read_bytes() for name in names if (root / name).is_file()}
    for name, own in by_file.items():
        contents[name] = sites.instrument(contents[name], own)
    for name, patches in PATCHES.items():
        for place, insertion in patches:
            contents[name], count = re.subn(place.encode(), insertion.encode(), contents[name])
            if count != 1:
                raise LookupError(f"{name} has {count} places like {place}: bring PATCHES up to date")
    for crate in {name.partition("/")[0] for name in by_file}:
        contents[f"{crate}/src/lib.rs"] += b"mod switch;\n"
        contents[f"{crate}/src/switch.rs"] = Path(__file__).with_name("switch.rs").read_bytes()
    for stale in scratch.glob("tests/**/*.py"):
        if str(stale.relative_to(scratch)) not in contents:
            stale.unlink()
    for name, content in contents.items():
        if not (path := scratch / name).exists() or path.read_bytes() != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            if (root / name).exists():
                shutil.copymode(root / name, path)


def build(scratch):
    """Builds the native module, and returns the program with the engine's own tests."""
    command = [*BUILD, f"--target-dir={scratch / 'target'}"]
    env = os.environ | {"PYO3_BUILD_EXTENSION_MODULE": "1"}
    built = subprocess.run(command, cwd=scratch, env=env, stdout=subprocess.PIPE)
    messages = [json.loads(line) for line in built.stdout.splitlines()]
    if built.returncode:
        notes = (it["message"] for it in messages if it["reason"] == "compiler-message")
        raise SystemExit("".join(note["rendered"] for note in notes if note["level"] == "error"))
    programs = {it["target"]["name"]: it["executable"] for it in messages if it.get("executable")}
    shutil.copy(scratch / "target/release/libproofmill_native.so", scratch / "engine/python/proofmill/_native.abi3.so")
    return programs["proofmill_engine"]
