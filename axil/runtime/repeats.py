"""Starts that axil itself may make more than once."""

from axil.runtime.engine import Submission


class Repeatable(Submission, gc=False):
    """A start that is kept in a table, and that any process may carry out until it is removed.

    An engine that purges runs must not store it again after its run has been purged.
    """

    stamp: float = 0.0
    """Tells it from other starts of the same id. An id that has only one start needs none."""

    @classmethod
    def of(cls, submission: Submission, stamp: float = 0.0) -> "Repeatable":
        return cls(submission.code, submission.started, stamp=stamp)
