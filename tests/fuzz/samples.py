"""What each target starts from. A function fills a folder with samples: folders, archives or single files."""

import json
import lzma
import shutil
import struct
import tarfile
import tempfile
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

import proofmill
from forge import DIALECTS, belenios, forge, helios
from services import P256, configure
from support import ROOT
from tiny import SHAPES, tiny

FIXTURES = ROOT / "tests/fixtures"


def unpack(fixture, out, *inner):
    """Copies folders out of a fixture."""
    with tempfile.TemporaryDirectory() as whole:
        shutil.unpack_archive(FIXTURES / f"{fixture}.tar.xz", whole)
        for path in inner:
            shutil.copytree(Path(whole, path), out / f"{fixture}-{path}".replace("/", "-"))


def files(out, contents):
    (out := out / "files").mkdir()
    for name, content in contents.items():
        (out / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return out


def archives(out, kinds):
    with tempfile.TemporaryDirectory() as root:
        (folder := Path(root, "é" * 60)).mkdir()
        for name in "a.json", "b":
            (folder / name).write_text(name * 30)
        for kind in kinds:
            shutil.make_archive(out / "files" / kind, kind, root, folder.name)
        if "tar" in kinds:
            with tarfile.open(out / "files/gnu.tar", "w", format=tarfile.GNU_FORMAT) as gnu:
                gnu.add(folder, folder.name)
            tiny("belenios", out / "files/open-ended.bel")


def tables(out, extension):
    folder = files(out, {})
    for kind in "electionguard-2.0", "everlasting", "riposte":
        with tempfile.TemporaryDirectory() as root:
            proofmill.convert(tiny(kind, Path(root, "record")), folder / f"{kind}.{extension}")
    if extension == "parquet":
        # As other programs write it, with dictionaries and compression.
        pyarrow.parquet.write_table(pyarrow.parquet.read_table(folder / "riposte.parquet"), folder / "saved.parquet")


def paths(out):
    listings = {}
    for kind in SHAPES.keys() - {"belenios"}:
        with tempfile.TemporaryDirectory() as root:
            found = tiny(kind, Path(root, "record")).rglob("*")
            listings[kind] = "\n".join(str(path.relative_to(root)) for path in found if path.is_file())
    files(out, listings)


def values(out):
    document = '{"a": [1, -2.5e3, null, true, "\\u00e9\\n"], "b": {"c": {}}}'
    files(out, {"document": document, "number": str(3**60), "wide": str(2**4096 - 1), "hash": "A" * 43})


def elements(out):
    generators = {name: proofmill.Group(name, allow_weak_group=True).generator for name in proofmill.GROUPS}
    files(out, generators | {"g2": b"\xc0" + bytes(95), "gt": bytes(47) + b"\1" + bytes(528)})


def messages(out):
    folder = files(out, {"a.txt": "yes\r\nno\n", "a.csv": 'id;Message\n1;"a""b"\n;\n', "a.tsv": "message\nyes\n"})
    table = pa.table({"id": [1, 2], "message": pa.array(["yes", "no"]).dictionary_encode()})
    pyarrow.parquet.write_table(table, folder / "a.parquet")
    with pa.ipc.new_file(folder / "a.arrow", table.schema) as file:
        file.write_table(table)


def flight(out):
    def framed(**columns):
        batch, parts = pa.record_batch(columns), []
        for message in map(pa.ipc.read_message, [batch.schema.serialize(), batch.serialize(), batch.serialize()]):
            parts += [message.metadata.to_pybytes(), message.body.to_pybytes()]
        return b"".join(struct.pack("<H", len(part)) + part for part in parts)

    fixed = pa.array([[b"ab", b"cd"]] * 2, pa.list_(pa.binary(2), 2))
    nested = framed(a=[[{"x": 1, "y": True}], []], b=fixed)
    files(out, {"flat": framed(client=["a", "b"], data=[b"1", None]), "nested": nested})


def configuration(out):
    desks = {
        "a": P256 | {"byte_order": "little"},
        "b": {"kind": "reencryption", "group": ["17", "b", "2"], "key": "04"},
        "c": {"kind": "verdict", "state": "state"},
    }
    configure(out / "desks", desks, limits={"calls": 3, "queue_rows": 70000, "transfer_seconds": 2})
    configure(out / "tls", {}, tls={"certificate": "token", "key": "token"})


def equations(out):
    generator = proofmill.Group("p256").generator.hex()
    digest = {"digest": ["sha256", [{"constant": "00"}, {"column": [0, 33]}, {"column": [3, None]}]]}
    product = {"product": [1, [[2, [["01", [0]]]], [0, [["02", [0, 1]], ["01", []]]]]]}
    relation = {"elements": [0, 1], "constants": [generator], "scalars": [{"column": 2}, digest]}
    files(out, {"relation": json.dumps(relation | {"equations": [product, {"zero": [["01", [0]]]}]})})


def state(out):
    unpack("dpf-1", out, "square-root/0", "tree/0", "curve/0")
    unpack("anonpass-1", out, "service")
    with tarfile.open(FIXTURES / "anonpass-1.tar.xz") as fixture:
        files(out, {"credential": fixture.extractfile("credential").read()})
    unpack("cascades-version-1", out, "reencryption")


def forged_electionguard(out):
    for dialect in DIALECTS:
        forge(out / dialect, dialect)


def forged_belenios(out):
    belenios.Election({"shuffled": True}).write(out / "forged.bel")
    (out / "fixture.bel").write_bytes(lzma.decompress((FIXTURES / "belenios-3.0.bel.xz").read_bytes()))


def others(out):
    for kind in "verificatum", "mix", "everlasting", "riposte", "anonpass":
        tiny(kind, out / kind)
    for path in [*out.rglob("*")]:
        if path.is_file() and path.suffix not in (".xml", ".arrows", ".ballot", ".json"):
            path.unlink()


def record(kind, out):
    tiny(kind, out / "tiny")
    if kind == "belenios":
        belenios.Election({"shuffled": True}).write(out / "forged.bel")
    elif kind == "verificatum":
        shutil.copy(FIXTURES / "verificatum/p256-w1-k3t2-gap-mix.tar.xz", out)
    elif kind == "mix":
        unpack("cascades-version-1", out, "decryption/cascade")
    elif kind == "riposte":
        tiny(kind, out / "tree", scheme="tree")
        tiny(kind, out / "curve", scheme="curve", servers=2)
    elif kind == "verdict":
        tiny(kind, out / "elgamal", construction="elgamal")


TARGETS = {
    "tar": partial(archives, kinds=["tar"]),
    "compressed": partial(archives, kinds=["gztar", "xztar", "zstdtar"]),
    "zip": partial(archives, kinds=["zip"]),
    "arrow": partial(tables, extension="arrow"),
    "parquet": partial(tables, extension="parquet"),
    "paths": paths,
    "json": values,
    "elements": elements,
    "messages": messages,
    "flight": flight,
    "configuration": configuration,
    "equations": equations,
    "state": state,
    "read-electionguard": forged_electionguard,
    "read-belenios": forged_belenios,
    "read-helios": lambda out: helios.Election().write(out / "forged"),
    "read-others": others,
    **{f"verify-{kind}": partial(record, kind) for kind in SHAPES},
}
