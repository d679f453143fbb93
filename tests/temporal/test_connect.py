import os
import subprocess
import sys
import traceback
from urllib.parse import urlsplit

import anyio
import pytest
from temporalio.api.common.v1 import Payload
from temporalio.converter import DataConverter, PayloadCodec

import axil
from axil import Wait, compensate, saga, step
from axil.backends.temporal.server import TemporalTarget
from tests.servers import free_port
from tests.temporal.namespaces import client_of

KEY = "s3cr3t-key"


@saga
class Greet:
    @step(wait=Wait(str))
    async def ask(self, name: str) -> None: ...

    @compensate(ask)
    async def retract(self) -> None: ...


def target(url, **options):
    return TemporalTarget.of(
        url, **dict.fromkeys(("task_queue", "tls", "api_key", "client")) | options
    )


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("temporal://host", ("host:7233", "default", "axil", None, None)),
        ("TEMPORAL://Host:1/Shop/?TLS=True", ("host:1", "Shop", "axil", True, None)),
        ("temporal://[::1]/a?task_queue=q&tls=no", ("[::1]:7233", "a", "q", False, None)),
        ("temporal://:k%2Fy@host/a.b", ("host:7233", "a.b", "axil", None, "k/y")),
    ],
)
def test_urls(url, expected):
    found = target(url)
    assert (found.address, found.namespace, found.task_queue, found.tls, found.api_key) == expected


@pytest.mark.parametrize(
    "rest", ["", f"host:{KEY}", f"host/a?api_key={KEY}", f"host?tls={KEY}", f":{KEY}/x@host/a"]
)
def test_a_bad_url_is_refused_without_being_repeated(rest):
    with pytest.raises(axil.ConfigurationError) as refusal:
        target(f"temporal://{rest}")
    assert KEY not in "".join(traceback.format_exception(refusal.value))


def failure_of(url, error, **options):
    with pytest.raises(error) as failure, axil.connect(url, services=[Greet], **options):
        pass
    return "".join(traceback.format_exception(failure.value))


def test_a_wrong_address_fails_with_the_cause_and_without_the_key(caplog, capfd):
    address = f"127.0.0.1:{free_port()}"
    text = failure_of(f"temporal://:{KEY}@{address}", axil.StoreError)
    assert address in text and "refused" in text.lower()
    assert KEY not in text + caplog.text + "".join(capfd.readouterr())


def test_a_wrong_namespace_is_named(namespace):
    assert "no namespace" in failure_of(f"{namespace}-typo", axil.ConfigurationError)


def test_a_key_is_not_sent_in_the_clear_unless_that_is_asked_for(url):
    assert KEY not in failure_of(url, axil.StoreError, api_key=KEY)
    with axil.connect(url, api_key=KEY, tls=False) as runtime:
        assert runtime.runs() == []


def test_trio_is_refused():
    async def main():
        async with axil.connect("temporal://127.0.0.1"):
            pass

    with pytest.raises(axil.Unsupported, match="asyncio"):
        anyio.run(main, backend="trio")


class Reversed(PayloadCodec):
    async def encode(self, payloads):
        metadata = {"encoding": b"binary/reversed"}
        return [Payload(metadata=metadata, data=p.SerializeToString()[::-1]) for p in payloads]

    async def decode(self, payloads):
        return [Payload.FromString(payload.data[::-1]) for payload in payloads]


@pytest.mark.anyio
async def test_an_existing_client_is_used_with_its_codec(url):
    client = await client_of(url, data_converter=DataConverter(payload_codec=Reversed()))
    with pytest.raises(axil.ConfigurationError, match="bare URL"):
        target(url, client=client)
    options = {"client": client, "task_queue": urlsplit(url).query[-12:], "services": [Greet]}
    async with (
        axil.connect("temporal://", **options) as runtime,
        axil.connect("temporal://", **options, worker=False) as other,
    ):
        with pytest.raises(axil.ConfigurationError, match="client of its own"):
            await axil.connect("temporal://", **options).__aenter__()
        id = await runtime.start(Greet, "confidential")
        await other.complete_step(id, "ask", "confidential")
        assert (await runtime.wait(id)).result == "confidential"
        await runtime.revert(id)
        assert (await other.wait(id)).status == "compensated"
        assert [run.status for run in await runtime.runs()] == ["compensated"]
    events = (await client.get_workflow_handle(id).fetch_history()).events
    assert not any(b"confidential" in event.SerializeToString() for event in events)


def test_a_control_call_without_a_worker_says_so(url, monkeypatch):
    monkeypatch.setattr("axil.backends.temporal.client.UPDATE_TIMEOUT", 0.3)
    with axil.connect(url, worker=False) as client:
        id = client.start(Greet, "x")
        with pytest.raises(axil.StoreError, match="No worker"):
            client.cancel(id)


def test_the_blocking_client_opens_again_after_a_fork(url):
    program = """
import os, axil
client = axil.connect(worker=False).blocking()
client.runs()
if pid := os.fork():
    os.waitpid(pid, 0)
else:
    print(client.runs(), flush=True)
    os._exit(0)
"""
    done = subprocess.run(
        [sys.executable, "-c", program],
        env={**os.environ, "AXIL_URL": url},
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert done.stdout == "[]\n", done.stderr


def test_encryption_hides_values_and_leaves_less_room(url):
    with axil.connect(url, services=[Greet], encryption_keys=["k" * 32]) as runtime:
        with pytest.raises(axil.PayloadError, match="2 MiB"):
            runtime.start(Greet, "x" * 1_600_000)
        id = runtime.start(Greet, "confidential" * 129_000)
        runtime.complete_step(id, "ask", "confidential")
        assert runtime.wait(id).result == "confidential"
        runtime.revert(id)
        assert runtime.wait(id).status == "compensated"
        assert runtime.counts()["compensated"] == 1

    async def stored():
        return (await (await client_of(url)).get_workflow_handle(id).fetch_history()).events

    assert not any(b"confidential" in event.SerializeToString() for event in anyio.run(stored))
