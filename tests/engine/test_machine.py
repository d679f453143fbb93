"""Corners of the machine that are hard to reach through an engine."""

import pytest

from axil import InvalidState, machine
from axil.core.identity import idempotency_key
from axil.machine import (
    Failure,
    Graph,
    Interrupted,
    Node,
    Policy,
    Raised,
    Returned,
    Started,
    State,
    Undo,
)
from axil.machine.attempts import backoff
from axil.machine.events import DOUBT, NOTHING
from axil.machine.graph import CHECK, UNDO

UNDOES = Undo(Policy(attempts=1))
NO = Failure("Reject", "no", rejected=True)


def begin(*nodes):
    state = State(Graph("s", nodes))
    machine.apply(state, Started("r", b"null"), 0)
    return state, machine.tick(state, 0, 99)


def feed(state, event):
    machine.apply(state, event, state.now)
    return machine.tick(state, state.now, 99)


def test_the_backoff_of_any_attempt_is_at_most_the_cap_and_varies():
    policy = Policy(None, delay=0.25, backoff=2, max_delay=60)
    delays = {backoff(policy, 100_000, f"run-{n}") for n in range(50)}
    assert len(delays) == 50
    assert all(48 <= delay <= 60 for delay in delays)


def test_a_late_success_from_a_lost_worker_is_compensated_once_more_with_its_result():
    state, (lost,) = begin(Node("a", (), undo=UNDOES))
    (again,) = feed(state, Interrupted(lost.task, lost.serial))
    (first,) = feed(state, Raised(again.task, again.serial, NO, NOTHING, False))
    assert feed(state, Returned(first.task, first.serial)) == []
    assert (state.status, first.known) == ("compensated", False)
    (second,) = feed(state, Returned(lost.task, lost.serial, b"1"))
    assert (second.role, second.result, second.round) == (UNDO, b"1", first.round + 1)
    feed(state, Returned(second.task, second.serial))
    assert feed(state, Returned(lost.task, lost.serial, b"1")) == []
    assert state.status == "compensated"


def test_a_late_success_during_the_compensation_waits_for_it():
    state, (lost,) = begin(Node("a", (), undo=UNDOES))
    machine.apply(state, machine.Cancel(), 0)
    (first,) = feed(state, Interrupted(lost.task, lost.serial))
    assert feed(state, Returned(lost.task, lost.serial, b"1")) == []
    (second,) = feed(state, Returned(first.task, first.serial))
    assert (second.result, state.status) == (b"1", "compensating")


@pytest.mark.parametrize(("found", "undos"), [(None, []), (b"1", [b"1"])])
def test_doubt_about_an_atomic_step_is_settled_by_a_check(found, undos):
    state, (call,) = begin(Node("a", (), undo=UNDOES, atomic=True))
    (check,) = feed(state, Raised(call.task, call.serial, Failure("E", ""), DOUBT, False))
    assert check.role == CHECK
    assert [undo.result for undo in feed(state, Returned(check.task, check.serial, found))] == undos


def test_a_repeated_resolve_does_not_pass_for_an_undo_by_hand():
    state, (call,) = begin(Node("a", (), undo=Undo(Policy(), requires_result=True)))
    feed(state, Raised(call.task, call.serial, Failure("E", ""), DOUBT, False))
    resolve = machine.Resolve("a", "it happened", result=b"1")
    (undo,) = feed(state, resolve)
    feed(state, Raised(undo.task, undo.serial, NO, NOTHING, False))
    with pytest.raises(InvalidState, match="takes no result"):
        feed(state, resolve)
    assert state.status == "stuck"


@pytest.mark.parametrize("cut", [False, True])
def test_a_compensation_without_the_result_is_not_retried_beside_the_one_with_it(cut):
    state, (lost,) = begin(Node("a", (), undo=Undo(Policy(attempts=8, delay=0))))
    machine.apply(state, machine.Cancel(), 0)
    (first,) = feed(state, Interrupted(lost.task, lost.serial))
    feed(state, Returned(lost.task, lost.serial, b"1"))
    failed = Raised(first.task, first.serial, Failure("E", ""), DOUBT, True)
    (second,) = feed(state, Interrupted(first.task, first.serial) if cut else failed)
    assert (second.result, second.round) == (b"1", 1)
    assert feed(state, Returned(second.task, second.serial)) == []
    assert state.status == "compensated"


def test_an_effect_that_may_have_landed_after_its_undo_is_undone_again_under_the_same_key():
    state, (lost,) = begin(Node("a", (), undo=UNDOES))
    (again,) = feed(state, Interrupted(lost.task, lost.serial))
    feed(state, Returned(again.task, again.serial, b"1"))
    (first,) = feed(state, machine.Revert())
    feed(state, Returned(first.task, first.serial))
    assert feed(state, Returned(again.task, again.serial, b"1")) == []
    (second,) = feed(state, Returned(lost.task, lost.serial, b"1"))
    assert idempotency_key(second) == idempotency_key(first)
    feed(state, Returned(second.task, second.serial))
    assert feed(state, Returned(lost.task, lost.serial, b"1")) == []
    assert state.status == "compensated"


def test_an_accepted_answer_outlives_a_resume_of_its_stuck_step():
    state, calls = begin(Node("a", (), wait=machine.Waits()))
    feed(state, machine.Answer("a", b"1"))
    while calls:
        calls = feed(state, Interrupted(calls[0].task, calls[0].serial))
    (call,) = feed(state, machine.Resume())
    feed(state, Returned(call.task, call.serial, b"null"))
    assert (state.status, machine.result_of(state, 0)) == ("completed", b"1")


def test_the_deadline_spares_a_run_whose_steps_are_all_through():
    optional = Node("a", (), undo=UNDOES, optional=True, wait=machine.Waits())
    state = State(Graph("s", (optional, Node("b", (0,), undo=UNDOES)), deadline=10))
    (a,) = feed(state, Started("r", b"null"))
    feed(state, Returned(a.task, a.serial, b"null"))
    (b,) = feed(state, machine.Answer("a", reason="no"))
    (undo,) = feed(state, machine.Answer("a", b"1"))
    feed(state, Returned(b.task, b.serial, b"2"))
    machine.apply(state, Returned(undo.task, undo.serial), 11)
    assert state.status == "completed"


def test_a_run_takes_orders_only_from_its_parent():
    state, (call,) = begin(Node("a", (), undo=UNDOES))
    feed(state, Returned(call.task, call.serial, b"1"))
    assert feed(state, machine.Order(2, True, "p", 0)) == []
    assert state.status == "completed"


def stalled_then_repeated(undo):
    """A step whose first attempt was cut off, and whose lookup found nothing of it."""
    state = State(Graph("s", (Node("a", (), undo=undo, lookup=Policy(), settle=0),)))
    machine.apply(state, Started("r", b"null"), 1)
    (first,) = machine.tick(state, 1, 1)
    machine.apply(state, Interrupted(first.task, first.serial), 2)
    (lookup,) = machine.tick(state, 2, 1)
    refusal = Failure("Reject", "", rejected=True)
    machine.apply(state, Raised(lookup.task, lookup.serial, refusal, NOTHING, False), 2)
    return state, first, *machine.tick(state, 2, 1)


@pytest.mark.parametrize("stalled_ends_first", [False, True])
def test_two_successes_of_a_step_with_a_lookup_need_a_person(stalled_ends_first):
    state, first, second = stalled_then_repeated(Undo(Policy(), True, takes_result=True))
    outcomes = [
        Returned(second.task, second.serial, b"2"),
        Returned(first.task, first.serial, b"1"),
    ]
    for outcome in reversed(outcomes) if stalled_ends_first else outcomes:
        machine.apply(state, outcome, 3)
    for review in machine.tick(state, 3, 1):
        machine.apply(state, Returned(review.task, review.serial), 3)
    assert (state.status, machine.stuck_on(state)[1].type) == ("stuck", "LateSuccess")
    machine.apply(state, machine.RetryStep("a"), 4)
    (undo,) = machine.tick(state, 4, 1)
    machine.apply(state, Returned(undo.task, undo.serial), 4)
    assert (undo.result, state.status, machine.result_of(state, 0)) == (b"1", "completed", b"2")
    machine.apply(state, machine.Revert(), 5)
    (last,) = machine.tick(state, 5, 1)
    assert (last.result, last.round != undo.round) == (b"2", True)


def test_a_deploy_never_makes_a_late_success_repeat_a_blind_transaction():
    node = Node("a", (), undo=Undo(Policy(), copes=True, takes_result=True), wait=machine.Waits(1))
    state = State(Graph("s", (node,)))
    machine.apply(state, Started("r", b"null"), 1)
    for now in (1, 5):  # The request, and then the undo after the wait has expired.
        (call,) = machine.tick(state, now, 1)
        machine.apply(state, Returned(call.task, call.serial, b"1" if now == 1 else None), now)
    machine.apply(state, machine.Answer("a", b"2"), 6)
    blind = Node("a", (), undo=Undo(Policy(), copes=True, atomic=True), wait=node.wait)
    machine.apply(state, machine.Revised(Graph("s", (blind,))), 6)
    assert machine.tick(state, 6, 1) == []
    assert (state.status, machine.stuck_on(state)[1].type) == ("stuck", "LateSuccess")


def test_resolve_never_takes_a_stuck_step_for_its_stuck_compensation():
    waits = Node("a", (0,), undo=Undo(Policy(), copes=True), wait=machine.Waits())
    state = State(Graph("s", (Node("p", (), pivot=True), waits)))

    def feed(event, *outcomes):
        machine.apply(state, event, 1)
        for fails in outcomes:
            (call,) = machine.tick(state, 1, 1)
            ended = Raised(call.task, call.serial, NO, NOTHING, False)
            machine.apply(state, ended if fails else Returned(call.task, call.serial, b"1"), 1)

    feed(Started("r", b"null"), False, False)
    feed(machine.Answer("a", reason="no"))
    feed(machine.Resume(), False)
    feed(machine.Answer("a", b"1", execution=(0, 0)), True)
    feed(machine.Answer("a", reason="no", execution=(1, 0)))
    feed(machine.Resolve("a", "the step happened", result=b"2", stated=True))
    assert [state.tasks[id].role for id in state.resting] == [UNDO]
    assert machine.result_of(state, 1) == b"2"


def test_a_stalled_worker_s_late_error_is_looked_up_again():
    state, first, second = stalled_then_repeated(Undo(Policy(), True, takes_result=True))
    machine.apply(state, Raised(second.task, second.serial, NO, NOTHING, False), 3)
    assert state.status == "compensated"
    late = Raised(first.task, first.serial, Failure("OSError", "502"), DOUBT, True)
    assert machine.proves_effect(late)
    machine.apply(state, late, 4)
    (lookup,) = machine.tick(state, 4, 1)
    machine.apply(state, Returned(lookup.task, lookup.serial, b"1"), 4)
    (undo,) = machine.tick(state, 4, 1)
    assert (lookup.role, undo.role, undo.result) == ("lookup", UNDO, b"1")
