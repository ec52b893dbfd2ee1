"""The service's front end, as callers in any language meet it."""

import json
import signal
import socket
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection

import pyarrow as pa
import pytest
import trustme
from pyarrow import flight

from conftest import AT_START
from proofmill import InputError, UsageError
from proofmill.service import Client, UnavailableError
from services import P256, TOKEN, Service, configure
from support import ROOT, refusal, run, wait_for

G = bytes.fromhex("036b17d1f2e12c4247f8bce6e563a440f277037d812deb33a0f4a13945d898c296")
ROWS = pa.table({"element": [G, G[1:]]})
LIMITS = {"request_rows": 100, "request_bytes": 100_000, "queue_rows": 100, "transfer_seconds": 2}
BEARER = f"Bearer {TOKEN}"
A_MINUTE = 60_000


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    desks = {"p256": P256, "mix": {"kind": "reencryption", "group": "p256", "key": G.hex()}}
    with Service(configure(tmp_path_factory.mktemp("service"), desks, limits=LIMITS)) as service:
        yield service


def exchange(service, rows, path=("p256", "contains"), authorization=BEARER, finish=True, **options):
    """One call, with nothing but pyarrow."""
    headers = [(b"authorization", authorization.encode())] if authorization else []
    with flight.FlightClient(service.location, generic_options=[("grpc.enable_http_proxy", 0)]) as client:
        call = flight.FlightCallOptions(headers=headers, timeout=60)
        writer, reader = client.do_exchange(flight.FlightDescriptor.for_path(*path), call)
        with suppress(pa.ArrowException, OSError):
            writer.begin(rows.schema, options=pa.ipc.IpcWriteOptions(**options))
            writer.write_table(rows, max_chunksize=60)
            if finish:
                writer.done_writing()
        return reader.read_all()


def test_init_writes_a_private_folder_that_serves(tmp_path):
    assert run("serve", "--init", cwd=tmp_path).returncode == 0
    folder = tmp_path / "proofmill-service"
    modes = {stat.S_IMODE(path.stat().st_mode) for path in [folder, *folder.rglob("*")] if path.name != "public.json"}
    assert modes == {0o600, 0o700}
    assert json.loads((folder / "service.json").read_text())["listen"] == "127.0.0.1:8815"
    assert "already exists" in refusal("serve", folder, "--init")
    # As an editor on Windows leaves them.
    for file in folder / "token", folder / "service.json":
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    with Service(folder) as service:
        assert service.client.act("status")["desks"] == ["anonpass", "p256", "verdict"]
        assert service.drain() == (0, "")
    (folder / "token").chmod(0o644)
    assert "open to all users" in refusal("serve", folder)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"listen": "0.0.0.0:0"}, "not a loopback address, so it needs TLS"),
        ({"listen": "[::]:0"}, "not a loopback address, so it needs TLS"),
        ({"listen": "localhost"}, "give an IP address and a port"),
        ({"version": 2}, "it has version 2"),
        ({"limits": {"queue_rows": 5}}, "queue_rows must be from 65536"),
        ({"limits": {"rows": 5}}, "unknown field `rows`"),
        ({"tls": {"certificate": "token", "key": "token"}}, "for TLS cannot be used"),
        ({"desks": {"a/b": P256}}, "a name has 1 to 64 letters"),
        ({"desks": {"small": P256 | {"group": "p192"}}}, 'desk "small": the group is too small'),
        ({"desks": {"mix": {"kind": "reencryption", "group": "p256", "key": "00" * 33}}}, "not the identity"),
        ({"token": "short"}, "a token has at least 32"),
    ],
)
def test_a_bad_configuration_is_refused(change, message, tmp_path):
    # Desks are opened before anything is bound, and this one cannot be: no case can come to listen.
    change = {"token": TOKEN, "desks": {}} | change
    token, desks = change.pop("token"), change.pop("desks") | {"zz": {"kind": "dpf", "folder": "absent"}}
    (configure(tmp_path, desks, **change) / "token").write_text(token)
    assert message in refusal("serve", tmp_path)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        ({"authorization": None}, flight.FlightUnauthenticatedError, "there is no token"),
        ({"authorization": BEARER[:-1]}, flight.FlightUnauthenticatedError, "the token is wrong"),
        ({"authorization": TOKEN}, flight.FlightUnauthenticatedError, "the token is wrong"),
        ({"path": ("p256",)}, pa.ArrowInvalid, "a desk and an operation"),
        ({"path": ("p384", "contains")}, pa.ArrowKeyError, "choose among mix, p256"),
        ({"path": ("p256", "divide")}, pa.ArrowKeyError, 'no operation "divide"'),
        ({"rows": pa.table({"element": [1]})}, pa.ArrowInvalid, "has the type Int64.*columns are element: Binary"),
        ({"rows": pa.table({"point": [G]})}, pa.ArrowInvalid, '"point" is not a column'),
        ({"rows": pa.table([[G], [G]], ["element"] * 2)}, pa.ArrowInvalid, "is there twice"),
        ({"path": ("p256", "power")}, pa.ArrowInvalid, '"scalar" is missing'),
        ({"rows": pa.table({"element": [G, None]})}, pa.ArrowInvalid, "has nulls"),
        ({"rows": pa.table({"element": pa.nulls(5)})}, pa.ArrowInvalid, "which no operation takes"),
        ({"compression": "zstd"}, pa.ArrowInvalid, "must not be compressed"),
        ({"rows": pa.table({"element": [G] * 101})}, pa.ArrowException, "at most 100 rows"),
        ({"rows": pa.table({"element": [bytes(1500)] * 100})}, pa.ArrowException, "at most 100000 bytes"),
        ({"rows": pa.table({"element": [bytes(9 << 20)]})}, pa.ArrowException, "100000 bytes"),
        ({"finish": False}, flight.FlightTimedOutError, "close the call's sending side"),
    ],
)
def test_a_bad_call_gets_a_clear_status_and_the_service_lives_on(call, error, message, service):
    with pytest.raises(error, match=message):
        exchange(service, **{"rows": ROWS} | call)
    assert exchange(service, ROWS)["accepted"].to_pylist() == [True, False]
    wait_for(lambda: service.metric("calls") == service.metric("queue_bytes") == service.metric("queue_rows") == 0)


def test_offsets_are_validated(service):
    offsets = pa.array([0, 60, 33, 66], pa.int32()).buffers()[1]
    column = pa.Array.from_buffers(pa.binary(), 3, [None, offsets, pa.py_buffer(G + G)])
    with pytest.raises(pa.ArrowInvalid, match="the Arrow data is malformed"):
        exchange(service, pa.table({"element": column}))


def test_health_needs_no_token_and_metrics_do(service):
    assert service.page("/health") == (200, "serving\n")
    assert service.client.act("health") == {"status": "serving"}
    assert [service.page("/metrics", token)[0] for token in (None, TOKEN[1:], TOKEN)] == [401, 401, 200]
    with Client(service.location, TOKEN[::-1]) as stranger, pytest.raises(UsageError, match="the token is wrong"):
        stranger.act("status")
    before = [service.metric(name) for name in ("rows_total", "rejected_rows_total")]
    exchange(service, ROWS)
    assert [service.metric(name) for name in ("rows_total", "rejected_rows_total")] == [before[0] + 2, before[1] + 1]


def test_a_retry_gets_the_first_answer(service):
    first, again, other = (service.ask("mix", "reencrypt", name, a=[G], b=[G]) for name in ("one", "one", "two"))
    assert first == again != other
    with pytest.raises(InputError, match="was used for another request"):
        service.ask("mix", "reencrypt", "one", a=[G, G], b=[G, G])
    # A failure is not kept.
    with pytest.raises(InputError, match="no action"):
        service.client.act("mix/keys", request_id="three")
    assert service.client.act("mix/key", request_id="three") == {"key": G.hex()}


def test_a_stranger_is_not_kept_waiting_on_its_connection(service):
    with socket.create_connection(("127.0.0.1", service.port), timeout=60) as silent:
        assert silent.recv(1) == b""


def test_a_stranger_has_only_a_few_requests_on_a_connection(service):
    with closing(HTTPConnection("127.0.0.1", service.port)) as connection, pytest.raises(ConnectionError):  # noqa: PT012
        for _ in range(40):
            connection.request("GET", "/health")
            connection.getresponse().read()


def test_an_answer_that_is_not_read_gives_its_room_back(tmp_path):
    desks = {"wide": {"kind": "kernels", "group": "electionguard-2.0"}}
    with Service(configure(tmp_path, desks, limits={"transfer_seconds": 1})) as service:
        # With no probing of the line's speed, the reader's window stays far smaller than the answer's 15 MB.
        options = [("grpc.enable_http_proxy", 0), ("grpc.http2.bdp_probe", 0)]
        with flight.FlightClient(service.location, generic_options=options) as client:
            call = flight.FlightCallOptions(headers=[(b"authorization", BEARER.encode())])
            writer, reader = client.do_exchange(flight.FlightDescriptor.for_path("wide", "fixed-power"), call)
            writer.begin((rows := pa.table({"scalar": [b"\0"] * 30_000})).schema)
            writer.write_table(rows)
            writer.done_writing()
            wait_for(lambda: service.metric("rows_total") and service.metric("queue_bytes") == 0)
            with pytest.raises(flight.FlightTimedOutError, match="not read in time"):
                reader.read_all()


def test_requests_are_merged_the_excess_is_refused_and_a_drain_answers_the_rest(tmp_path):
    limits = {"request_rows": 10, "queue_rows": 10, "batch_rows": 8, "batch_milliseconds": A_MINUTE, "calls": 3}
    with Service(configure(tmp_path, {"p256": P256}, limits=limits)) as service, ThreadPoolExecutor() as pool:

        def send(count, waiting=None):
            rows = pa.table({"element": [G] * (count - 1) + [b""]})
            sent = pool.submit(lambda: exchange(service, rows)["accepted"].to_pylist())
            wait_for(lambda: sent.done() or service.metric("queue_rows") == waiting)
            return sent

        sent = [send(2, waiting=2), send(3, waiting=5)]
        with pytest.raises(flight.FlightUnavailableError, match="busy, at its limit queue_rows"):
            send(6).result()
        sent.append(send(4))
        assert [each.result() for each in sent] == [[True] * count + [False] for count in (1, 2, 3)]
        assert (service.metric("batch_rows_count"), service.metric("batch_rows_sum")) == (1, 9)

        wait_for(lambda: service.metric("calls") == 0)
        sent = [send(2, waiting) for waiting in (2, 4, 6)]
        with pytest.raises(UnavailableError, match="busy, at its limit calls") as refused:
            service.client.act("status")
        assert len(refused.value.request_id) == 32
        assert service.drain() == (0, "")
        assert [each.result() for each in sent] == [[True, False]] * 3


def test_bytes_connections_and_kept_answers_are_bounded(tmp_path):
    limits = {"request_bytes": 9000, "queue_bytes": 9000, "retry_bytes": 8000, "batch_rows": 2, "connections": 5}
    folder = configure(tmp_path, {"p256": P256}, limits=limits | {"batch_milliseconds": A_MINUTE})
    with Service(folder) as service, ThreadPoolExecutor() as pool:
        waiting = pool.submit(exchange, service, large := pa.table({"element": [bytes(5000)]}))
        wait_for(lambda: service.metric("queue_rows") == 1)
        with pytest.raises(flight.FlightUnavailableError, match="busy, at its limit queue_bytes"):
            exchange(service, large)
        assert exchange(service, ROWS).num_rows + waiting.result().num_rows == 3

        for _ in range(10):
            service.ask("p256", "contains", element=[G, G])
        kept = service.metric("retry_bytes")
        assert 0 < kept <= 8000
        service.ask("p256", "contains", element=[b""] * 100)
        assert service.metric("retry_bytes") == kept, "a large answer must not push out the others"

        # The oldest stranger makes room, and no one who has shown the token does.
        wait_for(lambda: service.metric("connections") == 2)
        with closing(socket.create_connection(("127.0.0.1", service.port), timeout=5)) as stranger:
            known = [HTTPConnection("127.0.0.1", service.port, timeout=5) for _ in range(4)]
            for each in known:
                each.request("GET", "/metrics", headers={"Authorization": BEARER})
                each.getresponse().read()
            assert stranger.recv(1) == b""
        with closing(socket.create_connection(("127.0.0.1", service.port), timeout=5)) as excess:
            assert excess.recv(1) == b""
        for each in known:
            each.close()
        service.process.send_signal(signal.SIGINT)
        assert service.process.wait(60) == 0


def test_tls(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    issued = authority.issue_cert("127.0.0.1")
    issued.cert_chain_pems[0].write_to_path(tmp_path / "chain.pem")
    issued.private_key_pem.write_to_path(tmp_path / "key.pem")
    (tmp_path / "key.pem").chmod(0o600)
    folder = configure(tmp_path, {"p256": P256}, tls={"certificate": "chain.pem", "key": "key.pem"})
    with Service(folder, certificates=tmp_path / "authority.pem") as service:
        assert service.location.startswith("grpc+tls://")
        assert service.ask("p256", "contains", element=[G])["accepted"] == [True]
        with Client(service.location.replace("+tls", ""), TOKEN, patience=0) as plain, pytest.raises(UnavailableError):
            plain.act("health")


def test_the_client_keeps_the_token_from_a_plain_connection_to_another_machine():
    # Nothing connects before the first call.
    with pytest.raises(UsageError, match="unencrypted"):
        Client("grpc://service.invalid:8815", TOKEN)


def test_a_client_in_rust_gets_its_verdicts(service, tmp_path):
    build = ["cargo", "build", "--quiet", "--release", "--locked", "--workspace", "--example", "client"]
    subprocess.run(build, cwd=ROOT, env=AT_START, check=True)

    def call(token):
        (tmp_path / "token").write_text(token)
        where = [f"http://127.0.0.1:{service.port}", tmp_path / "token", "p256", "power", "element", "scalar"]
        client = ROOT / AT_START.get("CARGO_TARGET_DIR", "target") / "release/examples/client"
        rows = f"{G.hex()} 02\n{G.hex()[2:]} 02\n"
        return subprocess.run([client, *where], input=rows, capture_output=True, text=True, timeout=60)

    assert call(TOKEN).stdout.splitlines() == ["accepted", 'column "element": the value has 32 bytes, not 33']
    assert "Unauthenticated" in call(TOKEN[::-1]).stderr


def test_the_benchmarks_are_right():
    for case, count in ("service", 300), ("service-overload", 1):
        done = run("bench", case, "--count", count, "--runs", 1, "--threads", 1, "--json")
        assert json.loads(done.stdout)["right"], done
