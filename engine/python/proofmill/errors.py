"""Why a job ended without a verdict. A record that fails its checks is not an error: it gets a report."""


class ProofmillError(Exception):
    """Nothing could be judged or written."""


class InputError(ProofmillError):
    """A file is missing, cut short, malformed, of an unsupported format or beyond a limit, or cannot be written."""


class UsageError(ProofmillError, ValueError):
    """An option cannot be honoured."""


class DeviceError(ProofmillError):
    """A device failed or gave a wrong answer, and no other was allowed to take over."""
