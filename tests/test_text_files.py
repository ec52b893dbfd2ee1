"""The text files that people write themselves give the same result however they are saved, or name the cause."""

import pyarrow.parquet as pq
import pytest

import proofmill
from proofmill import InputError, anonpass, dpf, mix
from services import configure
from support import refusal, run
from tiny import tiny

SAVED = {
    "byte-order mark and CRLF": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode(),
    "no last line break": lambda text: text.rstrip().encode(),
    "blank lines at the end": lambda text: f"{text}\n\n".encode(),
}
saved = pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)


@pytest.fixture
def mixed(tmp_path):
    """What comes out of a cascade that is given this file."""

    def through(name, content, **options):
        mix.init(cascade := tmp_path / "cascade", routers=1)
        mix.keys(cascade, tmp_path / "router", router=1)
        mix.keys(cascade, tmp_path / "receiver", receiver=1)
        (tmp_path / name).write_bytes(content)
        mix.encrypt(cascade, tmp_path / name, **options)
        mix.step(cascade, tmp_path / "router")
        return sorted(mix.decrypt(cascade, tmp_path / "receiver").messages.to_list())

    return through


@saved
@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("a.txt", "no\noui, ça\n", {}),
        ("a.csv", 'id,Vote\n1,no\n  \n2,"oui, ça"\n', {"column": "vote"}),
        ("A.CSV", "id;vote\n1;no\n;\n2;oui, ça\n", {"column": "vote"}),
    ],
)
def test_messages(name, text, options, save, mixed):
    assert mixed(name, save(text), **options) == ["no", "oui, ça"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"id,vote\r\n1,no\r\n2,oui, non\r\n", "line 3 has 3 cells, and the header has 2"),
        (b"id,vote\n1\n2,no\n", "line 2 has 1 cells"),
        ("id,vote\n1,no\n".encode("utf-16"), "not UTF-8"),
        ("id,vote\n1,ça\n".encode("cp1252"), "not UTF-8"),
        (b"Results\nid,vote\n1,no\n", "one of its columns: Results"),
    ],
)
def test_messages_that_could_be_misread(content, cause, mixed):
    with pytest.raises(InputError, match=cause):
        mixed("a.csv", content, column="vote")


@saved
def test_trackers(save, tmp_path):
    record, verdicts = tiny("electionguard-2.0", tmp_path / "record", challenged=0), tmp_path / "verdicts.parquet"
    proofmill.verify(record, verdicts=verdicts)
    (tmp_path / "list").write_bytes(save("".join(f" {it}\n" for it in pq.read_table(verdicts)["tracker"].to_pylist())))
    done = run("lookup", record, "--file", tmp_path / "list", "--json")
    assert (done.returncode, done.stdout.count('"standing": "counted"')) == (0, 2)


@saved
def test_keys(save, tmp_path):
    epoch = dpf.Epoch.create(tmp_path / "epoch.json", tmp_path / "secret", cells=4)
    epoch.create_server(tmp_path / "clean", 0, tmp_path / "secret")
    fingerprint = anonpass.fingerprint(public := anonpass.create(tmp_path / "service", "test"))
    for file in tmp_path / "epoch.json", tmp_path / "secret", public:
        file.write_bytes(save(file.read_text()))
    dpf.Epoch(tmp_path / "epoch.json").create_server(tmp_path / "saved", 0, tmp_path / "secret")
    assert (tmp_path / "saved/table").read_bytes() == (tmp_path / "clean/table").read_bytes()
    assert anonpass.fingerprint(public) == fingerprint


def test_a_mistake_in_the_configuration_is_given_its_line(tmp_path):
    (configure(tmp_path, {}) / "service.json").write_text('{"version": 1,\n"limits": {\n"calls": "10"}}')
    assert 'invalid type: string "10", expected usize at line 3' in refusal("serve", tmp_path)
