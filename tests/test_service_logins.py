"""Anon-Pass through the service: a token admits one login, whatever the order and whenever the service is killed."""

import json
import secrets
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait

import pytest

from proofmill import ProofmillError, anonpass
from services import Service, configure

SUBSCRIBERS = 8


def subscribe(service, folder):
    """Two logins of each subscriber, which have the same token."""
    (key := folder / "key.json").write_text(json.dumps(service.client.act("pass/key")))
    names = [f"subscriber {number}" for number in range(SUBSCRIBERS)]
    clients = [anonpass.Client(folder / name, public_key=key) for name in names]
    messages = [client.registration(name) for client, name in zip(clients, names, strict=True)]
    replies = service.ask("pass", "register", account=names, message=messages)["reply"]
    epoch, logins = service.client.act("pass/epoch")["epoch"], []
    for client, reply in zip(clients, replies, strict=True):
        client.finish(reply)
        for bind in b"here", b"there":
            logins.append(
                {"message": [client.login(epoch, bind)], "bind": [bind], "request": [secrets.token_bytes(16)]}
            )
    return logins


@pytest.mark.parametrize("batch_rows", [1, 100], ids=["in two batches", "in one batch"])
def test_of_two_logins_with_one_token_exactly_one_succeeds(batch_rows, tmp_path):
    anonpass.create(tmp_path / "pass", "test")
    limits = {"batch_rows": batch_rows, "batch_milliseconds": 50}
    folder = configure(tmp_path, {"pass": {"kind": "anonpass", "folder": "pass"}}, limits=limits)
    with Service(folder) as service, ThreadPoolExecutor(2 * SUBSCRIBERS) as pool:
        logins = subscribe(service, folder)
        # These have the right tokens, and must not use them up.
        forged = {"message": [login["message"][0] for login in logins], "bind": [b"elsewhere"] * len(logins)}
        assert set(service.ask("pass", "login", **forged)["reason"]) == {"proof"}
        sent = [pool.submit(service.ask, "pass", "login", **login) for login in logins]
        wait(sent, return_when=FIRST_COMPLETED)
        service.process.kill()
    assert all(isinstance(each.exception(), ProofmillError | None) for each in sent)
    before = [None if each.exception() else each.result() for each in sent]
    assert any(before)

    with Service(folder) as service, ThreadPoolExecutor(2 * SUBSCRIBERS) as pool:
        # In the other order, so that a forgotten token would go to the other login.
        after = list(pool.map(lambda login: service.ask("pass", "login", **login), logins[::-1]))[::-1]
        for first, again in zip(before, after, strict=True):
            assert first is None or again == first | {"repeated": first["accepted"]}
        for pair in zip(after[::2], after[1::2], strict=True):
            assert {answer["reason"][0] for answer in pair} == {None, "spent"}
        anonymous = [service.ask("pass", "login", **login | {"request": [None]})["reason"] for login in logins]
        assert anonymous == [["spent"]] * len(logins)
        assert service.client.act("pass/end-epoch", {"epoch": 0})["epoch"] == 1
