"""Verificatum's own proofs, our shuffles, and files as they reach an auditor."""

import hashlib
import json
import re
import shutil

import pytest

import proofmill
from forge.verificatum import SAFE, MixNet, leaf, node, number
from proofmill import verificatum
from support import ROOT, refusal, report_of, run, shards_run, substance

FIXTURES = ROOT / "tests/fixtures/verificatum"
MIX, PRECOMPUTED = "p256-w1-k3t2-gap-mix", "p256-w1-precomp-shuffle"
WEAK = {"ext-modp512-w3", "ext-p192-w3"}
REASONS = {
    "bad-reply-kB7-plus-one": [("shuffle.B", "party 1 / row 7")],
    "bad-reply-kB-errors-cancel": [("shuffle.B", "party 1 / row 3"), ("shuffle.B", "party 1 / row 9")],
    "bad-published-output-differs": [("output", "ShuffledCiphertexts.bt")],
    "bad-reply-trailing-byte": [("format", "party 1")],
    "bad-reply-kE3-plus-q": [("range", "party 1 / row 3")],
}


def found(report):
    return [(failure.check, failure.item) for failure in report.failures]


def unpack(name, folder):
    shutil.unpack_archive(FIXTURES / f"{name}.tar.xz", folder)
    return folder / name


def edit(path, change):
    path.write_bytes(change(path.read_bytes()))


def inputs_of(record):
    return record / "protInfo.xml", record / "nizkp/FullPublicKey.bt", record / "nizkp/Ciphertexts.bt"


@pytest.fixture
def mix(tmp_path):
    return unpack(MIX, tmp_path)


def test_published_directories_get_their_verdicts(verificatum_verdicts):
    for path, verdict in verificatum_verdicts.items():
        name = path.name.removesuffix(".tar.xz")
        report = proofmill.verify(path, allow_weak_group=name in WEAK)
        assert (report.verdict, found(report)) == (verdict, REASONS.get(name, found(report))), name
        assert substance(proofmill.verify(path, allow_weak_group=name in WEAK, exact=True)) == substance(report), name
        assert name not in WEAK or proofmill.verify(path).verdict == "incomplete"


def test_report_has_the_key_the_input_and_each_party(mix):
    report = proofmill.verify(mix)
    assert report.counts == {"ciphertexts": 10, "parties": 3, "threshold": 2, "shuffles": 2}
    key, digest = (
        (mix / "nizkp/FullPublicKey.bt").read_bytes(),
        hashlib.sha256((mix / "nizkp/Ciphertexts.bt").read_bytes()),
    )
    text = run("verify", mix).stdout
    for part in (key[-70:-38] + key[-32:]).hex(), digest.hexdigest(), "party 2 did not shuffle", "to a ballot box":
        assert part in text


@pytest.mark.parametrize(
    ("file", "change", "expected"),
    [
        ("PoSCReply01.bt", lambda b: b[:-1] + bytes([b[-1] ^ 1]), {"shuffle.A", "shuffle.B"}),
        ("CCPoSReply01.bt", lambda b: b[:-1] + bytes([b[-1] ^ 1]), {"shuffle.A", "shuffle.F"}),
        ("KeepList01.bt", lambda b: b[:5] + b[5:].replace(b"\0", b"\1", 1), {"keep-list"}),
        ("KeepList01.bt", lambda b: b[:5] + b[5:].replace(b"\0\1", b"\1\0", 1), {"shuffle.A", "shuffle.F"}),
    ],
)
def test_both_proofs_of_a_precomputed_shuffle_count(file, change, expected, tmp_path):
    record = unpack(PRECOMPUTED, tmp_path)
    assert proofmill.verify(record, shard_bytes=500)
    edit(record / "nizkp/proofs" / file, change)
    report = proofmill.verify(record)
    assert ({check for check, _ in found(report)}, report.counts["shuffles"]) == (expected, 0)


@pytest.mark.parametrize(
    "point",
    [
        lambda x, y: node(leaf(b"\1" + x), leaf(b"\0" + y)),
        lambda x, y: node(leaf(b"\0" + x), leaf(b"\xff" + y)),
        lambda x, y: node(leaf(x), leaf(b"\0\0" + y)),
        lambda x, y: node(*[leaf(b"\0" + b"\xff" * 32)] * 2),
        lambda x, y: node(leaf(b"\xff" * 33), leaf(b"\0" + y)),
    ],
)
def test_a_point_has_one_encoding(point, mix):
    edit(mix / "nizkp/proofs/PermutationCommitment01.bt", lambda b: b[:-81] + point(b[-70:-38], b[-32:]))
    assert ("members", "party 1 / row 9") in found(proofmill.verify(mix))


@pytest.mark.parametrize("form", ["zip", "tar", "gztar", "arrow", "parquet"])
def test_every_container_gives_the_same_report(form, mix, tmp_path):
    edit(mix / "nizkp/proofs/PoSReply03.bt", lambda b: b[:-1] + bytes([b[-1] ^ 1]))
    if form in ("arrow", "parquet"):
        assert proofmill.convert(mix, out := tmp_path / f"out.{form}").format == "verificatum"
    else:
        out = shutil.make_archive(tmp_path / "out", form, mix)
    report = proofmill.verify(out)
    assert substance(report, "digest") == substance(proofmill.verify(mix), "digest")
    assert set(found(report)) == {("shuffle.F", "party 3")}


def test_checkpoint_keeps_every_party_and_misses_no_change(mix, tmp_path):
    first, second = (proofmill.verify(mix, checkpoint=tmp_path / "kept") for _ in range(2))
    assert (second.verdict, shards_run(second), second.shards_reused) == ("valid", 0, shards_run(first))
    edit(mix / "nizkp/Plaintexts.bt", lambda b: b[:5] + b[-81:] + b[86:])
    assert found(proofmill.verify(mix, checkpoint=tmp_path / "kept")) == [
        ("decryption.plaintexts", "plaintexts / row 0")
    ]


def test_files_as_an_editor_saves_them(mix):
    expected = substance(proofmill.verify(mix), "digest")
    for name in "version", "type", "auxsid", "width", "proofs/activethreshold":
        edit(mix / "nizkp" / name, lambda text: b"\xef\xbb\xbf" + text + b"\r\n")
    edit(mix / "protInfo.xml", lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"))
    (mix / "protInfo.xml").rename(mix / "PROTINFO.XML")
    (mix / "nizkp/._FullPublicKey.bt").write_bytes(b"litter")
    assert substance(proofmill.verify(mix), "digest") == expected


def with_group(p, q, g):
    body = node(number(p, p), number(q, q), number(g, p), leaf(bytes(4)))
    text = node(leaf(b"com.verificatum.arithm.ModPGroup"), body).hex().encode()
    return lambda xml: re.sub(b"(?<=<pgroup>)[^<]*", text, xml)


ENTITY = b'<!DOCTYPE protocol [<!ENTITY x SYSTEM "file:///dev/null">]>'
REFUSALS = [
    ("protInfo.xml", lambda xml: ENTITY + xml.replace(b"<sid>", b"<sid>&x;"), "outside entities"),
    ("protInfo.xml", lambda xml: b"<a>" * 300_000, "XML nodes"),
    ("protInfo.xml", lambda xml: xml[:-200], "not well-formed"),
    ("protInfo.xml", lambda xml: xml.decode().encode("utf-16"), "not UTF-8"),
    ("protInfo.xml", lambda xml: xml.replace(b"<sid>", b"<sid>a</sid><sid>"), "<sid> occurs twice"),
    ("protInfo.xml", lambda xml: xml.replace(b"<sid>", b"<sid>\n  "), "white space"),
    ("protInfo.xml", lambda xml: xml.replace(b"<thres>2", b"<thres>0"), "<thres> must be from 1 to 3"),
    ("protInfo.xml", lambda xml: xml.replace(b">noninteractive<", b">interactive<"), "noninteractive"),
    ("protInfo.xml", lambda xml: xml.replace(b"<prg>SHA-256", b"<prg>MD5"), "<prg> is not supported"),
    ("protInfo.xml", lambda xml: xml.replace(b">3.1.0<", b">4.0.0<"), "version 4.0.0 is not supported"),
    ("protInfo.xml", lambda xml: xml.replace(b"502d323536", b"502d323234"), "P-224 is not supported"),
    ("protInfo.xml", with_group(23 * 67, 11, 9), "p is not prime"),
    ("protInfo.xml", with_group(31, 15, 9), "q is not prime"),
    ("protInfo.xml", with_group(SAFE, SAFE // 2, SAFE - 4), "stated order"),
    ("nizkp/Ciphertexts.bt", lambda b: b[:6] + b"\xff" * 4 + b[10:], "count of 4294967295 is larger than the file"),
    ("nizkp/Ciphertexts.bt", lambda b: node(node(), node()), "from 1 to"),
    ("nizkp/proofs/PoSReply01.bt", lambda b: b[:-1], "incomplete copy"),
    ("nizkp/proofs/PoSReply01.bt", lambda b: b"\0\0\0\0\1" * 100_000, "not a byte tree"),
    ("nizkp/proofs/Ciphertexts01.bt", lambda b: b[:91] + b"\7" + b[92:], "at byte 91, a tag"),
    ("nizkp/type", lambda _: b"voting", "shuffling, decryption or mixing"),
    ("nizkp/width", lambda _: b"2", "Ciphertexts.bt"),
    ("nizkp/proofs/activethreshold", lambda _: b"4", "from 1 to 3"),
]


@pytest.mark.parametrize(("file", "change", "words"), REFUSALS, ids=[words for *_, words in REFUSALS])
def test_malformed_input_is_refused(file, change, words, mix):
    edit(mix / file, change)
    with pytest.raises(proofmill.InputError, match=words):
        proofmill.verify(mix)


def test_half_a_record_and_two_records_are_refused(mix, election):
    assert "no protInfo.xml" in refusal("verify", mix / "nizkp")
    for other in mix / "nizkp", election:
        shutil.copytree(other, mix / "other")
        with pytest.raises(proofmill.InputError, match="second record"):
            proofmill.verify(mix)
        shutil.rmtree(mix / "other")


@pytest.mark.parametrize("name", ["PoSCommitment01.bt", "PoSReply01.bt", "Ciphertexts01.bt", "DecrFactReply02.bt"])
def test_a_missing_file_is_no_accusation(name, mix):
    (mix / "nizkp/proofs" / name).unlink()
    with pytest.raises(proofmill.InputError, match=f"{name}: the record has no such file"):
        proofmill.verify(mix)


def test_a_modular_group_is_named_or_spelled_out(tmp_path):
    proofmill.generate("verificatum", tmp_path / "named", count=1, group="rfc3526-2048")
    assert proofmill.verify(tmp_path / "named").result["group"] == "rfc3526-2048"
    assert f"p = {SAFE:x}, q = {SAFE // 2:x}, g = 4" in proofmill.verify(MixNet().write(tmp_path / "a")).result["group"]


def test_a_shuffle_that_would_not_count_or_not_hide_is_refused(mix, tmp_path):
    assert "threshold is above 1" in refusal("mix", "verificatum", *inputs_of(mix), tmp_path / "out")
    edit(mix / "protInfo.xml", lambda xml: xml.replace(b"<thres>2", b"<thres>1"))
    assert "10 ciphertexts shuffled" in run("mix", "verificatum", *inputs_of(mix), tmp_path / "out").stdout
    edit(mix / "protInfo.xml", lambda xml: xml.replace(b"<statdist>100", b"<statdist>20"))
    assert "<statdist> is below 100" in refusal("mix", "verificatum", *inputs_of(mix), tmp_path / "other")


def test_short_challenges_do_not_convince(tmp_path):
    proofmill.generate("verificatum", given := tmp_path / "given", count=3)
    edit(given / "protInfo.xml", lambda xml: xml.replace(b"<ebitlenro>256", b"<ebitlenro>64"))
    with pytest.raises(proofmill.InputError, match="only 64 bits"):
        verificatum.shuffle(*inputs_of(given), tmp_path / "out")
    verificatum.shuffle(*inputs_of(given), tmp_path / "out", allow_weak_group=True)
    verdicts = [proofmill.verify(tmp_path / "out", allow_weak_group=allowed).verdict for allowed in (False, True)]
    assert verdicts == ["incomplete", "valid"]


@pytest.mark.parametrize(
    ("group", "count", "shape"),
    [("p256", 3000, {}), ("p384", 5, {"width": 2, "key_width": 3}), ("p521", 3, {}), ("rfc3526-2048", 3, {})],
)
def test_generated_faults_are_named(group, count, shape, tmp_path):
    faulty = proofmill.generate("verificatum", tmp_path / "a.zip", count=count, group=group, faults=2, seed=1, **shape)
    assert sorted(found(proofmill.verify(tmp_path / "a.zip"))) == sorted(("shuffle.B", name) for name in faulty)
    proofmill.generate("verificatum", tmp_path / "b.zip", count=count, group=group, faults=2, seed=1, **shape)
    assert (tmp_path / "a.zip").read_bytes() == (tmp_path / "b.zip").read_bytes()


def test_our_shuffle_keeps_the_messages_and_changes_every_ciphertext(tmp_path):
    net = MixNet(rows=30, width=2)
    before, given = net.list, net.write(tmp_path / "given")
    done = verificatum.shuffle(*inputs_of(given), tmp_path / "out", width=2, auxsid="box_7", allow_weak_group=True)
    report = proofmill.verify(tmp_path / "out", allow_weak_group=True)
    assert (done.ciphertexts, report.verdict, report.election) == (30, "valid", "Forged.box_7")

    tree = (tmp_path / "out/nizkp/ShuffledCiphertexts.bt").read_bytes()
    numbers = [int.from_bytes(it, "big") for it in re.findall(rb"\x01\0\0\0\x21(.{33})", tree, re.DOTALL)]
    after = [numbers[30 * j : 30 * (j + 1)] for j in range(4)]

    def messages(columns):
        return [
            [net.power((row[2 + j], 1), (row[j], -net.polynomial[0])) for j in (0, 1)]
            for row in zip(*columns, strict=True)
        ]

    assert sorted(messages(after)) == sorted(messages(before))
    assert messages(after) != messages(before)
    assert not set(numbers) & {x for column in before for x in column}


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("input", lambda lists: [lists[0], [*lists[1][:-1], SAFE - 4]], "column 1 of row 4 is not in the group"),
        ("y", lambda y: SAFE - y, "not in the group"),
        ("y", lambda _: 1, "hides nothing"),
    ],
)
def test_nothing_is_shuffled_that_could_be_traced(name, change, words, tmp_path):
    given = MixNet(cheat=lambda it, value: change(value) if it == name else value).write(tmp_path / "given")
    with pytest.raises(proofmill.InputError, match=words):
        verificatum.shuffle(*inputs_of(given), tmp_path / "out", allow_weak_group=True)
    assert [path.name for path in tmp_path.iterdir()] == ["given"]


def test_on_the_stand_in_driver(standin, mix, tmp_path):
    modular = MixNet(rows=3).write(tmp_path / "modular", quorum=(1,))
    for record in mix, modular:
        report = report_of(record, "--backend", "cuda", "--allow-weak-group", env=standin)
        assert (report.verdict, report.backend) == ("valid", "cuda")
    dead = standin | {"STANDIN_SABOTAGE": "identity", "STANDIN_SABOTAGE_AFTER": "1"}
    assert report_of(modular, "--allow-weak-group", "--device", 0, env=dead).verdict == "valid"
    assert "gpu 0" in refusal("verify", modular, "--backend", "cuda", env=dead)

    edit(modular / "nizkp/proofs/PoSReply01.bt", lambda b: b[:-1] + bytes([b[-1] ^ 1]))
    report = report_of(modular, "--backend", "cuda", "--allow-weak-group", env=standin)
    assert (set(found(report)), report.backend) == ({("shuffle.F", "party 1")}, "cpu+cuda")


def test_bench_checks_its_shuffles():
    rows = json.loads(run("bench", "verificatum", "--count", 2, "--runs", 1, "--json").stdout)["cases"]["verificatum"]
    assert [(row["what"], row["right"]) for row in rows if row["shape"] == "p256"][-1] == ("verify", True)
