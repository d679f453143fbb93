"""What a tool for traces or metrics implements, and what it is told."""

from axil.core.observer import Backlog, Ending, Handling, Observer, Rest, StepAttempt

__all__ = ["Backlog", "Ending", "Handling", "Observer", "Rest", "StepAttempt"]
