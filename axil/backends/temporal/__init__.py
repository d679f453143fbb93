"""`temporal://host:port/namespace`: an existing Temporal cluster.

One `workflow` drives the machine and one activity makes its calls. `reading` replays a run from
its history, `courier` gets events to it, and `frontend` makes an `Engine` of them.
"""

from temporalio.client import Client
from temporalio.service import TLSConfig

from axil.backends.temporal.frontend import TemporalEngine
from axil.backends.temporal.server import Server, Target
from axil.core.engine import Settings


def engine(
    url: str,
    settings: Settings,
    *,
    task_queue: str | None = None,
    tls: bool | TLSConfig | None = None,
    api_key: str | None = None,
    client: Client | None = None,
) -> TemporalEngine:
    target = Target.of(url, task_queue, tls, api_key, client)
    return TemporalEngine(Server(target, settings.cipher), settings)
