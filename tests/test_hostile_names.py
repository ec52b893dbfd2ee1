"""A name that holds markup, a formula or terminal escapes stays text in every output of every election format."""

import json
import zipfile

import pyarrow.parquet as pq
import pytest

import proofmill
from forge import belenios, helios
from proofmill import everlasting
from support import Page, run

NAME = '=1+1<script>alert(1)</script><b title="x">&amp;\x1b[2J\x9b2J\x7f\r\u202e\U0001f5f3'
SHOWN = r'=1+1<script>alert(1)</script><b title="x">&amp;\x1b[2J\x9b2J\x7f\r\u202e' + "\U0001f5f3"


def is_plain(text):
    return text.replace("\n", "").isprintable()


def in_electionguard(folder):
    """Both ballots have a false proof, so names are in the failures too."""
    proofmill.generate("electionguard-2.0", record := folder / "record", count=2, faults=2, group="p256", contests=1)
    names = "option-1-1", "ballot-1", json.loads((record / "manifest.json").read_text())["election_scope_id"]
    for file in record.rglob("*.json"):
        text = file.read_text()
        for name in names:
            text = text.replace(f'"{name}"', json.dumps(NAME))
        file.write_text(text)
    return record


def in_belenios(folder):
    def rename(election):
        first, *others, shuffled = election["questions"]
        labels = {"answers": [NAME, "Bo"], "question": NAME}
        return election | {"name": NAME, "questions": [first | labels, *others, shuffled | {"value": labels}]}

    return belenios.Election({"shuffled": True, "election/json": rename}).write(folder / "a.bel")


def in_helios(folder):
    def rename(election):
        first, *others = election["questions"]
        labels = {"answers": [NAME, *first["answers"][1:]], "question": NAME}
        return election | {"name": NAME, "questions": [first | labels, *others]}

    return helios.Election({"election": rename}).write(folder / "record")


def in_everlasting(folder):
    weak = {"group": "everlasting-1024"}
    roll = [everlasting.register(folder / "credential", **weak)]
    everlasting.prepare(folder / "open", roll, election=NAME, options=[NAME, "no"], **weak)
    ballot = everlasting.Election(folder / "open").cast(folder / "credential", NAME)
    everlasting.collect(folder / "open", folder / "closed", [ballot], close=True)
    return folder / "closed"


@pytest.mark.parametrize("make", [in_electionguard, in_belenios, in_helios, in_everlasting])
def test_a_name_stays_text(make, tmp_path):
    record, html, table = make(tmp_path), tmp_path / "page.html", tmp_path / "verdicts.parquet"
    summary = run("verify", record, "--html", html, "--verdicts", table).stdout
    as_json, rows, page = run("verify", record, "--json").stdout, pq.read_table(table).to_pylist(), Page(html)
    lookup = run("lookup", record, rows[0]["tracker"]).stdout
    assert [is_plain(text) for text in (summary, as_json, lookup, html.read_bytes().decode())] == [True] * 4
    report = proofmill.Report.from_json(as_json)
    assert NAME in dict(report.tally[0].counts)
    assert any(line.endswith(f"  {SHOWN}") for line in summary.splitlines())
    assert (f"Election  {SHOWN}" in lookup, "MISSING" in lookup) == (True, False)
    assert (SHOWN in page.parts, page.tags & {"script", "b"}, "title" in page.attributes) == (True, set(), False)
    failed = [line for line in summary.splitlines() if line.startswith(f"  {SHOWN} / ")]
    assert bool(failed) == (make is in_electionguard)
    # A table has typed strings, which nothing runs, so it has the record's own.
    assert (NAME in [row["item"] for row in rows]) == (make is in_electionguard)


def test_the_file_of_further_failures_is_ascii(tmp_path):
    record = in_electionguard(tmp_path)
    [folder] = record.glob("encrypted_ballots/*")
    # Failures are sorted, so those of a ballot whose name starts with z come after the 10,000 others.
    with zipfile.ZipFile(tmp_path / "record.zip", "w") as archive:
        for file in record.rglob("*.json"):
            archive.writestr(
                str(file.relative_to(record)), file.read_text().replace('"ballot-2"', json.dumps(f"z{NAME}"))
            )
        for number in range(10_000):
            archive.writestr(f"{folder.relative_to(record)}/eballot-{number}.json", "{}")
    proofmill.verify(tmp_path / "record.zip", failures=tmp_path / "more.jsonl")
    text = (tmp_path / "more.jsonl").read_bytes().decode("ascii")
    assert is_plain(text)
    assert any(NAME in json.loads(line)["item"] for line in text.splitlines())
