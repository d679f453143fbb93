import re
import textwrap
from pathlib import Path

import pytest

from axil.analysis.findings import CODES
from tests.pages import ROOT

# A line that ends with `# CODE` must get that finding, and no other line may get any.
CASES = {
    "waits": """
        @saga
        class Open:
            @step(wait=True)
            @timeout(5)
            def a(self): ...  # wait-without-limit
            @step(wait=Wait(timeout=5))
            def b(self): ...
        @saga
        class Child:
            @step(wait=True)
            def a(self): ...
        @saga
        class LateChild:
            @step(wait=True)
            def a(self): ...  # wait-without-limit
        @saga
        @timeout(60)
        class Bounded:
            @step(wait=True)
            def a(self): ...
            @compensate(a, always=True, wait=True)
            def undo(self): ...  # wait-without-limit
            @step(saga=Child)
            def b(self): ...
            @step(pivot=True, wait=True)
            def c(self): ...  # wait-without-limit
            @step(saga=LateChild)
            def d(self): ...
    """,
    "compensations": """
        @saga
        class S:
            @step
            @timeout(5)
            async def a(self) -> int: ...
            @compensate(a)
            def undo_a(self, a: int): ...  # undo-needs-result
            @step
            def b(self) -> int: ...
            @compensate(b)
            def undo_b(self, b: int): ...  # undo-skipped
            @step
            def c(self) -> None: ...
            @compensate(c)
            def undo_c(self): ...  # undo-skipped
            @step
            @timeout(5)
            def d(self) -> int: ...
            @compensate(d)
            def undo_d(self, d: int | None): ...
            @step
            @timeout(5)
            @transaction
            def e(self) -> int: ...
            @compensate(e)
            def undo_e(self, e: int): ...
            @step(wait=Wait(int, timeout=5))
            @transaction
            def f(self): ...
            @compensate(f)
            def undo_f(self, f: int): ...  # undo-needs-result
            @step(pivot=True)
            def g(self): ...
            @step
            def h(self): ...
            @compensate(h, always=True)
            def undo_h(self): ...  # undo-never-runs
            @step(optional=True)
            def i(self): ...
            @compensate(i, always=True)
            def undo_i(self): ...
    """,
    "lookups": """
        @saga(retired=["old"])
        class S:
            @step
            @timeout(5)
            def a(self) -> int: ...
            @lookup(a)
            def find_a(self) -> int: ...
            @compensate(a)
            def undo_a(self, a: int): ...
            @step(wait=Wait(int, timeout=5))
            def b(self): ...
            @lookup(b)
            @transaction
            def find_b(self) -> int:  # unhandled-event
                axil.emit(Event("looked", 1))
            @compensate(b)
            def undo_b(self, b: int | None):
                if b:
                    self.undo(b)
            @step
            @transaction
            def c(self) -> int: ...
            @compensate(c)
            def undo_c(self, c: int | None):
                if c:
                    self.undo(c)
            @step
            def d(self) -> int: ...
            @compensate(d, always=True)
            def undo_d(self, d: int | None):  # undo-does-nothing
                if d:
                    self.undo(d)
            @compensate("old", wait=True)
            def undo_old(self): ...  # wait-without-limit
    """,
    "refusals": """
        class Declined(Exception): ...
        class BankError(Exception): ...
        class BankTimeout(BankError): ...
        @saga(rejects=Exception)
        class Wide:  # rejects-too-wide
            @step
            def a(self): ...
            @step
            def b(self): ...
            @step(rejects=[Declined, BankError])
            def c(self): ...  # rejects-too-wide
            @step(rejects=Declined)
            def d(self): ...
        @saga(rejects=Exception)
        class Atomic:
            @step
            @transaction
            def a(self): ...
    """,
    "inboxes": """
        class S:
            @inbox(ttl=timedelta(days=6))
            @on_event("x")
            def a(self): ...  # inbox-ttl
            @inbox(ttl=timedelta(days=7))
            @on_event("x")
            def b(self): ...
            @transaction
            @on_event("x")
            def c(self): ...  # no-inbox
            @on_event("x")
            def d(self): ...
    """,
    "events": """
        PING = "ping"
        class A:
            @outbox(emits=["order.craeted", "ping"])
            def a(self): ...  # unhandled-event
            @transaction
            def b(self):  # unhandled-event
                axil.emit(axil.Event(type="lost", payload=1))
            @transaction
            def c(self, kind):
                axil.emit(Event(kind, {"type": "no event", "payload": 1}))
            @inbox
            @on_event("pong")
            def d(self):  # event-cycle
                axil.emit(Event(PING, 1))
        class B:
            @inbox
            @outbox(emits="pong")
            @on_event("ping")
            def a(self): ...
            @on_event("order.created")
            def b(self): ...
    """,
    "definitions": """
        @saga("same")
        class A:
            @step
            def a(self): ...
        @saga("same")
        class B:  # duplicate-name
            @step
            def a(self): ...
        @saga
        class Unstorable:  # invalid-definition
            @step
            def a(self) -> type(print): ...
        @saga
        class Unresolved:  # invalid-definition
            @step
            def a(self, x: "Missing"): ...
    """,
}

SKIPPED = """
{}
@saga{}
class S:{}
    @step
    def a(self): ...{}
    {}
    @compensate(a){}
    def undo(
        self,{}
    ):
        {}
        text = "# axil: ignore[undo-skipped]"{}
"""


@pytest.mark.parametrize("case", CASES)
def test_each_finding_is_at_its_line_and_nowhere_else(write, check, case):
    report = check(write("app.py", CASES[case]))
    lines = enumerate(Path("app.py").read_text().splitlines(), 1)
    expected = [(n, found[1]) for n, line in lines if (found := re.search(r"# (\S+)$", line))]
    assert [(finding.line, finding.code) for finding in report.findings] == expected
    assert report.code == 1
    assert all(f.file == "app.py" and f.message and f.fix for f in report.findings)


CHARGE = """
import httpx, sqlite3
@saga
class Checkout:
    @step({options})
    async def charge(self, order: str) -> int: ...
    @compensate(charge)
    async def refund(self, order: str, ctx: Context, charge: {type}):
{body}
"""
REFUND = "await self.bank.refund(charge)"


def checkout(body="...", type="int | None", options=""):
    return CHARGE.format(body=textwrap.indent(body, " " * 8), type=type, options=options)


@pytest.mark.parametrize(
    "body",
    [
        f"if charge is None:\n    return\n{REFUND}",
        f'"""Gives it back."""\nif not charge: return None\n{REFUND}',
        f"if charge is not None:\n    {REFUND}",
        f"if charge and charge > 0:\n    {REFUND}\nelse:\n    pass",
        f"if charge == None or order == '':\n    return\n{REFUND}",
        f"if isinstance(charge, int):\n    {REFUND}",
        f"if charge is None:\n    log.info('no charge for %s', str(order))\n    return\n{REFUND}",
        "bank = self.connect()\nif charge:\n    await bank.refund(charge)",
        f"async with self.session() as s:\n    if charge:\n        {REFUND}",
        f"try:\n    if charge:\n        {REFUND}\nexcept KeyError:\n    raise Reject('gone')",
        f"match charge:\n    case None:\n        return\n    case _:\n        {REFUND}",
        f"match charge:\n    case int():\n        {REFUND}",
        f"charge and {REFUND}",
        f"return {REFUND} if charge else None",
        "for part in charge or []:\n    await self.bank.refund(part)",
        "if charge:\n    del self.charges[charge]",
    ],
)
def test_a_compensation_that_only_gives_up_without_the_result_is_found(write, check, body):
    assert check(write("app.py", checkout(body))).codes == ["undo-does-nothing"]


@pytest.mark.parametrize(
    "body",
    [
        "...",
        REFUND,
        "await self.bank.void(key=ctx.step_key)",
        f"if charge is None:\n    return await self.bank.void(ctx.step_key)\n{REFUND}",
        f"if charge:\n    {REFUND}\nelse:\n    await self.bank.void(order)",
        f"if charge:\n    {REFUND}\nawait self.bank.void_pending()",
        f"charge = charge or await self.bank.find(order)\nif charge is None:\n    return\n{REFUND}",
        f"if charge is None:\n    charge = self.known[order]\nif charge:\n    {REFUND}",
        f"key = ctx.step_key\nawait self.bank.void(key)\nif charge:\n    {REFUND}",
        f"if charge is None and not await self.bank.has(order):\n    return\n{REFUND}",
        f"if charge is None:\n    raise Reject('ask the bank')\n{REFUND}",
        f"assert charge\nif charge:\n    {REFUND}",
        f"if order == '':\n    return\n{REFUND}",
        f"match charge:\n    case int():\n        {REFUND}\n    case _:\n        self.void(order)",
        "await self.bank.refund(charge if charge else order)",
    ],
)
def test_a_compensation_that_finds_the_effect_or_asks_for_help_passes(write, check, body):
    assert check(write("app.py", checkout(body))).codes == []


def test_the_fix_leads_to_a_lookup_or_the_key_and_never_to_none(write, cli):
    assert cli("check", write("app.py", checkout(REFUND, "int"))).out.splitlines()[:2] == [
        "app.py:8: undo-skipped: If step 'charge' of 'Checkout' raises an error that is no "
        "refusal, it may have taken effect. Then refund() is not run, and the run is stuck.",
        "    Fix: Add a @lookup(charge) that returns the int that it finds, or raises Reject. "
        "Or make refund() undo by ctx.step_key in place of `charge`, with always=True.",
    ]


@pytest.mark.parametrize(
    ("rule", "hidden"),
    [
        ("Exception", "TimeoutError"),
        ("BaseException", "TimeoutError"),
        ("OSError", "TimeoutError"),
        ("TimeoutError", "TimeoutError"),
        ("ConnectionError", "ConnectionError"),
        ("BrokenPipeError", "BrokenPipeError"),
        ("httpx.HTTPError", "HTTPError"),
        ("httpx.HTTPStatusError", "HTTPStatusError"),
        ("httpx.TransportError", "TimeoutException"),
        ("httpx.ReadTimeout", "ReadTimeout"),
        ("sqlite3.Error", "OperationalError"),
        ("lambda error: True", "TimeoutError"),
        ("lambda error: not isinstance(error, TimeoutError)", "ConnectionResetError"),
        ("ValueError", None),
        ("ConnectionRefusedError", None),
        ("[httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout]", None),
        ("sqlite3.IntegrityError", None),
        ("lambda error: error.response.status_code == 402", None),
    ],
)
def test_rejects_must_not_hide_an_unknown_outcome(write, check, rule, hidden):
    found = check(write("app.py", checkout(options=f"rejects={rule}"))).findings
    assert [(f.code, f"so {hidden} counts" in f.message) for f in found] == (
        [("rejects-too-wide", True)] if hidden else []
    )


def test_what_a_person_reads(write, cli):
    assert cli("check", write("app.py", CASES["events"]), "--ignore=event-cycle").out.startswith(
        "app.py:5: unhandled-event: A.a emits 'order.craeted', which nothing handles. "
        "Did you mean 'order.created'?\n    Fix: Add a handler"
    )


@pytest.mark.parametrize(
    ("slot", "silences"), list(enumerate([True, True, True, False, True, True, True, False, False]))
)
def test_a_comment_silences_only_its_own_declaration(write, check, slot, silences):
    slots = ["  # AXIL:ignore[inbox-ttl, Undo_Skipped] why".strip() * (n == slot) for n in range(9)]
    report = check(write("app.py", SKIPPED.format(*slots)))
    assert (report.code, report.silenced) == ((0, 1) if silences else (1, 0))


def test_a_cycle_is_silenced_at_any_of_its_methods(write, check):
    text = CASES["events"].replace('"ping")\n', '"ping")  # axil: ignore[event-cycle]\n')
    assert "event-cycle" not in check(write("app.py", text)).codes


@pytest.mark.parametrize("comment", ["# axil: ignore[undo-skiped]", "# axil: ignore"])
def test_a_comment_that_names_no_code_is_reported(write, check, comment):
    report = check(write("app.py", SKIPPED.format(comment, *[""] * 8)))
    assert report.codes == ["unknown-code", "undo-skipped"]


def test_a_code_that_is_no_longer_reported_can_still_be_silenced(write, check):
    app = write("app.py", SKIPPED.format("# axil: ignore[undo-missed, undo-skipped]", *[""] * 8))
    assert check(app, "--ignore", "undo-missed:S").code == 0


def test_options(write, check, cli):
    app = write("app.py", CASES["inboxes"])
    assert check(app, "--message-ttl", "1d").codes == ["no-inbox"]
    assert check(app, "--message-ttl=2w", "--ignore=inbox-ttl:S.a").codes == [
        "inbox-ttl",
        "no-inbox",
    ]
    assert check(app, "--ignore", "inbox-ttl,no-inbox").code == 0
    assert "Did you mean 'no-inbox'?" in cli("check", app, "--ignore", "noinbox").err
    assert cli("check", app, "--app", "shop").code == 2


def test_an_inherited_method_is_reported_where_it_is_written(write, check):
    write("base.py", SKIPPED.format(*[""] * 9).replace("@saga", ""))
    (found,) = check(write("app.py", "import base\n@saga\nclass T(base.S): ...")).findings
    assert (found.file, found.line, found.subject) == ("base.py", 7, "T")


def test_a_class_without_source_is_still_checked(write, check):
    text = textwrap.dedent(CASES["inboxes"])
    assert check(write("app.py", f"exec({text!r})")).codes == ["inbox-ttl", "no-inbox"]


def test_the_docs_list_every_code():
    page = (ROOT / "docs/tools.md").read_text("utf-8")
    assert tuple(re.findall(r"^\| `([a-z]+(?:-[a-z]+)+)` \|", page, re.M)) == CODES
