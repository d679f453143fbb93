"""Every rule of failure, waiting and steering, with no I/O, clock, randomness or user code.

An engine makes a `State` from a `Graph`, feeds it events with `apply`, and asks for calls with
`tick`. The same events and ticks, at the same times, always give the same state.

`flow` decides which step goes next, `attempts` what an outcome means, `owing` what a step is owed,
`steering` and `resolving` what answers and control calls do, `children` how runs follow each other,
and `deploys` what new code does to a run. Each opens with its rules.

`plan` and `progress` hold none: they spare most runs the machine's work.
"""

from axil.machine.attempts import proves_effect
from axil.machine.children import saga_of, sendable, unborn
from axil.machine.deploys import revise, upgrade
from axil.machine.events import (
    Answer,
    Call,
    Cancel,
    ChildStatus,
    Control,
    Delivered,
    Event,
    Failure,
    Interrupted,
    KeyGranted,
    Message,
    Note,
    Order,
    Outcome,
    Parent,
    Raised,
    Resolve,
    Resume,
    RetryStep,
    Returned,
    Revert,
    Revised,
    Started,
    Value,
)
from axil.machine.flow import error_of, result_of, stuck_on
from axil.machine.graph import VERSION, Graph, Node, Policy, Undo, Waits, load_graph
from axil.machine.owing import unconfirmed
from axil.machine.progress import Progress
from axil.machine.reading import (
    actions,
    awaited,
    children_of,
    failing,
    needs,
    owed_steps,
    step_statuses,
)
from axil.machine.state import AT_REST, ENDED, State
from axil.machine.steering import position_of
from axil.machine.transitions import apply, expires, tick, wake_at, wants_key, wants_worker

__all__ = [
    "AT_REST",
    "ENDED",
    "VERSION",
    "Answer",
    "Call",
    "Cancel",
    "ChildStatus",
    "Control",
    "Delivered",
    "Event",
    "Failure",
    "Graph",
    "Interrupted",
    "KeyGranted",
    "Message",
    "Node",
    "Note",
    "Order",
    "Outcome",
    "Parent",
    "Policy",
    "Progress",
    "Raised",
    "Resolve",
    "Resume",
    "RetryStep",
    "Returned",
    "Revert",
    "Revised",
    "Started",
    "State",
    "Undo",
    "Value",
    "Waits",
    "actions",
    "apply",
    "awaited",
    "children_of",
    "error_of",
    "expires",
    "failing",
    "load_graph",
    "needs",
    "owed_steps",
    "position_of",
    "proves_effect",
    "result_of",
    "revise",
    "saga_of",
    "sendable",
    "step_statuses",
    "stuck_on",
    "tick",
    "unborn",
    "unconfirmed",
    "upgrade",
    "wake_at",
    "wants_key",
    "wants_worker",
]
