"""The command line."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, get_args

import proofmill
from proofmill import audit_cli, bench_cli, dpf_cli, helios, mix_cli, serve_cli, summary, verificatum
from proofmill.arguments import command, json_flag, kind_option, number, record_argument, threads_option
from proofmill.terminal import json_lines, print_lines, printable, progress_bar

NOTHING_JUDGED = 2


def _generate(**options: Any) -> int:
    with progress_bar() as progress:
        faulty = proofmill.generate(progress=progress, **options)
    print_lines(faulty)
    return 0


def _convert(as_json: bool, **options: Any) -> int:
    with progress_bar() as progress:
        done = proofmill.convert(progress=progress, **options)
    line = f"{done.format}: {done.ballots:,} items as rows, and {done.files:,} files as they were"
    print_lines(json_lines(done) if as_json else [line])
    return 0


def _devices(as_json: bool) -> int:
    devices = proofmill.devices()
    print_lines(json_lines(devices) if as_json else summary.device_lines(devices))
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="proofmill", description="Verify cryptographic records in bulk.")
    parser.add_argument("--version", action="version", version=f"proofmill {proofmill.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    audit_cli.add_commands(commands)

    convert = command(commands, "convert", _convert, "write a record as one Arrow or Parquet table", computes=False)
    record_argument(convert, "record")
    convert.add_argument("out", metavar="OUT", help="a new .arrow or .parquet file")
    threads_option(convert)
    json_flag(convert)

    generate = command(commands, "generate", _generate, "write a test record")
    generate.add_argument("kind", metavar="KIND", help="one of those that head the options below")
    about = "a new folder, .zip, .tar, .tar.gz, .tar.xz or .tar.zst; for everlasting, verdict and anonpass also a table"
    generate.add_argument("out", metavar="OUT", help=about)
    number(generate, "--count", None, "ballots, or other items", required=True)
    generate.add_argument("--group", metavar="NAME", help="one of the kind's groups (default: the first)")
    number(generate, "--faults", 0, "break one proof in each of N items, and print their names")
    number(generate, "--seed", None, "write the same record every time")
    kind = generate.add_argument_group("electionguard-1.0, electionguard-2.0", "groups: modp; for 2.0 also p256")
    kind_option(kind, "--challenged", "open N ballots instead of casting them")
    kind_option(kind, "--contests", "contests on a ballot (default: 4)")
    kind_option(kind, "--options", "options in a contest (default: 5)")
    kind_option(kind, "--votes", "votes allowed in a contest (default: 1)")
    kind = generate.add_argument_group("verificatum", "groups: p256, p384, p521, rfc3526-2048, -3072, -4096")
    kind_option(kind, "--width", "plaintexts in a ciphertext (default: 1)")
    kind_option(kind, "--key-width", "elements in the key, and in a plaintext (default: 1)")
    about = "groups: everlasting-3072, everlasting-1024; also takes --options"
    kind = generate.add_argument_group("everlasting", about)
    kind_option(kind, "--roll", "voters on the roll (default: one for each ballot)")
    kind_option(kind, "--honest", "ballots that hide their voter (at least 8, and one in 1,000)")
    kind_option(kind, "--elections", "elections that a credential serves (default: 1)")
    kind.add_argument("--encrypted", action="store_true", default=argparse.SUPPRESS, help="encrypt the votes")
    kind.add_argument("--credential", default=argparse.SUPPRESS, metavar="FILE", help="write a voter's credential")
    kind, about = generate.add_argument_group("anonpass"), "what a fault breaks (default: proof)"
    kind.add_argument("--forge", choices=["proof", "signature", "point"], default=argparse.SUPPRESS, help=about)
    about = "groups: ed25519, belenios-2048, rfc3526-2048 (helios has one); also take --options; belenios writes a .bel"
    kind_option(generate.add_argument_group("belenios, helios", about), "--revotes", "ballots that replace another")
    kind = generate.add_argument_group("verdict", "groups: p256, ristretto255, rfc3526-2048; also --servers (8)")
    constructions = get_args(proofmill.verdict.Construction)
    kind.add_argument("--construction", choices=constructions, default=argparse.SUPPRESS, help="default: hashing")
    kind_option(kind, "--slots", "slots in a round, at most one for each client (default: 1)")
    kind_option(kind, "--bytes", "the longest post (default: 140)")
    kind_option(kind, "--rounds", "rounds after the one set-up (default: 1)")
    kind.add_argument("--lazy", action="store_true", default=argparse.SUPPRESS, help="check proofs only after a jam")
    about = "write the first server's state, as it is before round 1"
    kind.add_argument("--state", default=argparse.SUPPRESS, metavar="FILE", help=about)
    mix_cli.add_generate_options(generate)
    dpf_cli.add_generate_options(generate)

    verificatum.add_command(mix_cli.add_commands(commands))
    dpf_cli.add_commands(commands)
    serve_cli.add_command(commands)
    helios.add_command(commands)

    json_flag(
        command(commands, "devices", _devices, "list the CPU and the GPUs, and why any cannot be used", computes=False)
    )
    bench_cli.add_command(commands)
    return parser


def _give_up(message: str, status: int) -> int:
    with suppress(OSError):
        os.write(
            sys.stderr.fileno(), f"proofmill: {printable(message)}\n".encode(sys.stderr.encoding, "backslashreplace")
        )
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in sys.stdout, sys.stderr:
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    options = vars(_parser().parse_args(arguments))
    # A plain kill would leave a half-written output's temporary folder behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        status: int = options.pop("run")(**options)
    except FileNotFoundError as error:
        return _give_up(f"{error.filename}: no such file or folder", NOTHING_JUDGED)
    except (proofmill.ProofmillError, OSError) as error:
        return _give_up(str(error), NOTHING_JUDGED)
    except KeyboardInterrupt:
        return _give_up("interrupted", 128 + signal.SIGINT)
    except Exception as error:
        # Python's own status for a crash is 1, which here accuses the record.
        return _give_up(f"internal error, so no verdict is given: {error!r}", NOTHING_JUDGED)
    return status
