"""`proofmill dpf`."""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

from proofmill import dpf
from proofmill.arguments import command, json_flag, kind_option, number, ray_flag, threads_option
from proofmill.errors import InputError, UsageError
from proofmill.terminal import json_lines, print_lines, progress_bar, warning_lines

SCHEMES = "square-root (default): two servers and an auditor; tree: two servers; curve: any number of servers"


def _epoch(out: str, secret: str, **plan: Any) -> int:
    epoch = dpf.Epoch.create(out, secret, **plan)
    limits = f"messages of up to {epoch.message_bytes:,} bytes, and batches of up to {epoch.batch_limit:,} writes"
    print_lines([f"Epoch {epoch.id}: {epoch.servers} servers, {epoch.cells:,} cells, {limits}."])
    return 0


def _init(epoch: str, folder: str, server: int, secret: str) -> int:
    dpf.Epoch(epoch).create_server(folder, server, secret)
    return 0


def _write(epoch: str, out: Path, client: str, message: str | None, cover: bool, cell: int | None, **where: Any) -> int:
    if out.exists():
        raise InputError(f"{out}: refused: it already exists; choose another name, or remove it first")
    parameters = dpf.Epoch(epoch)
    if cover or message is not None:
        text = None if message is None else os.fsencode(message)
    elif len(text := sys.stdin.buffer.read(parameters.message_bytes + 1)) > parameters.message_bytes:
        raise UsageError(f"the message has more than the {parameters.message_bytes} bytes that a cell holds")
    writes = dpf.Client(parameters, **where).write([os.fsencode(client)], [text], None if cell is None else [cell])
    with tempfile.TemporaryDirectory(prefix=".proofmill-", dir=out.parent) as scratch:
        (draft := Path(scratch, "write")).mkdir(mode=0o700)
        for server, batch in enumerate(writes.servers):
            batch.save(draft / f"server-{server}.arrows")
        if writes.notes is not None:
            writes.notes.save(draft / "auditor.arrows")
        draft.rename(out)
    return 0


def _step(as_json: bool, **options: Any) -> int:
    with progress_bar() as progress:
        done = dpf.step(progress=progress, **options)
    line = f"Server {done.server} checked {done.checked:,} writes."
    if counts := done.committed:
        line = f"Server {done.server} accepted {counts.accepted:,} writes and rejected {counts.rejected:,}"
        line += (f"; it had {counts.repeated:,} already" if counts.repeated else "") + f". It has {done.writes:,}."
        line += f" Receipt: {done.receipt}"
    lines = [line, *warning_lines(done.warnings)]
    print_lines(json_lines(done) if as_json else lines)
    return 0


def _notes(paths: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    """One client's bad file must not stop the others."""
    for path in paths:
        try:
            batch = dpf.Batch.load(path)
        except InputError as error:
            if len(paths) == 1 or not os.access(path, os.R_OK):
                raise
            print_lines(warning_lines([f"Skipped {error}."]))
        else:
            yield from zip(batch.clients, batch.data, strict=True)


def _judge(epoch: str, evidence: Sequence[str], notes: Sequence[str] | None, out: str, threads: int | None) -> int:
    joined = None if notes is None else list(_notes(notes))
    verdicts = dpf.Epoch(epoch).judge([dpf.Batch.load(path) for path in evidence], joined, threads=threads)
    verdicts.save(out)
    rejected = [
        f"{name}: {why}" for name, why in zip(verdicts.clients, verdicts.refusals, strict=True) if why is not None
    ]
    print_lines([f"Accepted {len(verdicts) - len(rejected):,} of {len(verdicts):,} writes.", *rejected])
    return 0


def _publish(folder: str, out: str, receipts: Sequence[str]) -> int:
    with dpf.Server(folder, backend="cpu") as server:
        server.publish(out, receipts)
    return 0


def _read(epoch: str, tables: Sequence[str], as_json: bool, **where: Any) -> int:
    board = dpf.Epoch(epoch).read(tables, **where)
    texts = {cell: message.decode(errors="backslashreplace") for cell, message in board.messages.items()}
    if as_json:
        messages = [{"cell": cell, "text": text, "hex": board.messages[cell].hex()} for cell, text in texts.items()]
        print_lines(json_lines({"writes": board.writes, "messages": messages, "collisions": board.collisions}))
    else:
        print_lines(texts.values())
        counts = (
            f"Writes: {board.writes:,}. Messages: {len(texts):,}. Cells with a collision: {len(board.collisions):,}."
        )
        print_lines([counts], sys.stderr)
    return 0


def add_commands(commands: Any) -> None:
    about = "Anonymous writes into a table that servers share (Riposte). Each party runs its own commands."
    parser = commands.add_parser("dpf", help="run an epoch of anonymous writes, one party at a time", description=about)
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    epoch = command(actions, "epoch", _epoch, "server 0: set an epoch's parameters", computes=False)
    epoch.add_argument("out", metavar="EPOCH", help="a new JSON file, for everyone")
    epoch.add_argument("--secret", required=True, metavar="FILE", help="a new file, for the servers alone")
    epoch.add_argument("--scheme", choices=get_args(dpf.Scheme), default="square-root", help=SCHEMES)
    number(epoch, "--cells", 1 << 16, "about 20 for each writer, so that 95%% of the messages arrive")
    number(epoch, "--cell-bytes", None, "a multiple of 16 (default: 160); a message has 18 fewer")
    number(epoch, "--servers", None, "in the curve scheme (default: 3)")
    number(epoch, "--min-writes", 100, "no table is published with fewer")

    init = command(actions, "init", _init, "each server: make its folder, with an empty table", computes=False)
    write = command(actions, "write", _write, "client: make a write's file for each server, and for the auditor")
    check = command(actions, "check", _step, "each server: give its evidence on a batch")
    judge = command(
        actions, "judge", _judge, "the auditor, or each server if there is none: give verdicts", computes=False
    )
    commit = command(actions, "commit", _step, "each server: apply a batch's accepted writes, and save")
    publish = command(
        actions, "publish", _publish, "each server: end the epoch, and give out its table", computes=False
    )
    read = command(actions, "read", _read, "anyone: combine the published tables, and print the messages")
    for sub in init, write, judge, read:
        sub.add_argument("epoch", metavar="EPOCH", help="the epoch's file")
    for sub in init, check, commit, publish:
        sub.add_argument("folder", metavar="DIR", help="the server's own folder")
    for sub in check, commit:
        sub.add_argument("writes", nargs="+", metavar="WRITES", help="files of writes for this server")
        ray_flag(sub)
    for sub in check, commit, read:
        json_flag(sub)

    number(init, "--server", None, "its number, from 0", required=True)
    init.add_argument("--secret", required=True, metavar="FILE", help="the servers' secret")
    write.add_argument("out", type=Path, metavar="OUT", help="a new folder")
    write.add_argument("--client", required=True, metavar="NAME", help="the name by which the servers know the writer")
    content = write.add_mutually_exclusive_group()
    content.add_argument("--message", metavar="TEXT", help="other users can see it here (default: standard input)")
    content.add_argument("--cover", action="store_true", help="take part without a message")
    number(write, "--cell", None, "from 1 (default: a random one)")
    check.add_argument("--evidence", required=True, metavar="FILE", help="where it goes")
    judge.add_argument("evidence", nargs="+", metavar="EVIDENCE", help="each server's, in order")
    judge.add_argument("--notes", nargs="+", metavar="FILE", help="the clients' files for the auditor")
    judge.add_argument("--verdicts", dest="out", required=True, metavar="FILE", help="where they go")
    threads_option(judge)
    commit.add_argument("--verdicts", required=True, metavar="FILE", help="what judge wrote about this batch")
    commit.add_argument("--evidence", metavar="FILE", help="do the check too: write this, and wait for the verdicts")
    publish.add_argument("out", metavar="OUT", help="a new file")
    about = "what each other server's last commit printed"
    publish.add_argument("--receipts", nargs="+", required=True, metavar="RECEIPT", help=about)
    read.add_argument("tables", nargs="+", metavar="TABLE", help="each server's")


def add_generate_options(generate: argparse.ArgumentParser) -> None:
    kind = generate.add_argument_group("riposte", "the record has every server's keys, so it identifies each writer")
    kind.add_argument("--scheme", choices=get_args(dpf.Scheme), default=argparse.SUPPRESS, help=SCHEMES)
    kind_option(kind, "--cells", "cells in the table (default: 65536)")
    kind_option(kind, "--cell-bytes", "the size of one (default: 160)")
    kind_option(kind, "--servers", "in the curve scheme (default: 3)")
