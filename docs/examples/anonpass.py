"""A subscription in which a shared credential is refused. Run it in an empty folder."""

import os
import shutil

from proofmill import anonpass

public_key = anonpass.create("service", "example-tv")

with anonpass.Server("service") as server, anonpass.Gateway(public_key, "gateway.sqlite", create=True) as gateway:
    # Alice pays, and the server signs a secret that it does not see.
    alice = anonpass.Client("alice.credential", public_key=public_key)
    [answer] = server.register(["alice"], [alice.registration("alice")])
    assert answer.reply
    alice.finish(answer.reply)

    # She gives Bob a copy.
    bob = anonpass.Client(shutil.copy("alice.credential", "bob.credential"))

    def enter(name: str, message: bytes, bind: bytes) -> None:
        [answer] = server.login([message], [bind])
        if not answer:
            print(f"epoch {server.epoch}: {name} is refused ({answer.reason})")
            return
        [admission] = gateway.admit([answer.reply], [bind])
        assert admission
        # Only an admission that opens a session lets anyone in. A re-up just prolongs the one that is running.
        what = f"{name} is let in" if admission.opens else "the running session is prolonged"
        print(f"epoch {server.epoch}: {what} until epoch {admission.last_epoch} ends")

    # A binding stands for a connection. In earnest it is a fresh public key, or a TLS exporter value.
    hers, his = os.urandom(32), os.urandom(32)
    enter("Alice", alice.login(0, hers), hers)
    enter("Bob", bob.login(0, his), his)
    enter("Alice", alice.reup(0, hers), hers)

    for epoch in 1, 2:
        server.end_epoch(epoch - 1)
        gateway.end_epoch(epoch - 1)
        his = os.urandom(32)
        enter("Bob", bob.login(epoch, his), his)
