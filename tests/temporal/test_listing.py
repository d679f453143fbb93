"""Filters, and runs that this process cannot read."""

import pytest

import axil
from axil import Wait
from axil.testing.conformance import Backend
from axil.testing.conformance.rig import Rig
from axil.testing.conformance.script import Script, Undo, do
from tests.temporal.namespaces import client_of

pytestmark = pytest.mark.anyio
A = do("a")


@pytest.fixture
def rig(url):
    return Rig(Backend(url))


async def ids(runtime, **filters):
    return [run.id for run in await runtime.runs(**filters)]


async def test_filters(rig, url):
    script = Script(rig)
    sagas = {
        "a_1": script.define(A, name="fine"),
        "ab1": script.define(do("a", "error", None), name="unconfirmed"),
        "A_1": script.define(do("a", wait=Wait(str)), name="waits"),
    }
    fine, unconfirmed, blocked = (f"{rig.id}{end}" for end in sagas)
    async with script.connect() as runtime, script.connect(worker=False) as client:
        for end, saga in sagas.items():
            await runtime.start(saga, id=f"{rig.id}{end}")
        await rig.rests(runtime, "completed", fine)
        await rig.rests(runtime, "compensated", unconfirmed)
        await rig.reaches(runtime, "waiting", id=blocked)
        await (await client_of(url)).get_workflow_handle(blocked).terminate()
        await rig.until(client.runs, lambda runs: len(runs) == 3)
        for reader in (runtime, client):
            assert await ids(reader, blocked=True) == [blocked]
            assert await ids(reader, unconfirmed=True) == [unconfirmed]
            assert await ids(reader, blocked=True, unconfirmed=True) == []
            assert await ids(reader, id_prefix=f"{rig.id}a") == [unconfirmed, fine]
            assert await ids(reader, id_prefix=f"{rig.id}a_") == [fine]
            assert await ids(reader, id_prefix=f"{rig.id}%") == []
            assert await ids(reader, id_prefix=rig.id, limit=1, after=blocked) == [unconfirmed]
        counts = await client.counts()
    assert counts == dict.fromkeys(
        ["completed", "compensated", "waiting", "blocked", "unconfirmed"], 1
    )


@pytest.mark.parametrize("keys", [[], ["another" * 5]])
async def test_runs_without_their_key_show_as_blocked_beside_the_others(rig, keys):
    script = Script(rig)
    plain = script.define(A, name="plain")
    secret = {
        "completed": plain,
        "waiting": script.define(do("a", wait=Wait(str)), name="waits"),
        "stuck": script.define(do("a", undo=Undo("reject")), name="sticks"),
    }
    async with (
        script.connect(encryption_keys=["k" * 32]) as runtime,
        script.connect(worker=False, encryption_keys=keys) as stranger,
        stranger.subscribe() as entries,
    ):
        for status, saga in secret.items():
            id = await runtime.start(saga, "confidential", id=rig.name(status))
            await rig.reaches(runtime, status.replace("stuck", "completed"), id=id)
        await runtime.revert(id)
        await rig.rests(runtime, "stuck", id)
        own = await stranger.start(script.define(A, name="unserved"))
        assert (await anext(entries)).run_id == own

        first, *others = await rig.until(stranger.runs, lambda runs: len(runs) == 4)
        assert (first.id, first.blocked) == (own, None)
        assert [(run.id, run.status) for run in others] == [
            (rig.name(status), status) for status in reversed(secret)
        ]
        assert await ids(stranger, blocked=True, after=id) == [run.id for run in others[1:]]
        assert (await stranger.counts())["blocked"] == 3

        run, known = await stranger.get(id), await runtime.get(id)
        assert "encrypt" in run.blocked
        assert (run.saga, run.steps, run.started_at) == (known.saga, {}, known.started_at)
        assert run.updated_at >= known.updated_at > known.started_at
        for call in (stranger.history, stranger.wait, stranger.resume, stranger.cancel):
            with pytest.raises(axil.Blocked, match="encrypt"):
                await call(id)
