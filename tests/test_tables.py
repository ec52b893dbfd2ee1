"""Converted records, and the table of verdicts."""

import random

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import proofmill
from support import ROOT, blamed, refusal, run, substance

FORMATS = ["arrow", "parquet"]


def read(path):
    return pq.read_table(path) if path.suffix == ".parquet" else pa.ipc.open_file(path).read_all()


def write(table, path):
    with (pq.ParquetWriter if path.suffix == ".parquet" else pa.ipc.new_file)(path, table.schema) as writer:
        writer.write_table(table)
    return path


@pytest.mark.parametrize("extension", FORMATS)
@pytest.mark.parametrize("name", ["election", "tampered"])
def test_converted_record_gets_the_same_report(name, extension, request, tmp_path):
    record, out = request.getfixturevalue(name), tmp_path / f"record.{extension}"
    assert run("convert", record, out).returncode == 0
    expected = substance(proofmill.verify(record), "digest")
    assert substance(proofmill.verify(out), "digest") == expected
    proofmill.convert(out, again := tmp_path / "again.arrow")
    assert substance(proofmill.verify(again, exact=True, checkpoint=tmp_path / "checkpoint"), "digest") == expected

    kept = {row["path"]: row["content"] for row in read(out).to_pylist() if row["content"] is not None}
    assert all(content == (record / path).read_bytes() for path, content in kept.items())
    assert "manifest.json" in kept
    assert sum(path.startswith("submitted_ballots/") for path in kept) == (name == "tampered")


@pytest.mark.parametrize("extension", FORMATS)
def test_table_edited_with_pyarrow_is_judged_as_it_stands(extension, election, tmp_path):
    proofmill.convert(election, out := tmp_path / f"record.{extension}")
    table = read(out)
    assert proofmill.verify(write(table, tmp_path / f"copy.{extension}"))
    rows = table.to_pylist()
    ballot = next(row["ballot"] for row in rows if row["ballot"] and row["ballot"]["id"] == "ballot-09")
    ballot["contests"][0]["selections"][0]["proof"]["branches"][0]["response"] = bytes(32)
    assert blamed(proofmill.verify(write(pa.Table.from_pylist(rows, table.schema), out))) == ["ballot-09"]


@pytest.mark.parametrize("extension", FORMATS)
def test_tables_of_version_1_open(extension):
    report = proofmill.verify(ROOT / f"tests/fixtures/table-version-1.{extension}")
    assert (report.verdict, report.counts["ballots"], report.result) == ("valid", 2, {"contest-1": {"option-1-1": 1}})


@pytest.mark.parametrize("extension", FORMATS)
def test_other_tables_are_refused(extension, election, tmp_path):
    proofmill.convert(election, out := tmp_path / f"record.{extension}")
    assert "exists" in refusal("convert", election, out)
    table, whole = read(out), out.read_bytes()
    newer = table.schema.set(0, table.schema.field(0).with_metadata({"proofmill.record": "2"}))
    assert "version 2" in refusal("verify", write(pa.Table.from_arrays(table.columns, schema=newer), out))
    assert "not a record" in refusal("verify", write(pa.table({"x": [1]}), out))
    out.write_bytes(whole[: len(whole) // 2])
    assert "incomplete copy" in refusal("verify", out)


def test_rows_that_no_conversion_writes_are_refused(tmp_path):
    table = read(ROOT / "tests/fixtures/table-version-1.arrow")

    def refusal_of(change):
        rows = table.to_pylist()
        change(next(row for row in rows if row["ballot"]))
        return refusal("verify", write(pa.Table.from_pylist(rows, table.schema), tmp_path / "table.arrow"))

    assert "not a ballot's path" in refusal_of(lambda row: row.update(path="tally.json"))
    assert "either a content or an item" in refusal_of(lambda row: row.update(content=b"{}"))
    assert "neither cast nor challenged" in refusal_of(lambda row: row["ballot"].update(state=3))
    assert "no selections" in refusal_of(lambda row: row["ballot"]["contests"][0].update(selections=[]))
    partial = {"data_c1": b"1", "data_c2": None}
    assert "only a part" in refusal_of(lambda row: row["ballot"]["contests"][0].update(partial))
    ballots = table["ballot"].combine_chunks()
    fields, columns = [*ballots.type, ballots.type["state"]], [*ballots.flatten(), ballots.field("state")]
    doubled = table.set_column(2, "ballot", pa.StructArray.from_arrays(columns, fields=fields, mask=ballots.is_null()))
    assert '"state" is unknown or repeated' in refusal("verify", write(doubled, tmp_path / "table.arrow"))


@pytest.mark.parametrize("extension", FORMATS)
def test_damaged_table_is_refused_or_keeps_its_tally(extension, tmp_path):
    whole, rng = (ROOT / f"tests/fixtures/table-version-1.{extension}").read_bytes(), random.Random(6)
    (out := tmp_path / "table").write_bytes(whole)
    result, refused = proofmill.verify(out).result, 0
    for _ in range(100):
        damaged = bytearray(whole)
        damaged[-rng.randrange(1, rng.choice([4000, len(whole)]))] ^= 1 << rng.randrange(8)
        out.write_bytes(damaged)
        try:
            report = proofmill.verify(out)
        except proofmill.InputError:
            refused += 1
        else:
            assert not report or report.result == result
    assert refused > 5


def test_verdicts_open_in_pandas_polars_and_duckdb(tampered, tmp_path):
    parquet, arrow = tmp_path / "verdicts.parquet", tmp_path / "verdicts.arrow"
    assert run("verify", tampered, "--verdicts", parquet).returncode == 1
    report = proofmill.verify(tampered, verdicts=arrow)
    query = "select item, verdict from read_parquet(?) order by item"
    rows = duckdb.execute(query, [str(parquet)]).fetchall()
    for frame in pl.read_parquet(parquet), pl.read_ipc(arrow), pd.read_parquet(parquet), pd.read_feather(arrow):
        assert list(zip(frame["item"], frame["verdict"], strict=True)) == rows
    assert len(rows) == 60
    assert [item for item, verdict in rows if verdict != "valid"] == blamed(report)
    assert pl.read_ipc(arrow).filter(item="ballot-21")["failed"].to_list() == [["4.E", "4.G"]]
