"""Named steps, at any of which the forge can be told to cheat.

Every value that an election produces passes through a step with a path for a name, such as `cast-1/mayor/ada/alpha`.
Cheats map such names to a replacement, or to a function of the honest value. The election carries on with the result,
so all that follows from it (hashes, proofs, tally, decryptions) is recomputed. Options are steps too.

Randomness depends only on a step's seed, which is its name unless `<name>/seed` says otherwise. A cheat therefore
leaves unrelated values as they were, and one that borrows another step's seed makes a copy.
"""

import hashlib
from collections import Counter

from .group import Scalar


class Step:
    def __init__(self, cheats, unused=None, prefix="", seed=""):
        self.cheats = cheats
        self.unused = set(cheats) if unused is None else unused
        self.prefix = prefix
        self.seed = seed

    def __truediv__(self, name):
        seed = self(f"{name}/seed", f"{self.seed}/{name}".lstrip("/"))
        return Step(self.cheats, self.unused, f"{self.prefix}{name}/", seed)

    def __call__(self, name, honest):
        name = self.prefix + name
        if name not in self.cheats:
            return honest
        self.unused.discard(name)
        cheat = self.cheats[name]
        value = cheat(honest) if callable(cheat) else cheat
        return Scalar(value) if isinstance(honest, Scalar) and isinstance(value, int) else value

    def bytes(self, name):
        return hashlib.sha256(f"{self.seed}/{name}".encode()).digest()

    def scalar(self, name):
        """255 bits, which is below the order of every group."""
        return Scalar(int.from_bytes(self.bytes(name), "big") >> 1)

    def each(self, name, ids):
        """Yields (id, its step) for a list that is itself a step. The second `ada` in it gets the step `ada#2`."""
        seen = Counter()
        for item in self(name, list(ids)):
            seen[item] += 1
            yield item, self / (item if seen[item] == 1 else f"{item}#{seen[item]}")

    @property
    def name(self):
        return self.prefix.rstrip("/").rpartition("/")[2]
