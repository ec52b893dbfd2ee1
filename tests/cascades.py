"""Running a cascade's parties, and tampering with its files."""

import json
import shutil

import pyarrow as pa

from proofmill import mix

KINDS = ["reencryption", "universal", "decryption", "rsa", "hybrid"]
ONIONS = ["rsa", "hybrid"]
HEADER = b"proofmill.mix.header"


class Cascade:
    """A cascade with all its keys, which are beside it."""

    def __init__(self, home, kind=None, routers=2, **setup):
        self.home, self.path = home, home / "cascade"
        if kind:
            setup |= {"rsa_bits": 2048} if kind in ONIONS else {}
            for party in mix.init(self.path, kind, routers=routers, **setup).waiting_for:
                role, number = party.split("-")
                mix.keys(self.path, self.key(party), **{role: int(number)}, machine=setup.get("machine", mix.HERE))
        self.setup = json.loads((self.path / "cascade.json").read_text())

    def copy(self, home):
        return Cascade(shutil.copytree(self.home, home / "copy"))

    def key(self, party):
        return self.home / f"{party}.key"

    def step(self, number, **options):
        return mix.step(self.path, self.key(f"router-{number}"), **options)

    def route(self, first=1, **options):
        return [self.step(number, **options) for number in range(first, self.setup["routers"] + 1)]

    def receive(self, **options):
        """The messages, after each receiver's turn."""
        keys = [self.key(f"receiver-{number + 1}") for number in range(self.setup["receivers"])]
        return [mix.decrypt(self.path, key, **options) for key in keys or [None]][-1].messages.to_list()

    def table(self, name):
        return Table(self.path / ("steps" if name.startswith(("router", "receiver")) else "inputs") / f"{name}.arrow")


class Table:
    """A submission or a step as lists, which are written back at the end of a `with`."""

    def __init__(self, path):
        table = pa.ipc.open_file(path.read_bytes()).read_all()
        self.path, self.columns, self.metadata = path, table.to_pydict(), dict(table.schema.metadata)
        self.header = json.loads(self.metadata.get(HEADER, "null"))

    def __getitem__(self, name):
        return self.columns[name]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.header:
            self.metadata[HEADER] = json.dumps(self.header, separators=(",", ":"))
        arrays = {name: pa.array(cells, pa.binary(len(cells[0]))) for name, cells in self.columns.items()}
        table = pa.table(arrays, metadata=self.metadata)
        with pa.ipc.new_file(str(self.path), table.schema) as writer:
            writer.write_table(table, max_chunksize=3)

    def repeat(self, row):
        for cells in self.columns.values():
            cells.append(cells[row])

    def keep(self, count):
        for cells in self.columns.values():
            del cells[count:]


def flipped(value):
    """Bytes or hex with the last bit changed."""
    if isinstance(value, str):
        return flipped(bytes.fromhex(value)).hex()
    return value[:-1] + bytes([value[-1] ^ 1])


def numbered(count):
    return [f"message {number}" for number in range(count)]


def failed(report):
    return {(failure.check, failure.item) for failure in report.failures}
