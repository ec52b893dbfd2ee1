"""The smallest valid record of every kind."""

import proofmill

SHAPES = {
    "electionguard-1.0": {"count": 2, "challenged": 1, "contests": 1, "options": 1},
    "electionguard-2.0": {"count": 2, "challenged": 1, "contests": 1, "options": 2, "group": "p256"},
    "belenios": {"count": 2, "revotes": 1, "options": 2},
    "helios": {"count": 1, "options": 1},
    "verificatum": {"count": 2},
    "mix": {"count": 3, "routers": 1},
    "everlasting": {"count": 1, "options": 2, "group": "everlasting-1024", "encrypted": True},
    "riposte": {"count": 1, "cells": 4},
    "verdict": {"count": 3, "servers": 1, "bytes": 8},
    "anonpass": {"count": 2},
}


def tiny(kind, out, **more):
    proofmill.generate(kind, out, seed=1, **SHAPES[kind] | more)
    return out
