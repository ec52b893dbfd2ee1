"""The hash functions of specifications 1.x and 2.0, and the structural hash of a 1.x manifest."""

import hashlib
import hmac
from datetime import UTC, datetime

from .group import Element, Q, Scalar


def short_hex(number):
    """Upper-case hex of the shortest even length."""
    digits = f"{int(number):X}"
    return "0" * (len(digits) % 2) + digits


class TextHash:
    """H(x1, …, xn) = SHA-256("|t1|…|tn|") mod q. `nulls` are the values that are written `null`."""

    def __init__(self, nulls):
        self.nulls = nulls

    def __call__(self, *items):
        text = "|" + "".join(self._text(item) + "|" for item in items)
        return Scalar(int.from_bytes(hashlib.sha256(text.encode()).digest(), "big") % Q)

    def _text(self, item):
        if isinstance(item, Element):
            return short_hex(item.value)
        if isinstance(item, Scalar):
            return short_hex(item)
        if item in self.nulls:
            return "null"
        return short_hex(self(*item)) if isinstance(item, list) else str(item)

    def selection(self, selection):
        return self(*_fields(selection, "object_id sequence_order candidate_id"))

    def contest(self, contest):
        return self(
            *_fields(contest, "object_id sequence_order electoral_district_id vote_variation"),
            self._translations(contest.get("ballot_title")),
            self._translations(contest.get("ballot_subtitle")),
            *_fields(contest, "name number_elected votes_allowed"),
            [self.selection(selection) for selection in contest["ballot_selections"]],
        )

    def manifest(self, manifest):
        return self(
            *_fields(manifest, "election_scope_id type"),
            *map(_utc, _fields(manifest, "start_date end_date")),
            self._translations(manifest.get("name")),
            self._contact(manifest),
            [self(*_fields(u, "object_id name type"), self._contact(u)) for u in manifest["geopolitical_units"]],
            [
                self(p["object_id"], self._translations(p.get("name")), *_fields(p, "abbreviation color logo_uri"))
                for p in manifest["parties"]
            ],
            [self.contest(contest) for contest in manifest["contests"]],
            [
                self(*_fields(s, "object_id geopolitical_unit_ids party_ids image_uri"))
                for s in manifest["ballot_styles"]
            ],
        )

    def _translations(self, text):
        return text and self([self(entry["value"], entry["language"]) for entry in text["text"]])

    def _contact(self, owner):
        contact = owner.get("contact_information")
        if contact is None:
            return None
        email, phone = (
            [self(entry["annotation"], entry["value"]) for entry in entries or []]
            for entries in _fields(contact, "email phone")
        )
        return self(*_fields(contact, "name address_line"), email, phone)


def _fields(item, names):
    return [item.get(name) for name in names.split()]


def _utc(date):
    return datetime.fromisoformat(date.replace("Z", "+00:00")).astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def keyed_hash(key, tag, *parts):
    """H(key; tag, …) = HMAC-SHA-256(key, tag ‖ parts), with four bytes for a small integer."""
    encoded = (part.to_bytes(4, "big") if isinstance(part, int) else bytes(part) for part in parts)
    return hmac.digest(key, bytes([tag]) + b"".join(encoded), "sha256")
