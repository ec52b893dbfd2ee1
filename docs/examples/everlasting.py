"""An election with everlasting privacy, from registration to the tally: python everlasting.py EMPTY_FOLDER"""

import sys
from pathlib import Path

import proofmill
from proofmill import everlasting

folder = Path(sys.argv[1])
folder.mkdir(exist_ok=True)

# Each voter keeps a private credential, and hands the public one to the administration.
roll = [everlasting.register(folder / f"{voter}.credential") for voter in ("ada", "ben", "cem", "dia")]

# The administration publishes the election. The key only keeps the votes unread until the close.
key = everlasting.make_key(folder / "votes.key")
everlasting.prepare(folder / "election.arrow", roll, election="library-2027", options=["yes", "no"], key=key)

# Each voter checks the election and casts a ballot, which travels anonymously. Ben changes his mind.
assert not proofmill.verify(folder / "election.arrow").failures
election = everlasting.Election(folder / "election.arrow")
votes = [("ada", "yes"), ("ben", "no"), ("cem", "no"), ("ben", "yes")]
ballots = [election.cast(folder / f"{voter}.credential", vote) for voter, vote in votes]

# The administration posts what arrives, closes the board and publishes the key.
everlasting.collect(folder / "election.arrow", folder / "board.arrow", ballots, close=True, key=folder / "votes.key")

# Anyone verifies and tallies, also with: proofmill verify board.arrow
report = proofmill.verify(folder / "board.arrow")
print(report.verdict, report.result and report.result["votes"], report.counts)
