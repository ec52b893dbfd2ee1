"""Batch verification of cryptographic records, on vector-CPU and CUDA kernels."""

from proofmill._native import VERSION as __version__
from proofmill.api import Backend, Converted, Progress, convert, generate, verify
from proofmill.errors import DeviceError, InputError, ProofmillError, UsageError
from proofmill.hardware import Devices, Gpu, Obstacle, devices
from proofmill.report import Check, DeviceWork, Failure, MoreFailures, Report, Status, Verdict

__all__ = [
    "Backend",
    "Check",
    "Converted",
    "DeviceError",
    "DeviceWork",
    "Devices",
    "Failure",
    "Gpu",
    "InputError",
    "MoreFailures",
    "Obstacle",
    "Progress",
    "ProofmillError",
    "Report",
    "Status",
    "UsageError",
    "Verdict",
    "__version__",
    "convert",
    "devices",
    "generate",
    "verify",
]
