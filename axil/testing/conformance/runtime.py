"""The suite that every runtime passes."""

from axil.testing.conformance.calling import CallingCases
from axil.testing.conformance.cleanup import CleanupCases
from axil.testing.conformance.compensations import CompensationCases
from axil.testing.conformance.composition import ChildCases, EachCases, KeyCases
from axil.testing.conformance.control import ControlCases
from axil.testing.conformance.deploys import DeployCases
from axil.testing.conformance.pairs import PairCases
from axil.testing.conformance.revisions import RevisionCases
from axil.testing.conformance.running import RunningCases
from axil.testing.conformance.scenarios import ScenarioCases
from axil.testing.conformance.subscribing import SubscribingCases
from axil.testing.conformance.timing import TimingCases
from axil.testing.conformance.unknown import UnknownCases
from axil.testing.conformance.values import ValueCases
from axil.testing.conformance.waiting import WaitingCases


class RuntimeSuite(
    ScenarioCases,
    RunningCases,
    CallingCases,
    CleanupCases,
    WaitingCases,
    ControlCases,
    CompensationCases,
    TimingCases,
    EachCases,
    ChildCases,
    KeyCases,
    SubscribingCases,
    DeployCases,
    ValueCases,
    RevisionCases,
    UnknownCases,
    PairCases,
):
    """Subclass it as `Test...`, and override the `backend` fixture to give a fresh `Backend`.

    Cases run on each event loop that anyio finds, unless `anyio_backend` is overridden too.
    """
