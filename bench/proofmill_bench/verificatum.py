"""A shuffle of ciphertexts of width 1 in Verificatum's format: making it, and verifying it from the files."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import proofmill
from proofmill import verificatum
from proofmill_bench import records
from proofmill_bench.choices import Setup, Way
from proofmill_bench.measuring import Lap, Row, repeat, scratch

COUNTS = {"p256": 50_000, "rfc3526-3072": 500}
INPUTS = "protInfo.xml", "nizkp/FullPublicKey.bt", "nizkp/Ciphertexts.bt"


def run(setup: Setup) -> Iterator[Row]:
    for group, usual in COUNTS.items():
        for count in setup.sizes(usual):
            with scratch() as folder:
                proofmill.generate("verificatum", folder / "given", count=count, group=group, **setup.maker)
                for way in setup.job_ways:
                    yield from repeat(way, partial(_laps, folder / "given", group, count, way))


def _laps(given: Path, group: str, count: int, way: Way) -> Iterator[Lap]:
    info, key, ciphertexts = (given / name for name in INPUTS)
    with scratch() as folder:
        with Lap("shuffle, prove and check", group, count, "ciphertext") as proving:
            done = verificatum.shuffle(info, key, ciphertexts, folder / "out", ray=way.ray, **way.options)
        with Lap("verify", group, count, "ciphertext") as verifying:
            report = proofmill.verify(folder / "out", ray=way.ray, **way.options)
    records.note_report(verifying, way, report)
    proving.right = verifying.right = bool(report)
    share = 1 - done.checking_seconds / done.seconds
    seconds, cpu = share * proving.seconds, share * proving.cpu_seconds
    yield replace(proving, what="shuffle and prove", seconds=seconds, cpu_seconds=cpu, phases={})
    yield from (proving, verifying)
