"""A shuffle of ciphertexts of width 1 in Verificatum's format: making it, and verifying it from the files."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import proofmill
from proofmill import verificatum
from proofmill_bench.choices import Row, Setup
from proofmill_bench.yardstick import pow_seconds

COUNTS = {"p256": 50_000, "rfc3526-3072": 500}


def run(setup: Setup) -> Iterator[Row]:
    for group, usual in COUNTS.items():
        with tempfile.TemporaryDirectory(prefix="proofmill-bench-") as folder:
            given, count = Path(folder, "given"), setup.size(usual)
            proofmill.generate("verificatum", given, count=count, group=group, **setup.best)
            ways = [setup.cpu, *[setup.best] * setup.has_gpu, *[setup.best | {"ray": setup.ray}] * bool(setup.ray)]
            for index, options in enumerate(ways):
                for row in _measure(given, Path(folder, str(index)), count, options):
                    yield {"group": group, "ciphertexts": count} | row


def _measure(given: Path, out: Path, count: int, options: dict[str, Any]) -> Iterator[Row]:
    def row(job: str, seconds: float, cpu: float, right: bool) -> Row:
        here = options["backend"] != "cuda" and "ray" not in options
        return {
            "job": job,
            "backend": options["backend"] + " on Ray" * ("ray" in options),
            "seconds": seconds,
            "cpu_us_each": 1e6 * cpu / count if here else None,
            "pows_each": cpu / count / one_pow if one_pow and here else None,
            "right": right,
        }

    one_pow, inputs = pow_seconds(), ["protInfo.xml", "nizkp/FullPublicKey.bt", "nizkp/Ciphertexts.bt"]
    info, key, ciphertexts = (given / name for name in inputs)
    start = time.process_time()
    done = verificatum.shuffle(info, key, ciphertexts, out, **options)
    middle = time.process_time()
    report = proofmill.verify(out, **options)
    proving, verifying = middle - start, time.process_time() - middle
    unchecked = 1 - done.checking_seconds / done.seconds
    yield row("shuffle and prove", done.seconds * unchecked, proving * unchecked, bool(report))
    yield row("the same, checked", done.seconds, proving, bool(report))
    yield row("verify", report.seconds, verifying, bool(report))
