"""Batch verification of cryptographic records, on vector-CPU and CUDA kernels."""

from proofmill import anonpass, dpf, everlasting, helios, mix, verdict, verificatum
from proofmill._native import VERSION as __version__
from proofmill._native import Array
from proofmill._native import group_names as _group_names
from proofmill.api import Converted, convert, generate, verify
from proofmill.equations import Element, Equation, Scalar, digest, element, scalar
from proofmill.errors import DeviceError, InputError, ProofmillError, UsageError
from proofmill.groups import Elements, Group, RowVerdicts
from proofmill.hardware import Devices, Gpu, Obstacle, devices
from proofmill.jobs import Backend, Progress
from proofmill.page import write_html
from proofmill.report import Check, DeviceWork, Failure, MoreFailures, Question, Report, Status, Verdict
from proofmill.trackers import Lookup, Tracked, lookup

GROUPS = tuple(_group_names())

__all__ = [
    "GROUPS",
    "Array",
    "Backend",
    "Check",
    "Converted",
    "DeviceError",
    "DeviceWork",
    "Devices",
    "Element",
    "Elements",
    "Equation",
    "Failure",
    "Gpu",
    "Group",
    "InputError",
    "Lookup",
    "MoreFailures",
    "Obstacle",
    "Progress",
    "ProofmillError",
    "Question",
    "Report",
    "RowVerdicts",
    "Scalar",
    "Status",
    "Tracked",
    "UsageError",
    "Verdict",
    "__version__",
    "anonpass",
    "convert",
    "devices",
    "digest",
    "dpf",
    "element",
    "everlasting",
    "generate",
    "helios",
    "lookup",
    "mix",
    "scalar",
    "verdict",
    "verificatum",
    "verify",
    "write_html",
]
