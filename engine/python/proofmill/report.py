"""The outcome of an audit. `docs/report.md` describes each field."""

import json
from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

Verdict = Literal["valid", "invalid", "incomplete"]
Status = Literal["passed", "failed", "not_checked"]


@dataclass(frozen=True)
class Check:
    id: str
    title: str
    status: Status
    checked: int
    failed: int
    unchecked: int


@dataclass(frozen=True)
class Failure:
    check: str
    item: str
    reason: str


@dataclass(frozen=True)
class MoreFailures:
    """The failures that the report does not list: a file of one JSON object a line."""

    count: int
    path: str


@dataclass(frozen=True)
class Question:
    name: str
    counts: list[tuple[str, int]]
    """Each answer and its votes, in the record's order. In a shuffled question, each distinct ballot and its number."""
    columns: list[str] | None = None
    """In a shuffled question, the answers to which a ballot gives its numbers."""

    def ranked(self) -> list[tuple[str, int]]:
        """The `counts`, the highest first."""
        return sorted(self.counts, key=lambda entry: -entry[1])


@dataclass(frozen=True)
class DeviceWork:
    node: str | None
    name: str
    backend: str
    shards: int
    bytes: int


@dataclass(frozen=True)
class Report:
    verdict: Verdict
    format: str
    election: str
    version: str
    backend: str
    digest: str
    limits: list[str]
    counts: dict[str, int]
    checks: list[Check]
    failures: list[Failure]
    more_failures: MoreFailures | None
    warnings: list[str]
    result: Any
    tally: list[Question]
    devices: list[DeviceWork]
    shards_reused: int
    seconds: float
    reading_seconds: float

    def __bool__(self) -> bool:
        """Whether the record is valid, so that `if verify(path):` cannot accept a bad one."""
        return self.verdict == "valid"

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls.from_fields(json.loads(text))

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        fields["tally"] = [Question(**item | {"counts": list(map(tuple, item["counts"]))}) for item in fields["tally"]]
        for name, kind in ("checks", Check), ("failures", Failure), ("devices", DeviceWork):
            fields[name] = [kind(**item) for item in fields[name]]
        fields["more_failures"] = fields["more_failures"] and MoreFailures(**fields["more_failures"])
        return cls(**fields)

    def to_json(self) -> str:
        """What `proofmill verify --json` prints."""
        return json.dumps(asdict(self), indent=2)
