"""`proofmill bench`: the timing helper, the sweeps, failures, the file of results, plots and comparisons."""

import argparse
import dataclasses
import json
import time
from xml.etree import ElementTree

import pytest

import proofmill
import proofmill_bench
from proofmill import _native, bench_cli
from proofmill_bench import errands, kernels, measuring, plots, records, results, shapes, yardstick
from proofmill_bench.choices import Way
from proofmill_bench.measuring import Lap
from support import refusal, run

CPU = Way("cpu", 1, runs=3)


@pytest.fixture(autouse=True)
def quick_pows(monkeypatch):
    monkeypatch.setattr(yardstick, "ROUNDS", 1)


def bench(*arguments):
    """In this process."""
    bench_cli.add_command((parser := argparse.ArgumentParser()).add_subparsers())
    options = vars(parser.parse_args(["bench", *map(str, arguments)]))
    return options.pop("run")(**options)


def rows_of(*arguments, capsys):
    assert bench(*arguments, "--json") == 0
    return [row for rows in json.loads(capsys.readouterr().out)["cases"].values() for row in rows]


def scripted(seconds, wrong=(), way=CPU, what="work", size=10):
    """The row of a trial whose runs take these times. The first is the warm-up."""
    laps = (Lap(what, None, size, "row", each, each, right=run not in wrong) for run, each in enumerate(seconds))
    return measuring.repeat(dataclasses.replace(way, runs=len(seconds) - 1), lambda: [next(laps)])[0]


def save(path, *rows):
    path.write_text(json.dumps(results.begin() | {"cases": {"helios": rows}}))
    return path


def texts(picture):
    """matplotlib puts each text in a comment."""
    parser = ElementTree.XMLParser(target=ElementTree.TreeBuilder(insert_comments=True))
    return {comment.text.strip() for comment in ElementTree.parse(picture, parser).iter(ElementTree.Comment)}


def test_the_median_and_the_spread_leave_out_the_warm_up():
    row = scripted([100, 2, 1, 9])
    assert [row[name] for name in ("runs", "times", "seconds", "spread", "per_second")] == [3, [2, 1, 9], 2, 4, 5]
    assert scripted([100, 2])["spread"] is None


@pytest.mark.parametrize("wrong", [None, 0, 1, 3])
def test_every_run_is_checked(wrong):
    assert scripted([1, 1, 2, 3], [wrong])["right"] is (wrong is None)


@pytest.mark.parametrize(("seconds", "runs"), [(0.001, 25), (0.125, 8), (2, 3), (10, 2), (60, 1)])
def test_slow_work_gets_fewer_runs(seconds, runs, monkeypatch):
    now = [0]

    def work():
        now[0] += seconds

    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    row = measuring.measure(Way("cpu", 1), "work", None, 1, "row", work, lambda _: True)
    assert (row["runs"], row["seconds"]) == (runs, pytest.approx(seconds))


def test_sizes_back_ends_and_threads_are_swept(capsys):
    arguments = "--count", "2,1", "--backend", "cpu", "--backend", "portable", "--threads", "1,2", "--runs", 2
    rows = rows_of("electionguard-2.0-p256", *arguments, capsys=capsys)
    expected = [(24 * count, name, threads) for count in (1, 2) for name in ("cpu", "portable") for threads in (1, 2)]
    assert [(row["size"], row["backend"], row["threads"]) for row in rows] == expected
    assert (rows[2]["device"], rows[0]["speed_up"], rows[0]["runs"]) == ("cpu (portable)", 1, 2)
    for row in rows:
        assert row["pows_each"] > 0
        assert {name for name, seconds in row["phases"].items() if seconds} == {"reading", "hashing", "kernel"}


@pytest.mark.parametrize(
    ("name", "counts"), [("electionguard-1.0", ["selections"]), ("electionguard-2.0-p256", ["selections", "contests"])]
)
def test_units_are_those_that_the_report_counts(name, counts, tmp_path):
    records.RECORDS[name].write(tmp_path / "record", 1)
    report = proofmill.verify(tmp_path / "record")
    assert sum(report.counts[each] for each in counts) == records.RECORDS[name].unit[1]


def test_a_sweep_goes_up_in_tens(monkeypatch):
    setups = []
    monkeypatch.setitem(proofmill_bench.CASES, "helios", lambda setup: setups.append(setup) or [])
    assert bench("helios", "--sweep") == 0
    assert setups[0].sizes(1500, grows=False) == [10, 100, 1500]
    assert [way.backend for way in setups[0].cpu_ways] == ["cpu", "portable"]


@pytest.mark.parametrize(("case", "count"), [("matrix", 1), ("expansion", 3), ("convert", 6), ("mix-parties", 4)])
def test_cases_are_right(case, count, capsys):
    rows = rows_of(case, "--count", 2, "--runs", 1, "--backend", "cpu", capsys=capsys)
    assert [(row["case"], row["size"], row["right"]) for row in rows] == [(case, 2, True)] * count


def test_every_kind_is_generated(capsys):
    kinds = refusal("generate", "none", "out", "--count", 1).partition("among ")[2].split(", ")
    rows = rows_of("generate", "--count", 1, "--runs", 1, "--backend", "cpu", capsys=capsys)
    assert {row["shape"].partition(",")[0] for row in rows} == set(kinds)


@pytest.mark.parametrize(
    "order",
    [
        {"modular": {"operation": "power", "bits": 512, "rows": 2}},
        {"matrix": {"bits": 512, "coefficients": 9, "points": 2}},
        {"expansion": {"scheme": "tree", "levels": 4, "keys": 2}},
    ],
)
def test_a_kernel_that_does_nothing_is_caught(order, monkeypatch):
    assert kernels._measure(CPU, "work", "shape", 2, "row", order)["right"]

    class Idle:
        def __init__(self, order, way):
            self.answer = _native.Rig(order, json.dumps(way.options)).answer

        def run(self):
            return "{}"

    monkeypatch.setattr(kernels, "_rig", Idle)
    assert not kernels._measure(CPU, "work", "shape", 2, "row", order)["right"]


def test_a_bad_record_is_not_right(tampered):
    assert not records.audit(Way("cpu", 1, runs=1), tampered, "verify", None, 1, "ballot")["right"]


def test_every_job_runs_by_every_route(monkeypatch, capsys):
    def own(family, *jobs):
        return dataclasses.replace(shapes.FAMILIES[family][0], errands=jobs)

    chosen = [
        own("helios", errands.generate, errands.convert, errands.lookup),
        shapes.FAMILIES["belenios"][1],
        own("verificatum", errands.shuffle),
        own("mix", errands.route),
        own("riposte", errands.check_writes),
    ]
    monkeypatch.setitem(shapes.FAMILIES, "mix", chosen)
    rows = rows_of("shapes-mix", "--count", 2, "--runs", 1, "--backend", "cpu", capsys=capsys)
    jobs = {via: [row["what"] for row in rows if row["via"] == via] for via in ("python", "command", "service")}
    every = ["generate", "convert", "lookup", "verify", "shuffle", "route", "check writes"]
    assert jobs == {"python": every, "command": every, "service": ["cast", "check writes"]}
    assert all(row["peak_mib"] > 10 for row in rows if row["via"] == "command")


def test_exactly_the_faulty_items_must_be_blamed(tmp_path):
    record = records.RECORDS["verificatum"]
    first, second = record.write(tmp_path / "record", 4, faults=2)
    report = proofmill.verify(tmp_path / "record")
    lists = [first, second], [first], [first, second, "another"], []
    found = [errands.Written(record, 4, tmp_path, faulty, {}).is_judged(report) for faulty in lists]
    assert found == [True, False, False, False]


def test_growth_is_by_item():
    smaller, larger = {"size": 10, "cpu_seconds": 1, "peak_mib": 50}, {"size": 100, "cpu_seconds": 30, "peak_mib": 100}
    assert shapes.growth(larger, smaller) == {"time_growth": 3, "memory_growth": 0.2}


def test_work_on_another_device_is_an_error(election):
    with pytest.raises(proofmill.DeviceError, match="done by cpu"):
        records.note_report(Lap("", None, 1, ""), Way("cuda", 1), proofmill.verify(election, backend="cpu"))


@pytest.mark.parametrize(("wrong", "status"), [([], 2), ([1], 1)])
def test_a_failing_case_loses_nothing_else(wrong, status, tmp_path, monkeypatch, capsys):
    def failing(_):
        yield scripted([1, 1], wrong)
        raise RuntimeError("no more")

    monkeypatch.setitem(proofmill_bench.CASES, "mix", failing)
    arguments = "--count", 1, "--runs", 1, "--backend", "cpu", "--output", tmp_path / "out.json"
    assert bench("mix", "matrix", *arguments) == status
    found = json.loads((tmp_path / "out.json").read_text())
    assert {case: len(rows) for case, rows in found["cases"].items()} == {"mix": 1, "matrix": 1}
    assert (found["errors"], found["right"]) == ({"mix": "RuntimeError('no more')"}, False)
    assert "mix did not finish" in capsys.readouterr().err


def test_an_interrupt_keeps_the_rows_so_far(tmp_path, monkeypatch):
    def interrupted(_):
        yield scripted([1, 1])
        raise KeyboardInterrupt

    monkeypatch.setitem(proofmill_bench.CASES, "mix", interrupted)
    with pytest.raises(KeyboardInterrupt):
        bench("mix", "--output", tmp_path / "out.json")
    found = json.loads((tmp_path / "out.json").read_text())
    assert (len(found["cases"]["mix"]), list(found["errors"]), found["right"]) == (1, ["mix"], False)


def test_a_gpu_is_never_replaced(standin):
    assert "no usable GPU" in refusal("bench", "--backend", "cuda", env=standin | {"STANDIN_DEVICES": "0"})
    done = run("bench", "matrix", "--count", 1, "--runs", 1, "--json", env=standin | {"STANDIN_FAIL_LAUNCH": "12"})
    found = json.loads(done.stdout)
    assert (done.returncode, list(found["errors"])) == (2, ["matrix"])
    assert [row["backend"] for row in found["cases"]["matrix"]] == ["cpu"]


def test_plots_show_where_the_gpu_overtakes(tmp_path):
    rows, gpu = [], Way("cuda", 1)
    for size in 10, 1000:
        rows.append(scripted([1, size], size=size, what="$x^$"))
        rows.append(scripted([1, 100], way=gpu, size=size, what="$x^$") | {"share_of_ceiling": size / 2000})
    assert bench("--load", save(tmp_path / "saved.json", *rows), "--plots", tmp_path) == 0
    assert "$x^$: 100" in texts(tmp_path / "helios-crossover.svg")
    assert "50%" in texts(tmp_path / "helios-ceiling.svg")
    assert "rows a second" in texts(tmp_path / "helios-throughput.svg")
    assert plots.overtaking_size([{"size": 10**n, "lead": lead} for n, lead in enumerate([0.5, 2, 0.5])]) is None


def test_two_files_are_compared(tmp_path, capsys):
    times = {"a": [1, 1, 1], "b": [1, 8, 8], "c": [1, 3, 9], "d": [1, 1], "\x1b[2J": [1, 1, 1]}
    old = save(tmp_path / "old.json", *(scripted([1, 2, 6], what=what) for what in "abcdef"))
    rows = [scripted(seconds, what=what, way=Way("cpu", 2)) for what, seconds in times.items()]
    new = save(tmp_path / "new.json", *rows, scripted([1, 1, 1], [1], what="e"))
    assert [(row["speed_up"], row["change"]) for row in rows_of("--compare", old, new, capsys=capsys)] == [
        (4, "faster"),
        (0.5, "slower"),
        (pytest.approx(2 / 3), "within the spread"),
        (4, "too few runs"),
        (4, "wrong result"),
        (None, "only old"),
        (None, "only new"),
    ]
    assert bench("--compare", old, new) == 0
    assert r"\x1b[2J" in capsys.readouterr().out
    with pytest.raises(proofmill.UsageError, match="would be overwritten"):
        bench("--compare", old, new, "--output", new)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: "", "not JSON"),
        (lambda text: text[:-9], "not JSON"),
        (lambda text: "[" * 100_000, "not JSON"),
        (lambda text: "[]", 'lacks "format"'),
        (lambda text: text.replace("bench-1", "bench-2"), 'lacks "format"'),
        (lambda text: text.replace('"unit"', '"other"'), "'unit' is missing"),
        (lambda text: text.replace('"seconds": 7', '"seconds": "7"'), "row 1 of helios has a value of the wrong kind"),
        (lambda text: text.replace('"seconds": 7', '"seconds": NaN'), "row 1 of helios has a value of the wrong kind"),
        (lambda text: text.replace('"errors": {}', '"errors": 1'), "wrong kind"),
    ],
)
def test_another_file_is_refused(change, cause, tmp_path):
    good = save(tmp_path / "good.json", scripted([1, 7]))
    (tmp_path / "bad.json").write_text(change(good.read_text()))
    with pytest.raises(proofmill.InputError, match=f"bad.json is not a file of results.*{cause}"):
        bench("--compare", good, tmp_path / "bad.json")


@pytest.mark.parametrize("flag", ["--count=0", "--count=1,000", "--count=1,", "--runs=0", "--backend=cpu,gpu"])
def test_wrong_lists_are_refused(flag, capsys):
    with pytest.raises(SystemExit, match="2"):
        bench(flag)
    assert flag.partition("=")[0] in capsys.readouterr().err.splitlines()[-1]
