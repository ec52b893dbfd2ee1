"""Every kind of record, as people pass it on: zipped again, littered, or saved by an editor."""

import io
import json
import struct
import tarfile
import zipfile
from functools import cache
from pathlib import PurePosixPath

import pytest

import proofmill
from support import substance
from tiny import SHAPES, tiny

APPLE_DOUBLE = b"\0\x05\x16\x07\0\x02\0\0Mac OS X"
FOLDERS = [kind for kind in SHAPES if kind != "belenios"]
TEXT = (".json", ".jsonl", ".xml")


def outcome(path):
    return substance(proofmill.verify(path, allow_weak_group=True), "digest")


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """A kind's files, and their report."""

    @cache
    def make(kind, faults=0):
        record = tiny(kind, tmp_path_factory.mktemp(kind) / "record", faults=faults)
        files = {str(path.relative_to(record)): path.read_bytes() for path in record.rglob("*") if path.is_file()}
        report = outcome(record)
        assert report["verdict"] == ("invalid" if faults else "valid")
        return files or {"election.bel": record.read_bytes()}, report

    return make


def folder(files, out):
    for name, content in files.items():
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_bytes(content)
    return out


class Pipe(io.BytesIO):
    """Where it cannot seek, zipfile writes data descriptors."""

    def seek(self, *_):
        raise OSError


def windows_zip(files, out):
    with zipfile.ZipFile(pipe := Pipe(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(f"#lection (1)/{name}".replace("/", "\\"))
            entry.create_system = 0
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    (out := out / "RECORD.ZIP").write_bytes(pipe.getvalue().replace(b"#lection (1)", "Élection (1)".encode("cp437")))
    return out


def doubles(files):
    """The file in which macOS keeps the attributes of each file and folder."""
    paths = {path for name in files for path in [PurePosixPath("record", name), *PurePosixPath("record", name).parents]}
    return {str(path.with_name(f"._{path.name}")): APPLE_DOUBLE for path in sorted(paths) if path.name}


def finder_zip(files, out):
    with zipfile.ZipFile(out := out / "Archive.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.mkdir("__MACOSX")
        for name, content in doubles(files).items():
            archive.writestr(f"__MACOSX/{name}", content)
        for name, content in files.items():
            archive.writestr(f"record/{name}", content)
    return out


def macos_tar(files, out):
    with tarfile.open(out := out / "record.tgz", "w:gz") as archive:
        for name, content in (doubles(files) | {f"record/{name}": it for name, it in files.items()}).items():
            entry = tarfile.TarInfo(f"./{name}")
            entry.size, entry.pax_headers = len(content), {"SCHILY.xattr.com.apple.provenance": "\1\2\n"}
            archive.addfile(entry, io.BytesIO(content))
    return out


def littered(files):
    litter = {".DS_Store": b"\0\0\0\1Bud1", "Thumbs.db": b"\xd0\xcf\x11\xe0", "desktop.ini": b"[.ShellClassInfo]\r\n"}
    return files | {str(PurePosixPath(path).with_name(name)): it for path in files for name, it in litter.items()}


def shouted(files):
    return {str(path.with_suffix(path.suffix.upper())): files[str(path)] for path in map(PurePosixPath, files)}


@pytest.mark.parametrize("pack", [folder, windows_zip, finder_zip, macos_tar])
@pytest.mark.parametrize("kind", FOLDERS)
def test_packed_again_with_litter_and_upper_case_extensions(kind, pack, sample, tmp_path):
    files, report = sample(kind)
    assert outcome(pack(littered(shouted(files)), tmp_path)) == report


@pytest.mark.parametrize("kind", FOLDERS)
def test_a_bad_record_stays_bad(kind, sample, tmp_path):
    files, report = sample(kind, faults=1)
    found = outcome(windows_zip(littered(shouted(files)), tmp_path))
    assert (found["verdict"], found["checks"]) == ("invalid", report["checks"])


@pytest.mark.parametrize("kind", FOLDERS)
def test_a_readme_changes_at_most_the_warnings(kind, sample, tmp_path):
    files, report = sample(kind)
    found = outcome(folder(files | {"README.md": b"# Record", "SHA256SUMS": b"", "docs/notes.json": b"{}"}, tmp_path))
    assert found | {"warnings": []} == report | {"warnings": []}


def indented(name, content):
    return json.dumps(json.loads(content), indent="\t").encode() if name.endswith(".json") else content


EDITS = {
    "byte-order mark": lambda _, content: b"\xef\xbb\xbf" + content,
    "CRLF": lambda _, content: content.rstrip().replace(b"\n", b"\r\n") + b"\r\n",
    "indented": indented,
}
# The file whose bytes are hashed, and what is said if they change.
HASHED = {
    **{("electionguard-2.0", edit): ("manifest.json", "line ends, indentation or a byte-order mark") for edit in EDITS},
    ("helios", "indented"): ("election.json", "seems to have been reformatted"),
}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("kind", FOLDERS)
def test_saved_by_an_editor(kind, edit, sample, tmp_path):
    (files, report), (hashed, cause) = sample(kind), HASHED.get((kind, edit), (None, None))
    saved = {name: EDITS[edit](name, content) for name, content in files.items() if name.endswith(TEXT)}
    assert outcome(folder(files | {name: it for name, it in saved.items() if name != hashed}, tmp_path)) == report
    if hashed:
        found = outcome(folder(saved, tmp_path))
        assert found["verdict"] == "invalid"
        assert any(cause in text for text in [*found["warnings"], *(it["reason"] for it in found["failures"])])


@pytest.mark.parametrize("pack", [folder, windows_zip, finder_zip, macos_tar])
def test_a_packed_belenios_archive_is_named(pack, sample, tmp_path):
    with pytest.raises(proofmill.InputError, match=r"election\.BEL: .* give that file itself") as refusal:
        proofmill.verify(pack(littered(shouted(sample("belenios")[0])), tmp_path))
    assert "._" not in str(refusal.value)


def test_names_in_a_belenios_archive_are_exact(sample, tmp_path):
    files, report = sample("belenios")
    record = folder(shouted(files), tmp_path) / "election.BEL"
    assert outcome(record) == report
    # A space in the header's padding makes up for the capital in its checksum.
    head, _, tail = files["election.bel"].rpartition(b".data.json")
    record.write_bytes(head + b".data.Json" + tail.replace(b"\0" * 300, b"\0" * 299 + b" ", 1))
    proofmill.convert(record, tmp_path / "table.arrow")
    for path in record, tmp_path / "table.arrow":
        assert "archive.names" in [failure["check"] for failure in outcome(path)["failures"]]


@pytest.mark.parametrize("pack", [windows_zip, macos_tar])
def test_a_file_under_both_spellings_is_refused(pack, sample, tmp_path):
    files, _ = sample("verdict")
    with pytest.raises(proofmill.InputError, match="repeated path"):
        proofmill.verify(pack(files | shouted(files), tmp_path))


def test_a_submission_under_another_name_is_no_litter(sample, tmp_path):
    files, _ = sample("mix")
    submission = next(content for name, content in files.items() if name.startswith("inputs/"))
    found = outcome(folder(files | {"inputs/late.arrow.txt": submission}, tmp_path))
    assert (found["verdict"], "late.arrow.txt" in found["warnings"][0]) == ("incomplete", True)


def test_deflate64_is_named(sample, tmp_path):
    content = bytearray((record := windows_zip(sample("riposte")[0], tmp_path)).read_bytes())
    for place in 8, content.index(b"PK\1\2") + 10:
        struct.pack_into("<H", content, place, 9)
    record.write_bytes(content)
    with pytest.raises(proofmill.InputError, match=r"(?i)Deflate64.* unpack the zip and give the folder"):
        proofmill.verify(record)
