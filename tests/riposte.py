"""All the parties of a Riposte epoch in one process."""

from proofmill import dpf


class Party:
    """With a scheme it sets up a new epoch in the folder. Server 0 may have a back end of its own."""

    def __init__(self, folder, scheme=None, *, cells=64, min_writes=1, backend="cpu", first=None, **plan):
        self.folder, file, secret = folder, folder / "epoch.json", folder / "secret"
        if scheme:
            folder.mkdir()
            epoch = dpf.Epoch.create(file, secret, scheme=scheme, cells=cells, min_writes=min_writes, **plan)
            for number in range(epoch.servers):
                epoch.create_server(folder / str(number), number, secret)
        self.epoch = dpf.Epoch(file)
        numbers = range(self.epoch.servers)
        self.client = dpf.Client(self.epoch, backend=backend)
        self.servers = [dpf.Server(folder / str(n), backend=first if first and n == 0 else backend) for n in numbers]
        self.tables = [folder / f"published-{number}" for number in numbers]

    def judge(self, batches, notes):
        return self.epoch.judge(
            [server.apply(batch) for server, batch in zip(self.servers, batches, strict=True)], notes
        )

    def commit(self, verdicts):
        for server in self.servers:
            server.commit(verdicts)

    def play(self, writes):
        """Each write's refusal."""
        self.commit(verdicts := self.judge(writes.servers, writes.notes))
        return verdicts.refusals

    def board(self):
        for server, table in zip(self.servers, self.tables, strict=True):
            server.publish(table, [each.status().receipt for each in self.servers])
        return self.epoch.read(self.tables, backend="cpu")

    def close(self):
        for server in self.servers:
            server.close()


def pairs(batch):
    return list(zip(batch.clients, batch.data, strict=True))


def changed(batch, row, place):
    """The batch with one bit of one row flipped."""
    rows = pairs(batch)
    data = bytearray(rows[row][1])
    data[place] ^= 2
    rows[row] = rows[row][0], bytes(data)
    return dpf.Batch(rows)
