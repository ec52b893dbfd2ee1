"""Every example in the README and the manual runs as it is written, page by page, in an empty folder."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from functools import cache
from unittest import mock

import pytest

from proofmill import cli
from support import COMMAND, ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$|(?<=\n\n)((?: {4}[^\n]*\n+)+)", re.M | re.S)


def parse_with_proofmill(words):
    cli._parser().parse_args(words[words.index("proofmill") + 1 :])


def parse_with_make(words):
    subprocess.run([*words, "--dry-run", "--directory", ROOT], check=True, stdout=subprocess.DEVNULL)


def parse_with_pip(words):
    from pip._internal.commands import create_command

    for extras in re.findall(r"\[(.*)\]", " ".join(create_command("install").parse_args(words[2:])[1])):
        assert all(f"\n{extra} = [" in (ROOT / "pyproject.toml").read_text() for extra in extras.split(","))


def parse_with_ray(words):
    from ray.scripts.scripts import start

    start.make_context("start", words[2:])


def parse_with_the_shell(words):
    subprocess.run(["sh", "-n", "-c", shlex.join(words)], check=True)


# What cannot run in a test, why, and what parses it instead.
NOT_RUN = {
    r"make ": ("it builds the checkout, or runs these tests", parse_with_make),
    r"\. \.venv/bin/activate": ("only the checkout has that file", parse_with_the_shell),
    r"pip install ": ("it builds the package; test_interface.py installs the wheel", parse_with_pip),
    r"ray start ": ("it needs the machines of a cluster", parse_with_ray),
    r"proofmill .* --ray \d": ("it needs that cluster; tests/cluster starts one", parse_with_proofmill),
    r"proofmill download ": ("it needs a server; test_helios_download.py has one", parse_with_proofmill),
    r"LD_LIBRARY_PATH=": ("it builds in the checkout; test_cuda.py does the same", parse_with_proofmill),
    r"dist/sppark-peer ": ("it needs a GPU", parse_with_the_shell),
}


def blocks(page):
    """Each block's language and text. An indented one is for the shell."""
    return [(match[1], match[2]) if match[2] else ("sh", match[3]) for match in BLOCK.finditer(page.read_text())]


def commands(block):
    """Each command, with the exit status that its comment gives."""
    for line in block.replace("\\\n", " ").splitlines():
        command, _, comment = f" {line}".partition(" # ")
        if command.strip():
            yield command.strip(), int(stated[1]) if (stated := re.match(r"exit status (\d+)", comment)) else 0


def start_service(words, running):
    service = running.enter_context(subprocess.Popen([*COMMAND, *words[1:-1]], stdout=subprocess.PIPE, text=True))
    running.callback(service.terminate)
    return 0 if service.stdout.readline().startswith("listening on ") else service.wait()


def run_in_process(words):
    try:
        with mock.patch.object(signal, "signal"):
            return cli.main(words[1:])
    except SystemExit as leaving:
        return leaving.code


def run_command(command, running):
    words = shlex.split(command)
    for pattern, (_, parse) in NOT_RUN.items():
        if re.match(pattern, command):
            parse(words)
            return 0
    if "--ray" in words and "PROOFMILL_NAMESPACES" not in os.environ:
        pytest.skip("Ray is only started under tests/isolate.py, as 'make test' does")
    if "sha256sum" in words and not (sys.platform == "linux" and shutil.which("sha256sum")):
        pytest.skip("this example needs GNU's tools")
    if words[-1] == "&":
        return start_service(words, running)
    if words[0] == "proofmill" and not set(command) & set("|<>$&;*"):
        return run_in_process(words)
    # A pipe hides the status of its first command, but not its message.
    done = subprocess.run(command, shell=True, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    print(done.stderr, file=sys.stderr)
    return done.returncode or int(bool(done.stderr))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(COMMAND[0].parent), prepend=os.pathsep)
    names = {}
    with ExitStack() as running:
        for language, block in blocks(page):
            match language:
                case "sh":
                    for command, status in commands(block):
                        assert run_command(command, running) == status, command
                case "python":
                    exec(compile(block, page.name, "exec"), names)
                case "json":
                    json.loads(block)
                case _:
                    assert language == "text", "a block that is no example is marked as text"


def test_every_exception_is_needed():
    every = [it for page in PAGES for kind, block in blocks(page) if kind == "sh" for it, _ in commands(block)]
    assert [pattern for pattern in NOT_RUN if not any(re.match(pattern, command) for command in every)] == []


@cache
def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    def leads_somewhere(page, link):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        return target.exists() and (not anchor or anchor in anchors(target))

    prose = {page: re.sub(r"`[^`]*`", "", BLOCK.sub("", page.read_text())) for page in PAGES}
    links = [(page, link) for page, text in prose.items() for link in re.findall(r"\]\((?!https?:)([^) ]+)\)", text)]
    assert [(page.name, link) for page, link in links if not leads_somewhere(page, link)] == []
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in prose[PAGES[0]]] == []
