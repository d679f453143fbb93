"""`temporal://host:port/namespace`: an existing Temporal cluster.

`workflow` drives the machine, and `activities` makes its calls. `reading` replays a run from its
history, `client` starts runs and sends events to them, and `engine` joins these into an `Engine`.
"""

from temporalio.client import Client
from temporalio.service import TLSConfig

from axil.backends.temporal.engine import TemporalEngine
from axil.backends.temporal.server import TemporalServer, TemporalTarget
from axil.core.engine import Settings


def make_engine(
    url: str,
    settings: Settings,
    *,
    task_queue: str | None = None,
    tls: bool | TLSConfig | None = None,
    api_key: str | None = None,
    client: Client | None = None,
) -> TemporalEngine:
    target = TemporalTarget.of(url, task_queue, tls, api_key, client)
    return TemporalEngine(TemporalServer(target, settings.cipher), settings)
