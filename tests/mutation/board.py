"""The file through which the instrumented engine is steered and watched, in this process and its children."""

import mmap
import os
import re
import struct

# As in `switch.rs`: one byte for each lane of each slot. Slot 0 holds the orders.
SLOTS, LANES = 1 << 14, 1 << 7
PASSED, FAILED = 1, 2
CHANGES = {"deleted": 1, "inverted": 2}


class Board:
    def __init__(self, path):
        path.write_bytes(bytes(SLOTS * LANES))
        with path.open("r+b") as file:
            self.cells = mmap.mmap(file.fileno(), 0)
        os.environ["PROOFMILL_SWITCHBOARD"] = str(path)

    def begin(self, cell=0, change=None):
        self.cells[:] = bytes(SLOTS * LANES)
        struct.pack_into("=I", self.cells, 0, cell << 2 | CHANGES.get(change, 0))

    def end(self):
        """Switches the mutant off. Returns the values that each cell's check had, before any change."""
        struct.pack_into("=I", self.cells, 0, 0)
        cells = self.cells[:]
        return {found.start(): value for value in (1, 2, 3) for found in re.finditer(bytes([value]), cells)}
