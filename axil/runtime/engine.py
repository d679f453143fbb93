"""What a runtime of another package implements, and what it is given."""

from axil.core.engine import (
    Counting,
    Engine,
    Follower,
    Gauging,
    Purging,
    Query,
    Settings,
    Snapshot,
    Submission,
)

__all__ = [
    "Counting",
    "Engine",
    "Follower",
    "Gauging",
    "Purging",
    "Query",
    "Settings",
    "Snapshot",
    "Submission",
]
