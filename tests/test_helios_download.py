"""`proofmill download helios`, against a stand-in server on loopback."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

import proofmill
from forge.helios import UUID, Election
from proofmill import helios
from support import refusal, run

ROOT = f"/helios/elections/{UUID}"


class Handler(BaseHTTPRequestHandler):
    """Gives two voters a page. `mishaps` has, by path, what to answer instead until the list runs out."""

    def do_GET(self):
        server, parts = self.server, urlsplit(self.path)
        path, election = parts.path.removeprefix(ROOT), server.election
        server.asked.append(path)
        after = parse_qs(parts.query).get("after", [""])[0]
        replies = {
            "": election.text,
            "/result": election.files["result.json"],
            "/trustees/": election.files["trustees.json"],
            "/voters/": json.dumps([voter for voter in election.voters if voter["uuid"] > after][:2]),
            "/ballots/v0/last": json.dumps(election.lines["first"], indent=1),
            "/ballots/v1/last": json.dumps(election.lines["second"]),
            "/ballots/v2/last": json.dumps({"cast_at": None, "vote": None, "voter_uuid": "v2"}),
        }
        mishap = server.mishaps[path].pop(0) if server.mishaps.get(path) else None
        body = mishap if isinstance(mishap, bytes) else replies[path].encode()
        self.send_response(mishap if isinstance(mishap, int) else 302 if isinstance(mishap, dict) else 200)
        for header in ({"Content-Length": len(body)} | (mishap if isinstance(mishap, dict) else {})).items():
            self.send_header(*header)
        with suppress(OSError):
            self.end_headers()
            self.wfile.write(body[:10] if mishap == "cut" else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(helios, "FIRST_PAUSE_SECONDS", 0.001)
    monkeypatch.setattr(helios, "BATCH", 1)
    servers = []

    def start(**mishaps):
        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        server.election, server.asked, server.mishaps = Election(), [], mishaps
        server.url = f"http://127.0.0.1:{server.server_port}{ROOT}"
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def verdict(folder):
    return proofmill.verify(folder, allow_weak_group=True).verdict


def test_the_command_collects_a_valid_record(serve, tmp_path):
    server = serve()
    done = run("download", "helios", server.url + "/view", tmp_path / "record")
    assert (done.returncode, done.stdout) == (0, "helios: 3 voters, 2 ballots, and the result\n")
    assert (verdict(tmp_path / "record"), server.asked.count("/voters/")) == ("valid", 3)
    assert "not empty" in refusal("download", "helios", server.url, tmp_path / "record")


def test_failures_that_pass_are_retried(serve, tmp_path):
    mishaps = {
        "/voters/": [503, "cut"],
        "/ballots/v0/last": [404],
        "/ballots/v1/last": [429, b'{"cast_at'],
        "/ballots/v2/last": [404, 404],
    }
    server, seen = serve(**mishaps), []
    assert helios.download(server.url, tmp_path, retries=2, progress=seen.append) == helios.Downloaded(3, 2, True, 1)
    assert (verdict(tmp_path), seen[-1]) == ("valid", proofmill.Progress("downloading", "voters", 3, 1.0))


def test_an_unfinished_download_is_an_incomplete_copy_and_resumes(serve, tmp_path):
    server = serve(**{"/ballots/v1/last": [500, 500]})
    with pytest.raises(proofmill.InputError, match="500; run the same command again"):
        helios.download(server.url, tmp_path, retries=1)
    with pytest.raises(proofmill.InputError, match="incomplete copy: the download has not finished"):
        verdict(tmp_path)
    with pytest.raises(proofmill.UsageError, match="another unfinished download"):
        helios.download(server.url + "0", tmp_path)
    with (tmp_path / "ballots.jsonl").open("a") as file:
        file.write('{"half a line')
    assert helios.download(server.url, tmp_path).ballots == 2
    assert (verdict(tmp_path), server.asked.count("/ballots/v0/last")) == ("valid", 1)


def test_ballots_from_before_the_result_are_fetched_again(serve, tmp_path):
    server = serve(**{"/result": [403], "/ballots/v1/last": [400]})
    server.mishaps["/ballots/v0/last"] = [json.dumps(server.election.lines["third"]).encode()]
    with pytest.raises(proofmill.InputError, match="400"):
        helios.download(server.url, tmp_path)
    helios.download(server.url, tmp_path)
    assert verdict(tmp_path) == "valid"


def test_an_election_without_a_result_is_incomplete(serve, tmp_path):
    assert not helios.download(serve(**{"/result": [b"null"]}).url, tmp_path).has_result
    assert verdict(tmp_path) == "incomplete"


@pytest.mark.parametrize("reply", [b'{"error": "busy"}', b'{"vote": null, "voter_uuid": "v2"}'])
def test_an_odd_reply_is_not_taken_for_an_abstention(reply, serve, tmp_path):
    with pytest.raises(proofmill.InputError, match="not this voter's ballot"):
        helios.download(serve(**{"/ballots/v1/last": [reply]}).url, tmp_path)
    assert (tmp_path / helios.UNFINISHED).exists()


def test_no_link_is_followed(serve, tmp_path):
    server, folder = serve(), tmp_path / "record"
    folder.mkdir()
    (folder / helios.UNFINISHED).write_text(json.dumps({"version": 1, "url": server.url}))
    (folder / "ballots.jsonl").symlink_to(tmp_path / "outside")
    with pytest.raises(proofmill.UsageError, match="symbolic link"):
        helios.download(server.url, folder)
    assert not (tmp_path / "outside").exists()


def test_refusals_leave_nothing(serve, tmp_path):
    other, page = serve(), b'[{"uuid": "v0"}]'
    for mishaps, message in [
        ({"": [{"Location": other.url}]}, "redirects to another server"),
        ({"": [b"<html>Log in</html>"] * 6}, "not JSON"),
        ({"/voters/": [b"{}"]}, "voters that are new"),
        ({"": [404]}, "answered 404"),
        ({"/voters/": [page, page]}, "voters that are new"),
    ]:
        with pytest.raises(proofmill.InputError, match=message):
            helios.download(serve(**mishaps).url, tmp_path / "record")
    with pytest.raises(proofmill.UsageError, match="election's address"):
        helios.download(other.url.removesuffix(ROOT), tmp_path / "record")
    assert (other.asked, list(tmp_path.iterdir())) == ([], [])


def test_a_draft_that_a_kill_left_behind_is_removed(serve, tmp_path):
    (draft := tmp_path / ".proofmill-0123.partial").write_text("{")
    done = run("download", "helios", serve().url, tmp_path, "--json")
    assert (json.loads(done.stdout)["voters"], draft.exists(), verdict(tmp_path)) == (3, False, "valid")
