"""`verify`: a saga under every schedule of a few faults, on the real machine and the real caller.

`search` tries schedules, `case` plays one, `faults` says what can strike where, `calls` injects it,
`lanes` interleaves parallel calls, `world` holds the runs, and `post` carries the events. `effects`
knows what the steps really did, and `person` tells that to a stuck run. `story` tells of a failure,
and `advice` of its cure.
"""

from axil.testing.verification.schedule import KINDS
from axil.testing.verification.search import Report, verify, verify_blocking
from axil.testing.verification.story import VerificationError

__all__ = ["KINDS", "Report", "VerificationError", "verify", "verify_blocking"]
