"""`proofmill mix`."""

import argparse
import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict, fields, replace
from functools import partial
from typing import Any, get_args

from proofmill import mix
from proofmill.arguments import command, json_flag, kind_option, number, ray_flag, weak_group_flag
from proofmill.terminal import json_lines, print_lines, progress_bar, warning_lines

LISTED_DROPS = 20


def _lines(action: Callable[..., mix.Outcome], done: mix.Outcome) -> Iterator[str]:
    if done.identity:
        yield f"Cascade {done.identity}"
    if action is mix.init:
        yield f"Started a cascade of the {done.kind} kind, for messages of up to {done.message_bytes:,} bytes."
    elif action is mix.keys:
        yield f"Published the keys of {done.party}."
    elif action is mix.encrypt:
        yield f"Messages submitted as {done.party}: {done.items:,}."
    elif action is mix.step or done.waiting_for:
        yield f"Items given out by {done.party}: {done.items:,}."
    else:
        yield f"Messages read: {done.items:,}."
    yield from (f"Dropped {dropped.item}: {dropped.reason}" for dropped in done.dropped[:LISTED_DROPS])
    if (more := done.dropped_count - LISTED_DROPS) > 0:
        yield f"... and {more:,} more."
    yield from warning_lines(done.warnings)
    if done.waiting_for:
        yield f"Waiting for the {'steps' if done.identity else 'keys'} of {', '.join(done.waiting_for)}."


def _act(action: Callable[..., mix.Outcome], as_json: bool, **options: Any) -> int:
    """Messages go to standard output, and then all else to standard error."""
    machine = {field.name: options.pop(field.name) for field in fields(mix.Machine) if field.name in options}
    with progress_bar() as progress:
        done = action(machine=mix.Machine(progress=progress, **machine), **options)
    found = [] if done.messages is None else done.messages.to_list()
    messages = [message if isinstance(message, str) else message.hex() for message in found]
    if as_json:
        listed = {"messages": None if done.messages is None else messages}
        print_lines(json_lines(asdict(replace(done, messages=None)) | listed))
    elif done.messages is None:
        print_lines(_lines(action, done))
    else:
        print_lines(messages)
        print_lines(_lines(action, done), sys.stderr)
    return 0


def _party(commands: Any, action: Callable[..., mix.Outcome], about: str) -> argparse.ArgumentParser:
    sub = command(commands, action.__name__, partial(_act, action), about, computes=action is not mix.init)
    sub.add_argument("cascade", metavar="CASCADE", help="the cascade's folder")
    weak_group_flag(sub)
    json_flag(sub)
    if action not in (mix.init, mix.keys):
        sub.add_argument("--identity", metavar="HEX", help="refuse a cascade with another set-up or other keys")
        ray_flag(sub)
    if action in (mix.step, mix.decrypt):
        sub.add_argument(
            "--allow-omissions", action="store_true", help="go on if some submissions are not in the batch"
        )
    return sub


def add_commands(commands: Any) -> Any:
    """Returns the sub-commands of `mix`."""
    about = "Run a mix-net. Its parties share a folder, the cascade, and each keeps its own key."
    parser = commands.add_parser("mix", help="run a mix-net, one party at a time", description=about)
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    init = _party(actions, mix.init, "start a cascade in a new folder")
    init.add_argument("--kind", choices=get_args(mix.Kind), default="reencryption", help="default: reencryption")
    init.add_argument("--name", default="", help="what the cascade is for")
    number(init, "--routers", None, "routers (default: 3)")
    number(init, "--receivers", None, "holders of the key, for reencryption and universal (default: 1)")
    groups = "p256 (default), p384, p521, ristretto255, ed25519, rfc3526-2048, rfc3526-3072 or rfc3526-4096"
    init.add_argument("--group", metavar="NAME", help=f"for the ElGamal kinds: {groups}")
    number(init, "--rsa-bits", None, "for rsa and hybrid: 2048, 3072 (default) or 4096")
    size = init.add_mutually_exclusive_group()
    number(size, "--message-bytes", None, "the longest message (default: what one element holds; in onions 173)")
    number(size, "--width", None, "the elements of a message")
    init.add_argument("--binary", action="store_true", help="messages are any bytes, not UTF-8 text")
    number(init, "--minimum", None, "the smallest batch that a router lets through (default: 2)")

    keys = _party(actions, mix.keys, "make one party's keys, and publish the public ones")
    keys.add_argument("out", metavar="KEY", help="a new file for the secret keys, outside the cascade")
    party = keys.add_mutually_exclusive_group(required=True)
    number(party, "--router", None, "this router's number, from 1")
    number(party, "--receiver", None, "this receiver's number, from 1")

    encrypt = _party(actions, mix.encrypt, "submit messages")
    encrypt.add_argument("messages", metavar="MESSAGES", help="lines of text, or a .csv, .tsv, .arrow or .parquet file")
    encrypt.add_argument("--column", metavar="NAME", help="the table's column, if it has several")
    encrypt.add_argument("--sender", metavar="NAME", help="the submission's name (default: a random one)")
    number(encrypt, "--to", None, "the receiver, in a universal cascade")

    step = _party(actions, mix.step, "check the cascade so far, and take one router's step")
    step.add_argument("key", metavar="KEY", help="the router's secret keys")

    decrypt = _party(actions, mix.decrypt, "check the cascade, decrypt it if it needs that, and give the messages")
    decrypt.add_argument("--key", metavar="KEY", help="a receiver's secret keys")
    decrypt.add_argument("--out", metavar="FILE", help="a new file, of a type that encrypt reads (default: print them)")
    return actions


def add_generate_options(generate: argparse.ArgumentParser) -> None:
    kind = generate.add_argument_group("mix", "groups: those of `mix init`; also takes --width")
    kind.add_argument("--mixnet", choices=get_args(mix.Kind), default=argparse.SUPPRESS, help="default: reencryption")
    kind_option(kind, "--routers", "routers (default: 3)")
    kind_option(kind, "--receivers", "holders of the key (default: 1)")
    kind_option(kind, "--senders", "submissions among which the items are shared (default: 1)")
    kind_option(kind, "--rsa-bits", "the size of the onions' keys (default: 3072)")
    kind_option(kind, "--cheat", "let step N sign a false output, and print its party's name")
