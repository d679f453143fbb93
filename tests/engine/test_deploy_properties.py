"""Random deploys under one run, on the machine alone, with a world that keeps its own books.

A worker either revises the graph when it takes the run up, as the native engine does, or when it is
offered a call, as on Temporal. Set AXIL_TEST_SEEDS to try more than the few that keep this quick.
"""

import os
import random
from contextlib import suppress

import msgspec
import pytest
from msgspec.structs import replace

from axil import InvalidState, machine
from axil.machine import (
    Answer,
    Cancel,
    Failure,
    Graph,
    Interrupted,
    Node,
    Policy,
    Raised,
    Resolve,
    Resume,
    RetryStep,
    Returned,
    Revert,
    Revised,
    Started,
    State,
    Undo,
    Waits,
    owing,
)
from axil.machine.events import DOUBT, NOTHING, UNKNOWN

SEEDS = int(os.environ.get("AXIL_TEST_SEEDS", "40"))
ERROR, REFUSAL = Failure("Error", ""), Failure("Reject", "", rejected=True)


def policy(rng):
    return Policy(rng.randint(1, 3), manual=rng.random() < 0.1)


def shape(rng):
    nodes = []
    for position in range(rng.randint(1, 5)):
        each, checkpoint = rng.choice([0, 0, 0, 2]), rng.random() < 0.1
        gates = {n for n, node in enumerate(nodes) if node.checkpoint}
        node = Node(
            f"s{position}",
            tuple(n for n in range(position) if checkpoint or n in gates or rng.random() < 0.6),
            optional=rng.random() < 0.2,
            each=each,
            delay=rng.choice([0, 0, 0, 5]),
            wait=Waits(20) if not each and rng.random() < 0.25 else None,
            checkpoint="here" if checkpoint else None,
        )
        nodes.append(node)
    return nodes


def with_policies(rng, node):
    """A later version of a step. It never loses its compensation."""
    kind = rng.choice(["plain", "copes", "needs"])
    undo = Undo(policy(rng), kind == "needs", kind == "copes", takes_result=kind != "plain")
    return replace(
        node,
        retry=policy(rng),
        undo=undo if node.undo or rng.random() < 0.5 else None,
        lookup=policy(rng) if rng.random() < 0.4 else None,
        settle=rng.choice([None, None, 3]),
        wait=node.wait and Waits(rng.choice([10, 30])),
    )


class Trial:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.code = {node.name: with_policies(rng, node) for node in shape(rng)}
        self.first = Graph("saga", tuple(self.code.values()), version=rng.choice([1, 2, 2]))
        if self.first.version == 1:
            self.code = {name: replace(node, lookup=None) for name, node in self.code.items()}
            self.first = replace(self.first, nodes=tuple(self.code.values()))
        self.on_offer, self.now = rng.random() < 0.5, 1.0
        self.state, self.journal, self.offered_under = State(self.first), [], {}
        self.calls, self.requests, self.effects, self.begun = [], [], set(), set()
        self.apply(Started("run", b"null"))

    def apply(self, *events):
        for event in (*machine.upgrade(self.state), *events) if self.journal else events:
            self.journal.append((self.now, event))
            with suppress(InvalidState):
                machine.apply(self.state, event, self.now)

    def revised(self, unmade=None):
        graph = machine.revise(self.state, self.code.get, None, unmade)
        return None if graph == self.state.graph or self.state.status == "compensated" else graph

    def work(self):
        if not self.on_offer and (graph := self.revised()):
            self.apply(Revised(graph))
        self.apply()
        slots = self.rng.choice([1, 10])
        self.journal.append((self.now, slots))
        for call in machine.tick(self.state, self.now, slots):
            self.calls.append(call)
            self.offered_under[call.task] = self.state.graph
            if call.role == "do" and call.item is not None:  # One item on offer begins its step.
                self.begun.add(call.step)
        self.rng.shuffle(self.calls)
        if self.calls:
            call = self.calls.pop()
            graph = self.revised(call.task) or self.state.graph
            if self.on_offer and graph != self.offered_under[call.task]:
                self.apply(Revised(graph, call.task, call.serial))
            elif self.state.tasks[call.task].phase == "running":
                self.apply(getattr(self, call.role)(call, (call.step, call.item, call.origin)))

    def plan(self, call, effect):
        return Returned(call.task, call.serial, [b"1", b"2", self.rng.choice([b"3", b"4"])])

    def review(self, call, effect):
        return Returned(call.task, call.serial)

    def do(self, call, effect):
        node, rng = self.code[call.step], self.rng
        assert not (node.retired and call.step not in self.begun), "a retired step began"
        assert not (node.lookup and effect in self.effects), "it took effect twice"
        self.begun.add(call.step)
        outcome = rng.choice(["ok"] * 5 + ["reject", "error", "doubt", "cut"])
        if node.wait and outcome == "ok":
            self.requests.append((call, effect))
        elif not node.wait and (outcome == "ok" or (outcome != "reject" and rng.random() < 0.5)):
            self.effects.add(effect)
        if outcome in ("ok", "cut"):
            return Returned(call.task, call.serial, b"1") if outcome == "ok" else cut(call)
        known = {"reject": NOTHING, "error": UNKNOWN, "doubt": DOUBT}[outcome]
        return Raised(call.task, call.serial, ERROR if known else REFUSAL, known, bool(known))

    def lookup(self, call, effect):
        assert self.code[call.step].lookup, "the code has no such lookup"
        if self.rng.random() < 0.2:
            return self.rng.choice([cut(call), Raised(call.task, call.serial, ERROR, 1, True)])
        if effect in self.effects:
            return Returned(call.task, call.serial, b"1")
        return Raised(call.task, call.serial, REFUSAL, NOTHING, False)

    def undo(self, call, effect):
        node, done = self.code[call.step], self.state.tasks[self.state.tasks[call.task].of]
        assert done.effect != UNKNOWN or node.undo.copes, "it was undone blindly"
        assert not owing.needs_lookup(node, done), "it was undone before its lookup"
        if node.undo.requires_result and not call.known:
            return Raised(call.task, call.serial, REFUSAL, NOTHING, False)
        if self.rng.random() < 0.2:
            return self.rng.choice([cut(call), Raised(call.task, call.serial, ERROR, 1, True)])
        self.effects.discard(effect)
        return Returned(call.task, call.serial)

    def deploy(self):
        """The old worker stops. Calls that it had been offered stay on offer, or are cut off."""
        if not self.on_offer:
            self.apply(*map(cut, self.calls))
            self.begun |= {call.step for call in self.calls if call.role == "do"}
            self.calls.clear()
        for name, node in self.code.items():
            self.code[name] = replace(
                with_policies(self.rng, node), retired=self.rng.random() < 0.1
            )

    def answer(self):
        call, effect = self.requests.pop(self.rng.randrange(len(self.requests)))
        task = self.state.tasks[call.task]
        if task.effect == machine.events.HAPPENED or task.answer is not None:
            return
        self.effects.add(effect)
        self.apply(Answer(call.step, b"1", execution=(call.execution, 0)))

    def mend(self):
        """A person who tells the truth."""
        state = self.state
        for task in [state.tasks[id] for id in state.resting]:
            name, done = state.node(task).name, state.tasks[task.of]
            if task.phase != "stuck" or task.role == "do" or self.rng.random() < 0.5:
                continue
            if task.role == "undo" and done.late:
                self.apply(RetryStep(name, task.item))
            elif task.role == "lookup" or done.effect != machine.events.HAPPENED:
                exists = (name, task.item, task.origin) in self.effects
                stuck = [
                    t for t in map(state.tasks.__getitem__, state.resting) if t.step == task.step
                ]
                if sum(other.item == task.item for other in stuck) == 1:
                    self.apply(Resolve(name, "", exists, b"1" if exists else None, task.item))
        if state.status in ("stuck", "suspended"):
            self.apply(Cancel() if self.rng.random() < 0.2 else Resume())

    def run(self):
        rng = self.rng
        for turn in range(2000):
            self.now += rng.choice([0, 0, 1, 8])
            if self.state.status == "compensated" and not self.calls:
                return self.check()
            if turn < 40 and rng.random() < 0.1:
                self.deploy()
            if self.state.status == "completed" or rng.random() < 0.02:
                self.apply(Revert(), Cancel())
            elif self.requests and rng.random() < 0.3:
                self.answer()
            elif self.state.status in machine.AT_REST and not self.calls:
                self.mend()
            else:
                self.work()
            if rng.random() < 0.05:  # As a summary does.
                self.state = msgspec.msgpack.decode(msgspec.msgpack.encode(self.state), type=State)
        pytest.fail(f"It is still {self.state.status}.")

    def check(self):
        # A deploy that came after the last look at a step cannot have reached it.
        nodes = {node.name: node for node in self.state.graph.nodes}
        assert [effect for effect in self.effects if nodes[effect[0]].undo] == []
        replayed = State(self.first)
        for at, entry in self.journal:
            with suppress(InvalidState):
                if isinstance(entry, int):
                    machine.tick(replayed, at, entry)
                else:
                    machine.apply(replayed, entry, at)
        assert replayed == self.state


def cut(call):
    return Interrupted(call.task, call.serial, crash=False)


@pytest.mark.parametrize("batch", range(10))
def test_no_effect_outlives_a_rollback_under_random_deploys(batch):
    for seed in range(batch * SEEDS * 3, (batch + 1) * SEEDS * 3):
        trial = Trial(seed)
        try:
            trial.run()
        except BaseException:
            print(f"seed {seed}", *trial.first.nodes, *trial.journal[:150], sep="\n")
            raise
