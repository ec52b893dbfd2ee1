"""The constant-time kernels' bench cases, which check every result."""

import json

from proofmill import jobs
from support import run


def test_bench_checks_each_secret_kernel_in_each_group():
    rows = json.loads(run("bench", "secret", "--count", 2, "--runs", 1, "--json").stdout)["cases"]["secret"]
    assert len({(row["shape"], row["what"]) for row in rows}) == 24
    assert all(row["right"] and row["pows_each"] > 0 for row in rows)


def test_the_search_for_leaks_measures_each_kernel():
    order = {"group": "ristretto255", "count": 64, "leak_seconds": 1e9}
    figures = json.loads(jobs.run({"time-secrets": order}, {"backend": "cpu"}))["figures"]
    assert [(figure["constant_time"], figure["calls"]) for figure in figures] == [(True, 64)] * 3 + [(False, 64)]
