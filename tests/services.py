"""A service in a process of its own, on a free port of the loopback interface."""

import json
import re
import signal
import urllib.request

from proofmill.service import Client
from support import start

TOKEN = "0123456789abcdef" * 2
P256 = {"kind": "kernels", "group": "p256"}


def configure(folder, desks, **more):
    folder.mkdir(exist_ok=True)
    (folder / "token").write_text(TOKEN)
    (folder / "token").chmod(0o600)
    (folder / "service.json").write_text(json.dumps({"version": 1, "listen": "127.0.0.1:0", "desks": desks, **more}))
    return folder


class Service:
    def __init__(self, folder, *arguments, env=None, **client):
        self.process = start("serve", folder, "--listen", "127.0.0.1:0", *arguments, env=env)
        line = self.process.stdout.readline()
        assert line.startswith("listening on "), self.process.communicate()
        self.location, self.token = line.split()[-1], (folder / "token").read_text("utf-8-sig").strip()
        self.port = int(self.location.rpartition(":")[2])
        self.client = Client(self.location, self.token, **{"patience": 0, "timeout": 120} | client)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        self.client.close()
        self.process.kill()
        self.process.communicate()

    def drain(self):
        """The exit status and the standard error."""
        self.client.close()
        self.process.send_signal(signal.SIGTERM)
        errors = self.process.communicate(timeout=120)[1]
        return self.process.returncode, errors

    def ask(self, desk, operation, request_id=None, **columns):
        return self.client.ask(desk, operation, columns, request_id=request_id).to_pydict()

    def page(self, path, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        request = urllib.request.Request(f"http://127.0.0.1:{self.port}{path}", headers=headers)
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as refusal:
            return refusal.code, refusal.read().decode()

    def metric(self, name):
        """The sum over all labels."""
        lines = re.findall(rf"^proofmill_{name}(?:{{.*}})? (\S+)$", self.page("/metrics", self.token)[1], re.M)
        return sum(map(float, lines))
