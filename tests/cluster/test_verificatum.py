"""Verificatum's proofs on the three-node cluster."""

import proofmill
from forge.verificatum import MixNet
from proofmill import verificatum
from support import substance


def test_a_shuffle_is_made_and_a_mix_verified_on_the_cluster(cluster, tmp_path):
    given, out = tmp_path / "given", tmp_path / "out"
    proofmill.generate("verificatum", given, count=40)
    inputs = (given / name for name in ("protInfo.xml", "nizkp/FullPublicKey.bt", "nizkp/Ciphertexts.bt"))
    verificatum.shuffle(*inputs, out, ray=cluster.address)
    assert proofmill.verify(out)

    mix = MixNet(parties=2, threshold=2, cheat=lambda name, it: [it[0] + 1, *it[1:]] if name == "k_B 2" else it)
    record = mix.write(tmp_path / "mix", (1, 2), (1, 2))
    report = proofmill.verify(record, ray=cluster.address, shard_bytes=64, allow_weak_group=True)
    assert substance(report) == substance(proofmill.verify(record, allow_weak_group=True))
    assert [failure.item for failure in report.failures] == ["party 2 / row 0"]
    assert {bool(work.node) for work in report.devices} == {True}
