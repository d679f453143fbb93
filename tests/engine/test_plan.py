"""A run that follows its graph's plan is, at every record, the run that the machine would make."""

import random

import msgspec
import pytest

from axil import machine
from axil.machine import Graph, Node, Policy, Progress, State, Undo, Waits, plan
from axil.machine.events import DOUBT, NOTHING, UNKNOWN
from axil.machine.graph import PLAN


def random_graph(rng):
    def node(position):
        def sometimes(chance=0.08):
            return rng.random() < chance

        undo = Undo(Policy(rng.choice([1, 3])), sometimes(0.3), atomic=sometimes())
        return Node(
            f"step{position}",
            () if position == 0 else (rng.randrange(position) if sometimes() else position - 1,),
            Policy(rng.choice([1, 3]), delay=rng.choice([0, 1]), manual=sometimes()),
            undo if sometimes(0.7) else None,
            optional=sometimes(),
            conditional=sometimes(0.2),
            each=2 * sometimes(),
            delay=5.0 * sometimes(0.03),
            wait=Waits(10.0) if sometimes(0.03) else None,
            pivot=sometimes(),
            checkpoint=f"mark{position}" if sometimes() else None,
            atomic=sometimes(),
            lookup=Policy() if sometimes() else None,
        )

    nodes = tuple(node(position) for position in range(rng.randint(1, 6)))
    return Graph("random", nodes, deadline=rng.choice([None, None, 4.0, 100.0]))


def random_outcome(rng, call):
    where, value = (call.task, call.serial), rng.randbytes(4).hex().encode()
    if rng.random() < 0.75:
        results = [None, [], [], [value]] if call.role == PLAN else [value]
        result = None if call.role in ("undo", "review") else rng.choice(results)
        return machine.Returned(*where, result)
    refused = rng.random() < 0.75
    error = machine.Failure(value.decode(), "why", "trace", call.step, refused, value)
    if refused:
        return machine.Raised(*where, error, NOTHING, retry=False)
    effect = rng.choice([NOTHING, UNKNOWN, DOUBT])
    return rng.choice(
        [machine.Raised(*where, error, effect, retry=True), machine.Interrupted(*where)]
    )


def assert_reads_alike(run, state):
    asked = Progress.of(state)
    for name in ("id", "input", "meta", "started_at", "wake_at", "error", "has_unconfirmed", "now"):
        assert getattr(run, name) == getattr(asked, name), name
    assert dict(run) == dict(asked)
    assert run.outline.status == state.status
    assert machine.wants_worker(run.outline) == machine.wants_worker(state)
    ours, theirs = machine.step_statuses(run.outline), machine.step_statuses(state)
    assert [(s.status, s.attempts) for s in ours] == [(s.status, s.attempts) for s in theirs]


def play(rng, graph):
    """Returns how many of the run's records were on the plan, and how many there were."""
    run, history, state = Progress(graph), Progress(graph), State(graph)
    meta = rng.choice([None, {"trace": str(rng.random())}])
    events = [machine.Started(f"run-{rng.random()}", rng.randbytes(3), meta=meta)]
    now, running, planned = rng.uniform(1e9, 2e9), [], 0
    for count in range(1, 41):
        slots, state.notes = rng.choice([0, 1, 1, 2, 100]), []
        for event in events:
            machine.apply(state, event, now)
        calls = machine.tick(state, now, slots)
        notes, state.notes = state.notes, None
        assert list(run.advance(events, now, slots)) == calls
        assert history.advance_with_notes(events, now, slots) == notes
        assert_reads_alike(run, state)
        planned += run._stage is not None
        if state.status in machine.AT_REST:
            assert msgspec.msgpack.encode(run.state) == msgspec.msgpack.encode(state)
            return planned, count
        running += calls
        now += rng.choice([0, 0.001, 0.5, 2, -1])
        ends = running and rng.random() < 0.9
        events = [random_outcome(rng, running.pop(rng.randrange(len(running))))] if ends else []
        if rng.random() < 0.03 and not (ends or state.backward or graph.pivots or graph.deadline):
            events.append(machine.Cancel())
    assert run.state == state
    return planned, count


@pytest.mark.parametrize("seed", range(10))
def test_the_plan_gives_the_calls_history_and_state_that_the_machine_does(seed):
    rng, planned, records = random.Random(seed), 0, 0
    for _ in range(30):
        graph = random_graph(rng)
        for _ in range(12):  # Later runs use the stages that earlier ones made.
            counts = play(rng, graph)
            planned, records = planned + counts[0], records + counts[1]
    assert records / 4 < planned < records


def test_a_plan_stops_growing_and_its_runs_go_on(monkeypatch):
    monkeypatch.setattr(plan, "_MAX_STAGES", 5)
    nodes = tuple(Node(f"step{n}", (n - 1,) * (n > 0), undo=Undo(Policy())) for n in range(6))
    graph, rng = Graph("long", nodes), random.Random(0)
    assert all(play(rng, graph)[0] <= 5 for _ in range(50))
