"""Collecting an election's record from a Helios server."""

import json
import os
import re
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlsplit

from proofmill.arguments import command, json_flag, number
from proofmill.errors import InputError, UsageError
from proofmill.jobs import Progress, StrPath, Watcher
from proofmill.outputs import DRAFTS, replacing
from proofmill.terminal import json_lines, print_lines, progress_bar

if TYPE_CHECKING:
    from urllib.request import OpenerDirector

UNFINISHED = "download.unfinished"
"""Says how far a download has come. While it is there, the folder is an incomplete copy."""
VERSION = 1
PAGE = 500
BATCH = 100
"""Voters whose ballots are fetched between two notes of progress."""
MAX_BYTES = 256 << 20
"""Of one reply, and of all pages of voters."""
TIMEOUT_SECONDS = 60
FIRST_PAUSE_SECONDS = 0.5
MAX_PAUSE_SECONDS = 60
RESUME = "run the same command again to resume"


@dataclass(frozen=True)
class Downloaded:
    voters: int
    ballots: int
    has_result: bool
    not_found: int
    """Voters for whom the server has no page, and who are taken not to have voted."""


class _Server:
    def __init__(self, url: str, retries: int) -> None:
        found = re.fullmatch(r"(https?://[^/?#@\s]+(?:/[^?#\s]*?)?/elections/[\w-]+)(?:[/?#].*)?", url.strip(), re.A)
        if not found:
            raise UsageError("give the election's address, such as https://HOST/helios/elections/UUID")
        self.url, self.retries, self.stop = found[1], retries, threading.Event()
        self.opener = _opener(self.url)

    def get(self, path: str, absent: tuple[int, ...] = ()) -> tuple[bytes, Any]:
        """A reply and its value. With a status in `absent`, the value is null."""
        from http.client import HTTPException, IncompleteRead
        from urllib.error import HTTPError

        url, pause = self.url + path, FIRST_PAUSE_SECONDS
        for retries_left in range(self.retries, -1, -1):
            try:
                with self.opener.open(url, timeout=TIMEOUT_SECONDS) as reply:
                    body = reply.read(MAX_BYTES + 1)
                    if len(body) > MAX_BYTES:
                        raise InputError(f"{url}: the reply exceeds the limit of {MAX_BYTES >> 20} MiB")
                    if reply.length:
                        raise IncompleteRead(body, reply.length)
                return body, json.loads(body)
            except HTTPError as error:
                error.close()
                if error.code in absent:
                    return b"null", None
                cause = f"the server answered {error.code}"
                if error.code < 500 and error.code not in (408, 429):
                    raise InputError(f"{url}: {cause}") from None
                if (wanted := error.headers.get("Retry-After", "")).isdecimal():
                    pause = max(pause, float(wanted))
            except (OSError, HTTPException) as error:
                cause = str(getattr(error, "reason", error))
            except (ValueError, RecursionError):
                cause = "the reply is not JSON, as when it is cut short or the election is private"
            if retries_left == 0 or self.stop.wait(min(pause, MAX_PAUSE_SECONDS)):
                break
            pause *= 2
        raise InputError(f"{url}: {cause}; {RESUME}")

    def documents(self, progress: Watcher) -> tuple[dict[str, bytes], list[str]]:
        """All files but the ballots, and the voters' uuids. The result comes first: once it is out, nothing changes."""
        result, counts = self.get("/result", absent=(403, 404))
        files = {"election.json": self.get("")[0], "trustees.json": self.get("/trustees/")[0]}
        voters: dict[str, Any] = {}
        size = 0
        while True:
            after = f"&after={_quote(next(reversed(voters)))}" if voters else ""
            body, page = self.get(f"/voters/?limit={PAGE}{after}")
            if page == []:
                break
            for voter in page if isinstance(page, list) else [None]:
                if not isinstance(voter, dict) or not isinstance(voter.get("uuid"), str) or voter["uuid"] in voters:
                    raise InputError(f"{self.url}/voters/: a page is not a list of voters that are new")
                voters[voter["uuid"]] = voter
            if (size := size + len(body)) > MAX_BYTES:
                raise InputError(f"{self.url}/voters/: the list exceeds the limit of {MAX_BYTES >> 20} MiB")
            progress(Progress("listing the voters", "voters", len(voters), 0.0))
        files["voters.json"] = json.dumps(list(voters.values())).encode()
        return files | ({} if counts is None else {"result.json": result}), list(voters)

    def ballot(self, voter: str) -> bytes | None:
        """The voter's last ballot as a line. It is empty if there is none, and None if it is twice not found."""
        path = f"/ballots/{_quote(voter)}/last"
        for _ in range(2):
            body, ballot = self.get(path, absent=(404,))
            if ballot is None:
                continue
            if not isinstance(ballot, dict) or "vote" not in ballot or ballot.get("voter_uuid") not in (None, voter):
                raise InputError(f"{self.url}{path}: the reply is not this voter's ballot; {RESUME}")
            return b"" if ballot["vote"] is None else b" ".join(body.splitlines()) + b"\n"
        return None


def _quote(text: str) -> str:
    return quote(text, safe="", errors="replace")


def _opener(url: str) -> "OpenerDirector":
    # Imported here, since every command would pay for it.
    from urllib.request import HTTPRedirectHandler, Request, build_opener

    class WithinServer(HTTPRedirectHandler):
        def redirect_request(self, *arguments: Any, **more: Any) -> Request | None:
            request = super().redirect_request(*arguments, **more)
            if request and urlsplit(request.full_url)[:2] != urlsplit(url)[:2]:
                raise InputError(f"{url} redirects to another server: give {request.full_url} if you trust it")
            return request

    return build_opener(WithinServer)


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.buffer.write(content)


def _resume(folder: Path, url: str) -> dict[str, Any]:
    """What an earlier download into this folder noted."""
    if folder.is_dir() and any(path.is_symlink() for path in folder.iterdir()):
        raise UsageError(f"{folder} holds a symbolic link, through which a download could write outside it")
    if not (folder / UNFINISHED).exists():
        if folder.exists() and any(not path.match(DRAFTS) for path in folder.iterdir()):
            raise UsageError(f"{folder} is not empty, and holds no unfinished download")
        return {}
    try:
        state: dict[str, Any] = json.loads((folder / UNFINISHED).read_bytes())
        if state["version"] == VERSION and state["url"] == url:
            return state
    except (ValueError, KeyError, TypeError):
        pass
    raise UsageError(f"{folder} holds another unfinished download: choose another folder")


def download(
    url: str, folder: StrPath, *, retries: int = 5, connections: int = 4, progress: Watcher | None = None
) -> Downloaded:
    """Collect the election at `url` into `folder`, which is new, empty, or left by a download that was stopped.

    A request that fails is tried `retries` more times, after pauses that double. No other server is contacted.
    """
    # Imported here, since every command would pay for them.
    import hashlib
    from concurrent.futures import ThreadPoolExecutor

    if retries < 0 or not 1 <= connections <= 32:
        raise UsageError("there must be from 1 to 32 connections, and no negative number of retries")
    server, folder, progress = _Server(url, retries), Path(folder), progress or (lambda _: None)
    state = _resume(folder, server.url)
    files, voters = server.documents(progress)
    ballots = folder / "ballots.jsonl"
    digest = hashlib.sha256(b"".join(hashlib.sha256(content).digest() for content in files.values())).hexdigest()
    # Ballots from before the result may have been replaced since, and would not add up to it.
    if state.get("digest") != digest or not ballots.exists() or ballots.stat().st_size < state["bytes"]:
        state = {"version": VERSION, "url": server.url, "digest": digest}
        state |= dict.fromkeys(["voters", "ballots", "not_found", "bytes"], 0)
    folder.mkdir(parents=True, exist_ok=True)
    for draft in folder.glob(DRAFTS):
        draft.unlink()
    _write(folder / UNFINISHED, json.dumps(state).encode())
    (folder / "result.json").unlink(missing_ok=True)
    for name, content in files.items():
        _write(folder / name, content)

    first, pool = state["voters"], ThreadPoolExecutor(connections)
    try:
        with ballots.open("ab") as file:
            file.truncate(state["bytes"])
            for start in range(first, len(voters), BATCH):
                for line in pool.map(server.ballot, voters[start : start + BATCH]):
                    state["voters"] += 1
                    state["ballots"] += bool(line)
                    state["not_found"] += line is None
                    state["bytes"] += file.write(line or b"")
                    done = state["voters"] - first
                    progress(Progress("downloading", "voters", done, done / (len(voters) - first)))
                file.flush()
                os.fsync(file.fileno())
                _write(folder / UNFINISHED, json.dumps(state).encode())
    finally:
        server.stop.set()
        pool.shutdown(wait=False, cancel_futures=True)
    (folder / UNFINISHED).unlink()
    return Downloaded(len(voters), state["ballots"], "result.json" in files, state["not_found"])


def _download(kind: str, as_json: bool, **options: Any) -> int:
    with progress_bar() as progress:
        done = download(progress=progress, **options)
    result = "the result" if done.has_result else "no result yet"
    lines = [f"{kind}: {done.voters:,} voters, {done.ballots:,} ballots, and {result}"]
    if done.not_found:
        lines.append(f"The server found no page for {done.not_found:,} of the voters, who are taken not to have voted.")
    print_lines(json_lines(done) if as_json else lines)
    return 0


def add_command(commands: Any) -> None:
    sub = command(commands, "download", _download, "collect a record from an election's server", computes=False)
    sub.add_argument("kind", choices=["helios"], help="the kind of server")
    sub.add_argument("url", metavar="URL", help="such as https://HOST/helios/elections/UUID")
    sub.add_argument("folder", metavar="DIR", help="a new folder, or an unfinished download to resume")
    number(sub, "--retries", 5, "more tries of a request that fails")
    number(sub, "--connections", 4, "requests at a time")
    json_flag(sub)
