import importlib
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

import axil
from axil.analysis import deploy
from tests.engine.processes import until
from tests.servers import fresh_database, sql

OLD = """
@dataclass
class Order:
    id: str
@dataclass
class Hold:
    shelf: str
@saga("order")
class Ordering:
    @step
    def note(self) -> None: ...
    @step
    def reserve(self, order: Order) -> Hold: return Hold("a")
    @compensate(reserve)
    def release(self, reserve: Hold | None) -> None: ...
    @step(wait=Wait(int, timeout=600))
    def pay(self) -> None: ...
    @step(each=lambda: [1, 2])
    def pack(self, item: int, pay: int) -> int: return item
    @step
    def ship(self, order: Order, pack: list[int]) -> str: return "sent"
    @compensate(ship)
    def recall(self, ship: str | None) -> None: ...
"""
MAIL = """
class Mail:
    @on_event("sent")
    def tell(self) -> None: ...
"""
ADDED = "    @step\n    def insure(self) -> int: return 1\n    @step\n    def ship(self, "
SHIP = "    @step\n    def ship(self, "
IMPORTS = "from typing import Annotated\nfrom axil import Was\n"
RESERVE = '    @step\n    def reserve(self, order: Order) -> Hold: return Hold("a")\n'
RETIRED = {'"order")': '"order", retired=["ship"])', OLD[OLD.index(SHIP) :]: ""}

# The change, the steps at which a run that waits for `pay` is then blocked, and why.
CHANGES = {
    "nothing": ({}, [], ""),
    "a defaulted field": ({"    id: str": "    id: str\n    gift: bool = False"}, [], ""),
    "a rename with was=": ({SHIP: SHIP.replace("@step", '@step("go", was=["ship"])')}, [], ""),
    "a passed step removed": ({"    @step\n    def note(self) -> None: ...\n": ""}, [], ""),
    "a new result with a default": (
        {SHIP: ADDED, "list[int])": "list[int], insure: int = 0)"},
        [],
        "",
    ),
    "a type yet to be made": (
        {"Wait(int": "Wait(int | None", "pay: int": "pay: int | None"},
        [],
        "",
    ),
    "a rename": ({SHIP: SHIP.replace("@step", '@step("go")')}, ["ship"], "has no step 'ship'"),
    "a new result": ({SHIP: f"{ADDED}insure: int, "}, ["ship"], "needs the result of 'insure'"),
    "a lost compensation": (
        {"    @compensate(reserve)\n": ""},
        ["reserve"],
        "lost its compensation",
    ),
    "a required input field": ({"    id: str": "    id: str\n    vat: int"}, ["ship"], "vat"),
    "a possible rename": ({"    id: str": "    ref: str = ''"}, ["ship"], 'axil.Was("id")'),
    "a field that says what it was": (
        {
            "    id: str": "    ref: Annotated[str, Was('id')]",
            "@dataclass\nclass Order": f"{IMPORTS}@dataclass\nclass Order",
        },
        [],
        "",
    ),
    "a retired step": (RETIRED, [], ""),
    "a retired step's lost compensation": (
        {
            '"order")': '"order", retired=["reserve"])',
            RESERVE: "",
            "    @compensate(reserve)\n": "",
        },
        ["reserve"],
        "lost its compensation",
    ),
    "a stored result's type": (
        {"shelf: str": "shelf: int"},
        ["reserve"],
        "the stored result of step 'reserve'",
    ),
    "a result that comes later in the old graph": (
        {
            "@step(each": '@step(after=["ship", "pay"], each',
            "pay: int)": "pay: int, ship: str)",
            SHIP: SHIP.replace("@step", '@step(after=["pay"])'),
            ", pack: list[int]": "",
        },
        ["pack"],
        "needs the result of 'ship'",
    ),
}


@pytest.fixture
def version(write, tmp_path):
    """Writes and imports the old code, with some replacements."""
    sys.path.insert(0, str(tmp_path))

    def make(name, changes=None, text=OLD):
        for old, new in (changes or {}).items():
            assert old in text
            text = text.replace(old, new)
        write(f"{name}.py", text)
        importlib.invalidate_caches()
        return importlib.import_module(name)

    return make


def park(url, old, runs=1, more=(), **options):
    with axil.connect(url, services=[old.Ordering, *more], **options) as runtime:
        for n in range(runs):
            runtime.start(old.Ordering, old.Order("o"), id=f"r{n}")
        until(lambda: len(runtime.runs(status="waiting", limit=1000)) == runs)


def fate(url, new, act):
    """What a real worker makes of the run: why it is blocked, or None if it comes to its end."""
    with axil.connect(url, services=[new.Ordering]) as runtime:
        act(runtime)
        ended = ("completed", "compensated")
        return until(
            lambda: (r := runtime.get("r0")) and (r.blocked or r.status in ended) and r
        ).blocked


@pytest.mark.parametrize("change", CHANGES)
def test_the_forecast_is_what_a_worker_then_finds(version, check, change):
    changes, steps, why = CHANGES[change]
    old, new = version("old"), version("new", changes)
    park("sqlite:///on.db", old)
    park("sqlite:///back.db", old)
    report = check("new", "--url", "sqlite:///on.db")
    assert [(f.code, f.step, f.runs) for f in report.findings] == [
        ("blocked-runs", step, 1) for step in steps
    ]
    assert (report.code, report.store["blocked"]) == (bool(steps),) * 2
    onward = fate("sqlite:///on.db", new, lambda runtime: runtime.complete_step("r0", "pay", 1))
    reason = onward or fate("sqlite:///back.db", new, lambda runtime: runtime.cancel("r0"))
    assert bool(reason) == bool(steps)
    if reason:
        assert why in reason and reason.rstrip(".") in report.findings[0].message


def test_a_suspended_run_needs_the_code_to_resume_and_to_cancel(version, check):
    failing = {
        "    def reserve": "    @checkpoint\n    def reserve",
        "pay(self) -> None: ...": "pay(self): 1 / 0",
    }
    old = version("old", failing)
    with axil.connect("sqlite:///a.db", services=[old.Ordering]) as runtime:
        assert runtime.wait(runtime.start(old.Ordering, old.Order("o"))).status == "suspended"
    assert check("old", "--url=sqlite:///a.db").findings == []
    version("new", CHANGES["a rename"][0] | CHANGES["a lost compensation"][0])
    assert {f.step for f in check("new", "--url=sqlite:///a.db").findings} == {"reserve", "ship"}


def test_an_early_answer_that_no_longer_decodes(version, check):
    old = version("old")
    with axil.connect("sqlite:///a.db", worker=False) as runtime:
        runtime.complete_step(runtime.start(old.Ordering, old.Order("o")), "pay", 5)
    version("new", {"Wait(int": "Wait(Hold", "pay: int": "pay: Hold"})
    (found,) = check("new", "--url=sqlite:///a.db").findings
    assert found.step == "pack" and "the stored result of step 'pay'" in found.message


def test_a_new_compensation_reaches_old_runs_and_must_read_their_values(version, check):
    park("sqlite:///a.db", version("old", CHANGES["a lost compensation"][0]), runs=4)
    version("new")
    assert check("new", "--url=sqlite:///a.db").findings == []
    version("newer", CHANGES["a stored result's type"][0])
    (found,) = check("newer", "--url=sqlite:///a.db").findings
    assert found.runs == 4 and "on undoing step 'reserve'" in found.message


def test_a_new_lookup_must_read_the_run_s_values(version, check):
    lookup = (
        "    @axil.lookup(pack)\n    def find(self, reserve: Hold) -> int: return 1\n"
        "    @compensate(ship)"
    )
    unread = {
        "@compensate(reserve)": "@compensate(reserve, always=True)",
        "release(self, reserve: Hold | None)": "release(self)",
        "shelf: str": "shelf: int",
    }
    park("sqlite:///a.db", version("old"))
    version("new", unread)
    assert check("new", "--url=sqlite:///a.db").findings == []
    version("newer", unread | {"    @compensate(ship)": lookup}, "import axil" + OLD)
    (found,) = check("newer", "--url=sqlite:///a.db").findings
    assert found.step == "pack" and "at shelf was stored as str" in found.message


def test_a_start_that_is_still_in_the_outbox(version, check):
    old, url = version("old"), "sqlite:///a.db"
    with closing(sqlite3.connect("a.db")) as db:
        with axil.connect(url, worker=False) as runtime:
            runtime.subscriptions()  # Creates the outbox.
            db.execute("BEGIN")
            runtime.start(old.Ordering, old.Order("o"), id="r0", using=db)
        db.commit()
    assert check("old", "--url", url).store["runs"] == 1
    version("new", CHANGES["a possible rename"][0])
    assert {(f.step, *f.run_ids) for f in check("new", "--url", url).findings} == {
        ("reserve", "r0"),
        ("ship", "r0"),
    }


def test_a_passed_step_that_gained_each_does_not_pass_one_result_for_a_list(version, check):
    one = "def note(self) -> None: ..."
    old = {one: "def note(self) -> str: return 'ab'", "pay: int)": "pay: int, note: str)"}
    new = {
        f"@step\n    {one}": "@step(each=lambda: [1])\n    def note(self, item: int) -> str: ...",
        "pay: int)": "pay: int, note: list[str])",
    }
    park("sqlite:///a.db", version("old", old))
    version("new", new)
    (found,) = check("new", "--url=sqlite:///a.db").findings
    assert found.step == "pack" and "has gained or lost each=" in found.message


def test_a_renamed_saga(version, check):
    park("sqlite:///a.db", version("old"))
    version("new", {'"order"': '"orders"'})
    (found,) = check("new", "--url=sqlite:///a.db").findings
    assert (found.code, found.runs) == ("unknown-saga", 1) and "mean 'orders'" in found.message
    assert check("new", "--url=sqlite:///a.db", "--ignore=unknown-saga:order").code == 0


def test_subscriptions(version, check):
    old = version("old", text=OLD + MAIL)
    with axil.connect("sqlite:///a.db", services=[old.Mail], worker=False, app="shop"):
        pass
    with axil.connect("sqlite:///a.db", app="shop") as runtime:
        runtime.publish(axil.Event("sent", None))
        until(lambda: runtime.subscriptions()[0].pending)
    changes = {
        "moved": {"Mail": "Post", '"sent")': '"sent", name="Mail.tell")'},
        "renamed": {"tell": "notify"},
        "retyped": {'("sent")': '("shipped")'},
    }
    for name in changes:
        version(name, changes[name], OLD + MAIL)
    assert check("moved", "--url=sqlite:///a.db").findings == []
    assert check("renamed", "--url=sqlite:///a.db", "--app=other").findings == []
    for name in ("renamed", "retyped"):
        (found,) = check(name, "--url=sqlite:///a.db", "--app=shop").findings
        assert (found.code, found.subject) == ("lost-handler", "Mail.tell")
        assert "1 event " in found.message


def test_reasons_are_bounded(version, check):
    old = version("old", {"id: str": "id: dict[str, int]"})
    with axil.connect("sqlite:///a.db", worker=False) as runtime:
        for n in range(30):
            runtime.start(old.Ordering, old.Order({f"k{n}": 1}))
    version("new", {"id: str": "id: dict[str, str]"})
    report = check("new", "--url=sqlite:///a.db")
    at_ship = [finding.runs for finding in report.findings if finding.step == "ship"]
    assert sum(at_ship) == report.store["blocked"] == 30 and len(at_ship) <= 6


def test_encrypted_runs_need_their_key(version, check, monkeypatch):
    pytest.importorskip("cryptography")
    park("sqlite:///a.db", version("old"), encryption_keys=["k" * 32])
    monkeypatch.setenv("AXIL_ENCRYPTION_KEYS", "x" * 32)
    (found,) = check("old", "--url=sqlite:///a.db").findings
    assert (found.code, found.runs) == ("blocked-runs", 1) and "is encrypted" in found.message
    monkeypatch.setenv("AXIL_ENCRYPTION_KEYS", "k" * 32)
    assert check("old", "--url=sqlite:///a.db").findings == []


def test_postgres_may_be_read_only(version, check):
    with fresh_database() as url:
        park(url, version("old"), schema="mine")
        ((name,),) = sql(url, "SELECT current_database()")
        sql(url, f"ALTER DATABASE {name} SET default_transaction_read_only = on")
        report = check("old", "--url", url, "--schema", "mine")
    assert report.store == {"runs": 1, "blocked": 0, "unknown": 0, "subscriptions": 0}


def test_a_missing_store_is_not_created(version, cli):
    version("new")
    done = cli("check", "new", "--url=sqlite:///typo.db")
    assert (done.code, "typo.db" in done.err, Path("typo.db").exists()) == (5, True, False)
    assert cli("check", "new", "--url=").code == 2


def test_the_store_is_read_only_when_asked_for(version, check, monkeypatch):
    version("new")
    monkeypatch.setenv("AXIL_URL", "sqlite:///typo.db")
    assert check("new").store is None


@pytest.fixture(params=["sqlite", "postgres", "temporal"])
def backend(request):
    """A URL, where its events are, and a function that sums up all that is stored."""

    def dump():
        with closing(sqlite3.connect("a.db")) as db:
            return list(db.iterdump())

    if request.param == "sqlite":
        yield "sqlite:///a.db", None, dump
    elif request.param == "postgres":
        with fresh_database() as url:
            names = "SELECT tablename FROM pg_tables WHERE schemaname = 'axil'"
            rows = "SELECT xmin::text, t::text FROM axil.{} t ORDER BY 2"
            yield url, None, lambda: {t: sql(url, rows.format(t)) for (t,) in sql(url, names)}
    else:
        pytest.importorskip("temporalio")
        from tests.temporal.namespaces import fresh_namespace

        def histories():
            with axil.connect(url, worker=False) as runtime:
                return dump(), [runtime.history(f"r{n}") for n in range(5)]

        yield (url := fresh_namespace()), "sqlite:///a.db", histories


def test_every_backend_is_paged_through_and_left_as_it_was(version, check, backend, monkeypatch):
    url, database, stored = backend
    old = version("old", text=OLD + MAIL)
    park(url, old, runs=6, more=[old.Mail], database=database)
    with axil.connect(url, services=[old.Ordering], database=database) as runtime:
        runtime.cancel("r5")
        runtime.wait("r5")
        runtime.publish(axil.Event("held", None))
    with axil.connect(url, worker=False, database=database) as runtime:
        runtime.publish(axil.Event("sent", None))  # Work that any relay would take up.
        until(lambda: len(runtime.runs(status="waiting")) == 5)
    version("new", CHANGES["a rename"][0] | {"tell": "notify"}, OLD + MAIL)
    monkeypatch.setattr(deploy, "PAGE", 2)
    before = stored()
    report = check("new", "--url", url, *(["--database", database] if database else []))
    assert stored() == before
    assert [(f.code, f.runs) for f in report.findings] == [
        ("lost-handler", None),
        ("blocked-runs", 5),
    ]
    assert report.store == {"runs": 5, "blocked": 5, "unknown": 0, "subscriptions": 1}
    if database:
        assert check("new", "--url", url).store["subscriptions"] is None
