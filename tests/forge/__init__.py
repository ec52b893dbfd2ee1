"""Runs a small ElectionGuard election, honestly or not, and writes its record.

The forge follows the specifications and shares no code with the verifier, so each is a test of the other.
`hooks` explains how to cheat, `election` names the steps, and `cases` lists the cheats with what must catch them.
"""

from .files import write_record
from .hooks import Step
from .v1 import Version095, Version1
from .v2 import Egk, EgkEc
from .v191 import Version191

DIALECTS = {"0.95": Version095, "1.0": Version1, "1.91": Version191, "2.0-egk": Egk, "2.0-egk-ec": EgkEc}


def forge(folder, dialect, cheats=None):
    """Writes a record into `folder` and returns the result that it claims: contest id to selection id to count."""
    step = Step(cheats or {})
    election = DIALECTS[dialect](step)
    write_record(folder, election.run(), election.encode, step)
    if step.unused:
        raise LookupError(f"a {dialect} election has no step named {sorted(step.unused)}")
    return election.result
