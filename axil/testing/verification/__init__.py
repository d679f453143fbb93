"""`verify` runs a saga under every schedule of a few faults, on the real machine and caller.

- `search` tries one `schedule` after another, each on fresh `fixtures` and `databases`.
- `case` plays one schedule. `engine` holds its runs, and `delivery` hands events to handlers.
- `faults` says which faults are possible where, and `calls` injects them.
- `fibers` interleaves parallel calls, and `effects` records what each step really did.
- `trace` describes a failed case, and `hints` suggests how to fix the saga.
"""

from axil.testing.verification.schedule import KINDS
from axil.testing.verification.search import Report, verify, verify_blocking
from axil.testing.verification.trace import VerificationError

__all__ = ["KINDS", "Report", "VerificationError", "verify", "verify_blocking"]
