"""Reports and devices, for a person to read."""

from collections.abc import Iterator
from typing import Any

from proofmill.hardware import Devices
from proofmill.report import Failure, Question, Report
from proofmill.terminal import duration
from proofmill.trackers import Lookup

LISTED_FAILURES = 50
LISTED_VALUES = 50
ELECTIONS = ("electionguard", "everlasting", "belenios", "helios")

HEADLINES = {
    "valid": "VALID: every check ran and passed.",
    "invalid": "INVALID: the record fails its checks.",
    "incomplete": "INCOMPLETE: nothing failed, but something is not proven.",
}


def identity_title(report: Report) -> str:
    return "Election" if report.format.startswith(ELECTIONS) else "Identity"


def result_title(report: Report) -> str:
    title = "Tally" if report.format.startswith(ELECTIONS) else "Result"
    # A board claims no tally: the audit makes it.
    doubt = "of the ballots that passed" if report.format.startswith("everlasting") else "as claimed"
    return title if report else f"{title}, {doubt} (not proven)"


def report_lines(report: Report) -> Iterator[str]:
    """The verdict comes first and last, so that a long tally cannot scroll it away."""
    yield HEADLINES[report.verdict]
    yield ""
    yield f"{identity_title(report)}  {report.election}"
    yield f"Format    {report.format}"
    yield f"Digest    {report.digest}"
    yield "Counts    " + ", ".join(f"{name} {count:,}" for name, count in report.counts.items())
    yield from _section(result_title(report), _tally(report) if report.tally else result_lines(report.result))
    yield from _section("What no verdict proves", (f"- {limit}" for limit in report.limits))
    yield from _section("Warnings", (f"- {warning}" for warning in report.warnings))
    yield from _section("Not checked", _checks(report, "not_checked"))
    yield from _section("Failed checks", _checks(report, "failed"))
    yield from _section("Failures", _failures(report))
    yield ""
    passed = sum(check.status == "passed" for check in report.checks)
    yield f"{passed} of {len(report.checks)} checks passed, in {duration(report.seconds)}. Shards:"
    for work in report.devices:
        yield f"  {work.shards:,} on {work.name}" + (f" of {work.node}" if work.node else "")
    if report.shards_reused:
        yield f"  {report.shards_reused:,} from the checkpoint"
    if report.seconds > 1 and report.reading_seconds > 0.6 * report.seconds:
        yield (
            f"Reading was the limit: it took {min(1.0, report.reading_seconds / report.seconds):.0%} of the time."
            " A folder, a zip or an Arrow table on a fast disk is read on all cores."
        )
    yield HEADLINES[report.verdict]


def _section(title: str, lines: Iterator[str]) -> Iterator[str]:
    for index, line in enumerate(lines):
        if index == 0:
            yield from ("", f"{title}:")
        yield f"  {line}"


def _tally(report: Report) -> Iterator[str]:
    width = max((len(f"{count:,}") for question in report.tally for _, count in question.counts), default=0)
    for question in report.tally:
        yield question.name
        counts = question.ranked()
        if question.columns is not None:
            yield f"  {legend(question)}"
            counts = counts[:LISTED_VALUES]
        yield from (f"  {count:>{width},}  {answer}" for answer, count in counts)
        if more := len(question.counts) - len(counts):
            yield f"  ... and {more:,} more, which --json and --html list."


def legend(question: Question) -> str:
    """What the rows of a shuffled question mean."""
    answers = ", ".join(f'"{answer}"' for answer in question.columns or ())
    total = sum(count for _, count in question.counts)
    return f"Shuffled ballots: {total:,}. How many gave each list of numbers to [{answers}]:"


def result_lines(result: Any) -> Iterator[str]:
    """A result that is no tally: for each name or each question, a collection or anything that fits on one line."""
    if not isinstance(result, dict):
        result = {f"question {number}": value for number, value in enumerate(result or [], 1)}
    for name, value in result.items():
        if isinstance(value, list | dict):
            items = [f"{key}: {item}" for key, item in value.items()] if isinstance(value, dict) else value
            yield f"{name.replace('_', ' ')}:"
            yield from (f"  {item}" for item in items[:LISTED_VALUES])
            if (more := len(items) - LISTED_VALUES) > 0:
                yield f"  ... and {more:,} more, which --json lists."
        else:
            yield f"{name.replace('_', ' ')}: {value}"


def _checks(report: Report, status: str) -> Iterator[str]:
    checks = [check for check in report.checks if check.status == status]
    width = max((len(check.id) for check in checks), default=0)
    for check in checks:
        count, total = check.failed or check.unchecked, check.checked + check.unchecked
        yield f"{check.id:{width}}  {check.title}" + (f" ({count:,} of {total:,})" if count else "")


def failure_line(failure: Failure) -> str:
    return f"{failure.item}: {failure.reason} [{failure.check}]"


def _failures(report: Report) -> Iterator[str]:
    yield from map(failure_line, report.failures[:LISTED_FAILURES])
    if (more := len(report.failures) - LISTED_FAILURES) > 0:
        yield f"... and {more:,} more, which --json lists."
    if report.more_failures:
        yield f"... and {report.more_failures.count:,} after those, in {report.more_failures.path}"


def lookup_lines(lookup: Lookup) -> Iterator[str]:
    for ballot in lookup.ballots:
        said = {
            "counted": "it is in the record, and in the proven tally",
            "unproven": f"it is in the record, but the record is {lookup.report.verdict}",
            "not counted": f"it is in the record as {ballot.state}",
            "invalid": f"it is in the record, and fails {', '.join(ballot.failed)}",
            "missing": "no ballot that could be read has this tracker",
        }
        yield f"{ballot.tracker}  {ballot.standing.upper()}: {said[ballot.standing]}"
    yield ""
    yield f"{identity_title(lookup.report)}  {lookup.report.election}"
    yield f"Digest    {lookup.report.digest}"
    yield f"Record    {HEADLINES[lookup.report.verdict]}"


def device_lines(devices: Devices) -> Iterator[str]:
    best, *others = devices.instruction_sets
    yield f"cpu    {devices.threads} threads, {best}" + (f" (also {', '.join(others)})" if others else "")
    for gpu in devices.gpus:
        yield f"gpu {gpu.ordinal}  {gpu.name}, {gpu.memory_bytes / 2**30:.1f} GiB, compute capability {gpu.capability}"
    for obstacle in devices.unusable:
        yield f"{obstacle.device or 'GPUs'} cannot be used: {obstacle.reason}"
        yield f"  remedy: {obstacle.remedy}"
