"""The jobs that can be done with a generated record, each with the check of its result."""

import json
import tarfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from shutil import copytree
from typing import Any

import proofmill
from proofmill import dpf, mix, verificatum
from proofmill_bench.mix import ONIONS
from proofmill_bench.records import Record
from proofmill_bench.routes import Desk, Job
from proofmill_bench.verificatum import INPUTS

REQUEST_BYTES, REQUEST_ROWS = 32 << 20, 1 << 16


@dataclass(frozen=True)
class Written:
    record: Record
    count: int
    path: Path
    faulty: Sequence[str]
    maker: dict[str, Any]
    """The options for what is not timed."""

    def is_judged(self, report: proofmill.Report) -> bool:
        """Whether exactly the faulty items are blamed."""
        items = [failure.item for failure in report.failures]
        if report.more_failures:
            more = Path(report.more_failures.path)
            items += (json.loads(line)["item"] for line in more.read_bytes().splitlines())
            more.unlink()
        faulty = set(self.faulty)
        blamed = {item if item in faulty else item.partition(" / ")[0] for item in items}
        # Nothing proves an onion's route.
        clean = "incomplete" if self.record.shape.get("mixnet") in ONIONS else "valid"
        return report.verdict == ("invalid" if faulty else clean) and blamed == faulty

    def verifies(self, path: Path) -> bool:
        return self.is_judged(proofmill.verify(path, **self.maker))


Errand = Callable[[Written], Job]


def generate(given: Written) -> Job:
    record, name = given.record, given.path.name
    recipe = {"count": given.count, "group": record.group, **record.shape}
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in recipe.items() if value is not None]
    return Job(
        "generate",
        lambda folder, **options: record.write(folder / name, given.count, **options),
        lambda folder: ["generate", record.kind, folder / name, *flags],
        check=lambda _, folder: given.verifies(folder / name),
        options=("backend", "threads", "devices"),
    )


def verify(given: Written) -> Job:
    return Job(
        "verify",
        lambda _, **options: proofmill.verify(given.path, **options),
        lambda _: ["verify", given.path, "--json"],
        proofmill.Report.from_json,
        lambda report, _: given.is_judged(report),
    )


def convert(given: Written) -> Job:
    return Job(
        "convert",
        lambda folder, **options: proofmill.convert(given.path, folder / "table.arrow", **options),
        lambda folder: ["convert", given.path, folder / "table.arrow"],
        check=lambda _, folder: given.verifies(folder / "table.arrow"),
        options=("threads",),
    )


def lookup(given: Written) -> Job:
    """Of every ballot."""
    from pyarrow import ipc

    verdicts, listed = given.path.with_name("verdicts.arrow"), given.path.with_name("trackers.txt")
    proofmill.verify(given.path, verdicts=verdicts, **given.maker)
    with ipc.open_file(verdicts) as file:
        trackers = file.read_all()["tracker"].to_pylist()
    listed.write_text("\n".join(trackers))
    return Job(
        "lookup",
        lambda _, **options: [each.standing for each in proofmill.lookup(given.path, trackers, **options).ballots],
        lambda _: ["lookup", given.path, "--file", listed, "--json"],
        lambda text: [each["standing"] for each in json.loads(text)["ballots"]],
        lambda standings, _: standings == ["counted"] * given.count,
    )


def _ballots(given: Written) -> Iterator[bytes]:
    if given.record.kind == "belenios":
        with tarfile.open(given.path) as archive:
            files = (file.read() for file in map(archive.extractfile, archive) if file)
            yield from (content for content in files if b'"credential":' in content)
    elif given.record.kind == "helios":
        yield from (given.path / "ballots.jsonl").read_bytes().splitlines()
    else:
        patterns = "submitted_ballots/*.json", "encrypted_ballots/*/eballot-*.json", "ballots/*"
        yield from (file.read_bytes() for pattern in patterns for file in given.path.glob(pattern))


def cast(given: Written) -> Job:
    def check(answers: list[Any]) -> bool:
        accepted = [row for answer in answers for row in answer["accepted"].to_pylist()]
        return (len(accepted), accepted.count(False)) == (given.count, len(given.faulty))

    ballots = list(_ballots(given))
    rows = min(REQUEST_ROWS, max(REQUEST_BYTES // max(map(len, ballots)), 1))
    settings = {"kind": "ballots", "election": str(given.path), "state": "state"}
    return Job("cast", desk=Desk(settings, "cast", [{"ballot": list(part)} for part in batched(ballots, rows)], check))


def shuffle(given: Written) -> Job:
    info, key, ciphertexts = (given.path / name for name in INPUTS)
    return Job(
        "shuffle",
        lambda folder, **options: verificatum.shuffle(info, key, ciphertexts, folder / "out", **options),
        lambda folder: ["mix", "verificatum", info, key, ciphertexts, folder / "out"],
        check=lambda _, folder: given.verifies(folder / "out"),
    )


def route(given: Written) -> Job:
    """The step of a cascade's only router, on messages of the greatest length. A key serves once, so it is copied."""
    shape, home = given.record.shape, given.path.with_name("parties")
    sizes = {name: shape[name] for name in ("width", "rsa_bits") if name in shape}
    kind, maker = shape.get("mixnet", "reencryption"), mix.Machine(**given.maker)
    home.mkdir()
    plan = mix.init(home / "cascade", kind, routers=1, group=given.record.group, minimum=1, **sizes)
    for party in plan.waiting_for:
        role: dict[str, Any] = {party.partition("-")[0]: 1}
        mix.keys(home / "cascade", home / party, **role)
    messages = [f"{number:0{plan.message_bytes}}" for number in range(given.count)]
    mix.encrypt(home / "cascade", messages, machine=maker)

    def check(_: object, folder: Path) -> bool:
        key = folder / "receiver-1" if "receiver-1" in plan.waiting_for else None
        found = mix.decrypt(folder / "cascade", key, machine=maker).messages
        return found is not None and sorted(found.to_list()) == messages

    return Job(
        "route",
        lambda folder, **options: mix.step(folder / "cascade", folder / "router-1", machine=mix.Machine(**options)),
        lambda folder: ["mix", "step", folder / "cascade", folder / "router-1"],
        check=check,
        prepare=lambda folder: copytree(home, folder, dirs_exist_ok=True),
    )


def check_writes(given: Written) -> Job:
    """A Riposte server's evidence on one batch."""
    secret, batch = given.path.with_name("secret"), given.path.with_name("writes.arrows")
    epoch = dpf.Epoch.create(given.path.with_name("epoch.json"), secret, min_writes=1, **given.record.shape)
    names = [f"client {number}" for number in range(min(given.count, epoch.batch_limit))]
    writes = dpf.Client(epoch, **given.maker).write(names, names)
    writes.servers[0].save(batch)
    epoch.create_server(other := given.path.with_name("other"), 1, secret)
    with dpf.Server(other, **given.maker) as server:
        theirs = server.apply(writes.servers[1])

    def passes(evidence: object) -> bool:
        return list(epoch.judge([evidence, theirs], writes.notes).refusals) == [None] * len(names)

    return Job(
        "check writes",
        lambda folder, **options: dpf.step(folder / "server", [batch], evidence=folder / "evidence", **options),
        lambda folder: ["dpf", "check", folder / "server", batch, "--evidence", folder / "evidence"],
        check=lambda _, folder: passes(dpf.Batch.load(folder / "evidence")),
        prepare=lambda folder: epoch.create_server(folder / "server", 0, secret),
        desk=Desk({"kind": "dpf", "folder": "server"}, "apply", writes.servers[:1], lambda found: passes(found[0])),
        size=len(names),
    )
