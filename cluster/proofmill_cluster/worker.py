"""The actor: one GPU, or one node's cores."""

import json

from proofmill import ProofmillError, _native


class Worker:
    """Every version must keep `start` as it is, so that a driver of another can refuse it by name."""

    def start(self, build: str, options: str) -> int | str:
        """How many shards should run here at once, or why none can."""
        if build != _native.BUILD:
            return f"it runs Proofmill {_native.BUILD}, and this job needs {build}"
        machine = json.loads(options)
        key = machine.pop("key")
        try:
            # Ray's count of GPUs is only a label. This finds the real ones.
            self._outpost = _native.Outpost(json.dumps(machine), key and bytes.fromhex(key))
        except ProofmillError as error:
            return str(error)
        return self._outpost.slots

    def run(self, task: bytes, shard: bytes) -> bytes | None:
        return self._outpost.run(task, shard)
