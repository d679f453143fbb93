"""Journals of random sagas, written by format 1, with every feature, crashes and steering.

Each holds its graph, and for each record the status and the history that its writer saw.
"""

import base64
import gzip
import json
from pathlib import Path

from axil import machine
from axil.machine import (
    Answer,
    Delivered,
    Interrupted,
    Raised,
    Resolve,
    Resume,
    Returned,
    load_graph,
    owing,
)
from axil.machine.events import UNKNOWN, Failure, KeyGranted
from axil.native.journal import Journal

FILE = Path(__file__).with_name("format_1") / "journals.json.gz"
JOURNALS = json.loads(gzip.decompress(FILE.read_bytes()))


def replay(stored, count):
    journal = Journal(load_graph(stored["graph"].encode()))
    for data, status, history in stored["records"][:count]:
        notes = journal.history_of(0, base64.b64decode(data))
        assert " ".join(f"{note.kind}:{note.step or ''}" for note in notes) == history
        assert journal.state.status == status
    return journal.state


def test_each_replays_as_it_was_written():
    seen = {status for stored in JOURNALS for _, status, _ in stored["records"]}
    assert len(seen) == 8
    ended = [replay(stored, None) for stored in JOURNALS]
    assert any(state.status == "compensated" and machine.unconfirmed(state) for state in ended)


def finish(state):
    """Each step raises a plain error, each compensation works, and a person settles the rest."""
    now = state.now

    def apply(event):
        machine.apply(state, event, now)

    for id in list(state.running):
        apply(Interrupted(id, state.tasks[id].serial))
    for _ in range(200):
        if state.status in machine.ENDED:
            return
        apply(KeyGranted())
        apply(Delivered(state.messages))
        for call in machine.tick(state, now := now + 100, 10):
            failure = Raised(call.task, call.serial, Failure("Error", ""), UNKNOWN, False)
            if call.role == "do" and not machine.flow.committed(state):
                apply(failure)
            else:
                apply(Returned(call.task, call.serial, [b"1"] if call.role == "plan" else b"1"))
        for task in [state.tasks[id] for id in state.resting]:
            name = state.node(task).name
            if owing.asks_a_person(task):
                apply(Resolve(name, "looked", False, item=task.item))
            elif task.phase == "waiting" and task.role != "pause":
                apply(Answer(name, b"1", None, task.role == "undo", (task.execution, task.round)))
        if state.status in ("suspended", "stuck"):
            apply(machine.Cancel() if "cancel" in machine.actions(state) else Resume())
    raise AssertionError(f"It is still {state.status}.")


def test_each_goes_on_from_every_record_under_the_present_rules():
    finished = 0
    for stored in JOURNALS:
        if '"child"' in stored["graph"]:
            continue  # A parent moves only with its child.
        for count in range(1, len(stored["records"]) + 1):
            state = replay(stored, count)
            before = state.status, machine.unconfirmed(state)
            for event in machine.upgrade(state):
                machine.apply(state, event, state.now)
            assert (state.status, machine.unconfirmed(state)) == before
            if state.status not in machine.ENDED:
                finish(state)
                finished += 1
                left = [state.graph.nodes[t.step] for t in owing.unconfirmed_tasks(state)]
                assert state.status == "completed" or not any(node.undo for node in left)
    assert finished > 500
