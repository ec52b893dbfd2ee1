"""A client of `proofmill serve`. It needs pyarrow: pip install 'proofmill[service]'."""

import hashlib
import ipaddress
import json
import random
import secrets
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

import pyarrow as pa
from pyarrow import flight

from proofmill.equations import Equation, Relation
from proofmill.errors import InputError, ProofmillError, UsageError
from proofmill.jobs import StrPath

_FIRST_PAUSE, _LONGEST_PAUSE = 0.01, 1.0


class UnavailableError(ProofmillError):
    """The service is busy, draining or out of reach. If the connection broke, the work may have been done."""

    request_id: str
    """Under this id the request can be sent again, and counts only once."""


def _is_here(host: str | None) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host or "").is_loopback
    return host == "localhost"


class Client:
    """A connection to one service, which threads may share.

    `certificates` is a PEM file of authorities to trust in place of the system's. A request that finds the service
    unavailable is repeated under its id for `patience` seconds. `timeout` bounds each attempt.
    """

    def __init__(
        self,
        location: str,
        token: str,
        *,
        certificates: StrPath | None = None,
        patience: float = 10.0,
        timeout: float | None = None,
    ) -> None:
        parts = urlsplit(location)
        if parts.scheme != "grpc+tls" and not (parts.scheme in ("grpc", "grpc+tcp") and _is_here(parts.hostname)):
            raise UsageError(f"{location} would get the token unencrypted: use grpc+tls://, or grpc:// on loopback")
        roots = None if certificates is None else Path(certificates).read_bytes()
        # gRPC would otherwise go through a proxy that the environment names, even to loopback.
        direct = [("grpc.enable_http_proxy", 0)]
        self._flight = flight.FlightClient(location, tls_root_certs=roots, generic_options=direct)
        self._authorization = b"Bearer " + token.lstrip("\ufeff").strip().encode()
        self._patience, self._timeout = patience, timeout
        self._schemas: dict[tuple[str, str], pa.Schema] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._flight.close()

    def schema(self, desk: str, operation: str) -> pa.Schema:
        """The columns that an operation takes."""
        descriptor = flight.FlightDescriptor.for_path(desk, operation)
        return self._call(lambda options: self._flight.get_schema(descriptor, options).schema, None)

    def ask(self, desk: str, operation: str, rows: Any, *, request_id: str | None = None) -> pa.Table:
        """The answer to a table or a dict of columns, which are cast to the operation's types.

        If the operation has a column `request` and the rows do not, it is made from the id. The desk then knows a
        repeated row even after a restart.
        """
        request_id = request_id or secrets.token_hex(16)
        if (desk, operation) not in self._schemas:
            self._schemas[desk, operation] = self.schema(desk, operation)
        types = {field.name: field.type for field in self._schemas[desk, operation]}
        nullable = [field.name for field in self._schemas[desk, operation] if field.nullable]
        try:
            table = pa.table(rows)
            table = table.cast(pa.schema(field.with_type(types.get(field.name, field.type)) for field in table.schema))
        except pa.ArrowException as error:
            raise InputError(f"the rows do not fit {desk}/{operation}: {error}") from error

        if "request" in nullable and "request" not in table.column_names:
            stem = hashlib.sha256(request_id.encode()).digest()[:16]
            names = [stem + row.to_bytes(4, "big") for row in range(table.num_rows)]
            table = table.append_column("request", pa.array(names, types["request"]))

        def exchange(options: flight.FlightCallOptions) -> pa.Table:
            writer, reader = self._flight.do_exchange(flight.FlightDescriptor.for_path(desk, operation), options)
            with writer:
                # A service that refuses a request stops reading it. Its status comes from the reader.
                with suppress(pa.ArrowException, OSError):
                    writer.begin(table.schema)
                    writer.write_table(table)
                    writer.done_writing()
                return reader.read_all()

        return self._call(exchange, request_id)

    def act(self, action: str, arguments: Mapping[str, Any] | None = None, *, request_id: str | None = None) -> Any:
        """The result of `health`, `status` or `DESK/ACTION`."""
        body = flight.Action(action, json.dumps(arguments or {}).encode())
        (result,) = self._call(lambda options: list(self._flight.do_action(body, options)), request_id)
        return json.loads(result.body.to_pybytes())

    def define(self, desk: str, name: str, equations: Iterable[Equation]) -> None:
        """Gives a desk of kernels the operation `name`, which checks the equations as `Group.check` does."""
        group = self.act(f"{desk}/group")
        relation = Relation(list(equations), int(group["order"], 16), bytes.fromhex(group["identity"]))
        definition = {"name": name, "columns": list(relation.columns), "relation": json.loads(relation.to_json())}
        self.act(f"{desk}/define", definition)

    def _call[T](self, attempt: Callable[[flight.FlightCallOptions], T], request_id: str | None) -> T:
        request_id = request_id or secrets.token_hex(16)
        headers = [(b"authorization", self._authorization), (b"proofmill-request-id", request_id.encode())]
        deadline, pause = None, _FIRST_PAUSE
        while True:
            try:
                return attempt(flight.FlightCallOptions(headers=headers, timeout=self._timeout))
            except (flight.FlightUnavailableError, flight.FlightTimedOutError) as error:
                deadline = deadline or time.monotonic() + self._patience
                if time.monotonic() + pause > deadline:
                    unavailable = UnavailableError(str(error))
                    unavailable.request_id = request_id
                    raise unavailable from error
            except flight.FlightUnauthenticatedError as error:
                raise UsageError(str(error)) from error
            except flight.FlightError as error:
                raise ProofmillError(str(error)) from error
            except pa.ArrowException as error:
                raise InputError(str(error)) from error
            time.sleep(random.uniform(0, pause))
            pause = min(2 * pause, _LONGEST_PAUSE)
