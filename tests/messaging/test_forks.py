"""No connection is used or closed on the wrong side of a fork."""

import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import axil


def run(program, db):
    command = [sys.executable, "-m", "tests.messaging.forking", program, db.url]
    root = Path(__file__).parents[2]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=100)
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr
    return done.stdout


def completed(db):
    with axil.connect(db.url, worker=False) as runtime:
        return runtime.counts()["completed"]


@pytest.mark.parametrize("program", ["preloaded", "with_an_engine", "with_an_async_engine"])
def test_what_a_child_commits_after_its_parent_has_closed_is_stored(db, program):
    run(program, db)
    assert (Counter(db.notes()), completed(db)) == ({"parent": 4, "child": 2, "orphan": 2}, 8)


def test_a_fork_waits_for_the_transactions_of_other_threads(db):
    count = int(run("under_load", db))
    assert Counter(db.notes()) == {"first": 2, "child": 10, "parent": count}


def test_the_child_of_a_step_can_connect(db):
    run("in_a_step", db)
    assert (Counter(db.notes()), completed(db)) == ({"parent": 2, "child": 2}, 5)


@pytest.mark.parametrize("program", ["in_a_transaction", "leaving_a_transaction", "with_django"])
def test_a_transaction_that_forks_is_the_parents_alone(db, program):
    run(program, db)
    assert db.notes() == ["before", "after"] * 2


def test_a_child_that_exits_leaves_the_temporary_database(sqlite):
    assert run("with_a_temporary_file", sqlite) == "True\n"


def test_a_child_holds_none_of_its_parents_sockets(postgres):
    run("holding_no_socket", postgres)
    assert postgres.notes() == ["parent"] * 4
