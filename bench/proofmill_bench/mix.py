"""Mix-nets: each party's turn, Islam, Alam and Rahman's study of the five kinds, and RSA layers beside OpenSSL."""

import shutil
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any, get_args

from proofmill import mix
from proofmill_bench.choices import Setup, Way
from proofmill_bench.measuring import Lap, Row, beside, repeat, scratch

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DIGITS = 40
MESSAGES = 5000
ROLES, WHOLE = ("sender", "routers", "receiver"), "sender to receiver"
ONIONS: tuple[mix.Kind, ...] = "rsa", "hybrid"
AXES = {"messages": "messages", "routers": "routers", "bits": "bits of the key (256 is P-256)"}


@dataclass(frozen=True)
class Size:
    messages: int
    routers: int
    bits: int


def _cascade(kind: mix.Kind, size: Size, way: Way) -> Iterator[Lap]:
    """Each role, from its files on disk to its file on disk, and then all three. Making the keys is not timed."""
    group = "p256" if size.bits == 256 else f"rfc3526-{size.bits}"
    key_size: dict[str, Any] = {"rsa_bits": size.bits} if kind in ONIONS else {"group": group}
    messages, keys = [f"{number:0{DIGITS}}" for number in range(size.messages)], {}
    shape, machine = f"{kind}, {size.routers} routers, {size.bits} bits", mix.Machine(ray=way.ray, **way.options)
    laps = sender, routers, reader, whole = [Lap(what, shape, size.messages, "message") for what in (*ROLES, WHOLE)]
    with scratch() as folder:
        cascade = folder / "cascade"
        plan = mix.init(cascade, kind, routers=size.routers, message_bytes=DIGITS, minimum=1, **key_size)
        for party in plan.waiting_for:
            role, _, number = party.partition("-")
            which: dict[str, Any] = {role: int(number)}
            keys[party] = folder / party
            mix.keys(cascade, keys[party], **which)
        receiver = keys.pop("receiver-1", None)
        with whole:
            with sender:
                mix.encrypt(cascade, messages, machine=machine)
            with routers:
                for key in keys.values():
                    mix.step(cascade, key, machine=machine)
            with reader:
                found = mix.decrypt(cascade, receiver, machine=machine).messages
    for lap in laps:
        lap.right = found is not None and sorted(found.to_list()) == messages
        yield lap


def parties(setup: Setup) -> Iterator[Row]:
    for messages, way in product(setup.sizes(MESSAGES), setup.job_ways):
        yield from repeat(way, partial(_cascade, "reencryption", Size(messages, 2, 256), way))


def study(setup: Setup) -> Iterator[Row]:
    """Varies one thing at a time. The first row of each kind has its smallest key, and lies on all three axes."""
    way = replace(setup.best, via="ray") if setup.ray else setup.best
    for kind in get_args(mix.Kind):
        smallest, larger = (2048, 3072) if kind in ONIONS else (256, 2048)
        first = Size(min(setup.counts, default=200), 2, smallest)
        others = sorted(setup.counts)[1:] or (-(-first.messages // 2), 2 * first.messages)
        sizes = [
            first,
            *(replace(first, messages=messages) for messages in others),
            *(replace(first, routers=routers) for routers in (1, 5)),
            replace(first, bits=larger),
        ]
        for size in dict.fromkeys(sizes):
            *roles, whole = repeat(way, partial(_cascade, kind, size, way))
            yield whole | {"kind": kind, **asdict(size)} | {f"{row['what']}_seconds": row["seconds"] for row in roles}


def plot(rows: Sequence[Row], figure: "Figure") -> None:
    panels = figure.subplots(1, len(AXES), sharey=True)
    for panel, (axis, label) in zip(panels, AXES.items(), strict=True):
        for kind in dict.fromkeys(row["kind"] for row in rows):
            own = [row for row in rows if row["kind"] == kind]
            along = (row for row in own if all(row[other] == own[0][other] for other in AXES if other != axis))
            points = sorted((row[axis], row["seconds"]) for row in along)
            panel.plot(*zip(*points, strict=True), marker="o", label=kind)
        panel.set(xlabel=label, xticks=sorted({row[axis] for row in rows}), yscale="log")
    panels[0].set_ylabel("seconds from sender to receiver")
    panels[0].legend()


def _openssl_seconds(bits: int) -> float | None:
    """The CPU time of one private-key operation, by `openssl speed`."""
    if shutil.which("openssl") is None:
        return None
    command = ["openssl", "speed", "-mr", "-seconds", "1", f"rsa{bits}"]
    lines = subprocess.run(command, capture_output=True, text=True, check=False).stdout.splitlines()
    return next((1 / float(line.split(":")[3]) for line in lines if line.startswith("+F2:")), None)


def rsa(setup: Setup) -> Iterator[Row]:
    """One router's whole step, on onions of one RSA block."""
    for bits, usual in (2048, 2000), (3072, 600):
        theirs = _openssl_seconds(bits)
        for kind, messages, way in product(ONIONS, setup.sizes(usual, grows=False), setup.cpu_ways):
            rows = repeat(way, partial(_cascade, kind, Size(messages, 1, bits), way))
            yield beside(rows[ROLES.index("routers")], "OpenSSL", theirs)
