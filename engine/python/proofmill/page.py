"""A report as one HTML page, for an official to read and print. It has no script, and loads nothing."""

import html
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import batched, chain, islice
from pathlib import Path

from proofmill import summary
from proofmill.jobs import StrPath
from proofmill.outputs import replacing
from proofmill.report import Check, Failure, Question, Report
from proofmill.terminal import duration, printable

# A browser lays out only the table and the folds that are open, so a long list stays quick.
TABLE_ROWS = 200
FOLD_ROWS = 5_000
MOST_FAILURES = 500_000

HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""


def write_html(report: Report, out: StrPath, command: str | None = None) -> None:
    """Write the report as a page. `command` is shown as the way to repeat the audit."""
    command = command or f"proofmill verify RECORD --expect-digest {report.digest}"
    with replacing(out) as page, ExitStack() as stack:
        failures: Iterator[Failure] = iter(report.failures)
        if report.more_failures:
            lines = stack.enter_context(open(report.more_failures.path, encoding="utf-8"))
            failures = chain(failures, (Failure(**json.loads(line)) for line in lines))
        page.writelines(f"{part}\n" for part in _page(report, failures, command))


def _text(value: object) -> str:
    """The only way by which anything from a record reaches the page."""
    return html.escape(printable(str(value)))


def _cell(value: object, kind: str = "") -> str:
    kind, value = ("number", f"{value:,}") if isinstance(value, int) else (kind, value)
    return f'<td class="{kind}">{_text(value)}' if kind else f"<td>{_text(value)}"


def _section(title: str, parts: Iterable[str]) -> Iterator[str]:
    for index, part in enumerate(parts):
        yield f"<h2>{_text(title)}</h2>\n{part}" if index == 0 else part


def _list(items: Sequence[str]) -> list[str]:
    return ["<ul>", *(f"<li>{_text(item)}" for item in items), "</ul>"] if items else []


def _block(lines: Iterable[str]) -> list[str]:
    text = "\n".join(map(_text, lines))
    return [f"<pre>{text}</pre>"] if text else []


def _page(report: Report, failures: Iterator[Failure], command: str) -> Iterator[str]:
    word, _, meaning = summary.HEADLINES[report.verdict].partition(": ")
    yield HEAD
    yield f"<title>{word.title()}: {_text(report.election)}</title>"
    yield f"<style>{Path(__file__).with_name('page.css').read_text()}</style>"
    yield f'<header class="{_text(report.verdict)}"><p>Audit of the record<h1>{word.title()}</h1>'
    yield f"<p>{meaning.capitalize()}</header>"
    yield "<h2>The record</h2><table>"
    yield f"<tr><th>{summary.identity_title(report)}{_cell(report.election)}"
    yield f"<tr><th>Format{_cell(report.format)}"
    yield f"<tr><th>SHA-256 digest<td><code>{_text(report.digest)}</code>"
    yield "<tr><th>Counts" + _cell(", ".join(f"{name} {count:,}" for name, count in report.counts.items()))
    yield "</table>"
    result = chain(*map(_question, report.tally)) if report.tally else _block(summary.result_lines(report.result))
    yield from _section(summary.result_title(report), result)
    yield from _section("Failures", _failures(report, failures))
    yield from _section("Warnings", _list(report.warnings))
    yield from _section("What was not checked", _gaps(report))
    yield from _section("What no verdict proves", _list(report.limits))
    yield from _section("Every check", _checks(report.checks))
    yield from _section("To repeat this audit", _block([command]))
    devices = ", ".join(sorted({work.name for work in report.devices})) or "this machine"
    yield f"<footer>Proofmill {_text(report.version)}, in {duration(report.seconds)} on {_text(devices)}.</footer>"


def _question(question: Question) -> Iterator[str]:
    most, counts = max((count for _, count in question.counts), default=0), question.ranked()
    charted = len(counts) if question.columns is None else TABLE_ROWS
    yield f"<h3>{_text(question.name)}</h3>"
    if question.columns is not None:
        yield f"<p>{_text(summary.legend(question))}"
    yield '<table class="tally">'
    for answer, count in counts[:charted]:
        yield f'<tr>{_cell(answer)}{_cell(count)}<td><div class="bar" style="width:{count / (most or 1):.1%}"></div>'
    yield "</table>"
    yield from _folds("ballots", ((ballot, f"{count:,}  {ballot}") for ballot, count in counts[charted:]))


def _folds(what: str, rows: Iterable[tuple[str, str]]) -> Iterator[str]:
    """The rows that follow those of a full table, each as its name and its line."""
    for index, fold in enumerate(batched(rows, FOLD_ROWS)):
        if index == 0:
            yield f'<p class="paper">The other {what} are in the page itself, and print only where they are unfolded.'
        first = TABLE_ROWS + index * FOLD_ROWS
        yield f"<details><summary>{first + 1:,} to {first + len(fold):,}, from {_text(fold[0][0])}</summary>"
        yield from _block(line for _, line in fold)
        yield "</details>"


def _gaps(report: Report) -> Iterator[str]:
    if gaps := [check for check in report.checks if check.status == "not_checked" or check.unchecked]:
        why = "fails, or is not in the record" if report.failures else "is not in the record, or is too weak to count"
        yield f"<p>Something that these checks rest on {why}. The sections above say what."
        yield from _list([f"{check.title} [{check.id}]: {_extent(check)}." for check in gaps])


def _extent(check: Check) -> str:
    total = check.checked + check.unchecked
    return f"{check.unchecked:,} of {total:,} not judged" if check.unchecked else "it did not run"


def _checks(checks: Sequence[Check]) -> Iterator[str]:
    numbers = "".join(f'<th class="number">{title}' for title in ("Checked", "Failed", "Not judged"))
    yield f"<table><thead><tr><th>Number<th>Check<th>Outcome{numbers}<tbody>"
    for check in checks:
        outcome = _cell(check.status.replace("_", " "), check.status)
        counts = "".join(map(_cell, (check.checked, check.failed, check.unchecked)))
        yield f"<tr>{_cell(check.id, 'id')}{_cell(check.title)}{outcome}{counts}"
    yield "</table>"


def _failures(report: Report, failures: Iterator[Failure]) -> Iterator[str]:
    total = len(report.failures) + (report.more_failures.count if report.more_failures else 0)
    if total == 0:
        return
    yield f"<p>{total:,} in all, sorted by item."
    yield "<table><thead><tr><th>Item<th>Check<th>Reason<tbody>"
    for failure in islice(failures, TABLE_ROWS):
        yield f"<tr>{_cell(failure.item)}{_cell(failure.check, 'id')}{_cell(failure.reason)}"
    yield "</table>"
    folded = islice(failures, MOST_FAILURES - TABLE_ROWS)
    yield from _folds("failures", ((failure.item, summary.failure_line(failure)) for failure in folded))
    if report.more_failures and total > MOST_FAILURES:
        yield f"<p>The last {total - MOST_FAILURES:,} are only in <code>{_text(report.more_failures.path)}</code>."
