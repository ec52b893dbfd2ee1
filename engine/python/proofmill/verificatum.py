"""Shuffling ciphertexts in Verificatum's format. `proofmill.verify` audits such a proof directory."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from proofmill import jobs
from proofmill.arguments import command, json_flag, number, ray_flag, weak_group_flag
from proofmill.jobs import Backend, StrPath, Watcher
from proofmill.terminal import json_lines, print_lines, progress_bar, warning_lines


@dataclass(frozen=True)
class Shuffled:
    ciphertexts: int
    backend: str
    seconds: float
    checking_seconds: float
    """The part of that time that went into checking the inputs and the proof."""
    warnings: list[str]


def shuffle(
    info: StrPath,
    key: StrPath,
    ciphertexts: StrPath,
    out: StrPath,
    *,
    auxsid: str = "default",
    width: int | None = None,
    allow_weak_group: bool = False,
    backend: Backend = "auto",
    threads: int | None = None,
    devices: Sequence[int] = (),
    ray: bool | str = False,
    progress: Watcher | None = None,
) -> Shuffled:
    """Re-encrypt and permute a list of ciphertexts, prove it, check the proof, and write it to `out`.

    `info` is the protocol info file, and `key` and `ciphertexts` are byte trees. `out` is a new folder or archive, and
    gets `protInfo.xml` and `nizkp/`. `width` overrides that of `info`.
    """
    paths = {"info": info, "key": key, "ciphertexts": ciphertexts, "out": out}
    order = {name: jobs.path(path) for name, path in paths.items()} | {"auxsid": auxsid, "width": width}
    options = jobs.options(backend, threads, devices, allow_weak_group=allow_weak_group)
    return Shuffled(**json.loads(jobs.run({"verificatum": order}, options, ray, progress, secret=True)))


def _shuffle(as_json: bool, **options: Any) -> int:
    with progress_bar() as progress:
        done = shuffle(progress=progress, **options)
    line = f"{done.ciphertexts:,} ciphertexts shuffled, and the proof checked."
    print_lines(json_lines(done) if as_json else [line, *warning_lines(done.warnings)])
    return 0


def add_command(commands: Any) -> None:
    sub = command(commands, "verificatum", _shuffle, "shuffle Verificatum's ciphertexts, and write a proof directory")
    sub.add_argument("info", metavar="INFO", help="the protocol info file, protInfo.xml")
    sub.add_argument("key", metavar="KEY", help="the public key, as a byte tree")
    sub.add_argument("ciphertexts", metavar="CIPHERTEXTS", help="the list, as a byte tree")
    sub.add_argument("out", metavar="OUT", help="a new folder or archive, which gets protInfo.xml and nizkp/")
    sub.add_argument("--auxsid", default="default", metavar="NAME", help="this run's label (default: default)")
    number(sub, "--width", None, "plaintexts in a ciphertext (default: as in INFO)")
    weak_group_flag(sub)
    json_flag(sub)
    ray_flag(sub)
