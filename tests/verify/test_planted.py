"""Each saga here has one planted fault, behind `fixed`. `verify` finds it, and passes the fix."""

import anyio
import anyio.lowlevel
import pytest

from axil import Context, Reject, Wait, checkpoint, compensate, lookup, retry, saga, step, timeout
from axil.testing import VerificationError, verify, verify_blocking

pytestmark = pytest.mark.anyio

PLAIN_FAULTS = ["error-after", "reject", "lookup", "undo"]


class Bank:
    def __init__(self):
        self.charges, self.taken = {}, 0

    def charge(self, key):
        self.taken += key not in self.charges
        self.charges[key] = True
        return key

    def refund(self, key):
        self.taken -= self.charges.pop(key, False)

    def refund_all(self):
        for key in list(self.charges):
            self.refund(key)


@saga
class Pay:
    """Correct. Each fault below overrides a part of it."""

    def __init__(self):
        self.bank = Bank()

    @step(order=1)
    async def charge(self, ctx: Context) -> str:
        return self.bank.charge(ctx.idempotency_key)

    @compensate("charge")
    async def refund(self, charge: str | None) -> None:
        self.bank.refund_all()

    @step(order=9)
    async def confirm(self) -> None: ...


def paid(amount=1):
    def check(instance, run):
        assert instance.bank.taken == (amount if run.status == "completed" else 0)

    return check


def a_step_that_is_not_idempotent(fixed):
    @saga
    class Saga(Pay):
        @step(order=1)
        async def charge(self, ctx: Context) -> str:
            return self.bank.charge(ctx.idempotency_key if fixed else str(self.bank.taken))

    return Saga, paid(), ["crash charge"]


def a_key_that_changes_with_the_attempt(fixed):
    @saga
    class Saga(Pay):
        @step(order=1)
        @retry(3)
        def charge(self, ctx: Context) -> str:
            return self.bank.charge(ctx.idempotency_key + ("" if fixed else str(ctx.attempt)))

    return Saga, paid(), ["timeout-after charge"]


def a_compensation_that_is_not_idempotent(fixed):
    @saga
    class Saga(Pay):
        @compensate("charge")
        async def refund(self, charge: str | None) -> None:
            if fixed:
                self.bank.refund_all()
            else:
                self.bank.taken -= len(self.bank.charges)

    return Saga, paid(), ["cancel during charge", "undo-twice charge"]


def an_undo_that_assumes_the_step_happened(fixed):
    @saga
    class Saga(Pay):
        @compensate("charge", always=True)
        async def refund(self) -> None:
            self.bank.taken -= bool(self.bank.charges) or not fixed
            self.bank.charges.clear()

    return Saga, paid(), ["timeout-before charge"]


def an_undo_that_ignores_doubt(fixed):
    @saga
    class Saga(Pay):
        @compensate("charge")
        async def refund(self, charge: str | None) -> None:
            if charge is not None or fixed:
                self.bank.refund_all()

    return Saga, paid(), ["timeout-after charge"]


@saga
class LooksUp:
    """Correct, although the bank makes a new charge for each request. Faults override parts."""

    def __init__(self):
        self.bank = Bank()

    @step(order=1)
    @retry(2)
    async def charge(self, ctx: Context) -> str:
        return self.bank.charge(f"{ctx.idempotency_key}/{self.bank.taken}")

    @lookup("charge")
    async def find(self, ctx: Context) -> str:
        return self.found(ctx.step_key)

    def found(self, key):
        for charge in self.bank.charges:
            if charge.startswith(key):
                return charge
        raise Reject("no such charge")

    @compensate("charge")
    async def refund(self, charge: str) -> None:
        self.bank.refund(charge)

    @step(order=9)
    async def confirm(self) -> None: ...


def an_undo_that_returns_early_for_none(fixed):
    @saga
    class Saga(Pay):
        @compensate("charge")
        async def refund(self, charge: str | None) -> None:
            if charge is None:
                return
            self.bank.refund(charge)

    # An ordinary error is enough to show it.
    return LooksUp if fixed else Saga, paid(), ["error-after charge"], {"kinds": PLAIN_FAULTS}


def an_undo_by_its_own_key(fixed):
    @saga
    class Saga(Pay):
        @compensate("charge", always=True)
        async def refund(self, ctx: Context) -> None:
            self.bank.refund(ctx.step_key if fixed else ctx.idempotency_key)

    return Saga, paid(), ["cancel during charge"]


def a_lookup_by_the_wrong_key(fixed):
    @saga
    class Saga(LooksUp):
        @lookup("charge")
        async def find(self, ctx: Context) -> str:
            return self.found(ctx.step_key if fixed else ctx.run_id)

    return Saga, paid(), ["timeout-after charge"]


def a_lookup_that_always_says_yes(fixed):
    @saga
    class Saga(LooksUp):
        @lookup("charge")
        async def find(self, ctx: Context) -> str:
            return self.found(ctx.step_key) if fixed else f"{ctx.step_key}/0"

    return Saga, paid(), ["timeout-before charge"]


def a_lookup_that_returns_none_for_no(fixed):
    @saga
    class Saga(LooksUp):
        @lookup("charge")
        async def find(self, ctx: Context) -> str:
            return self.found(ctx.step_key) if fixed else next(iter(self.bank.charges), None)

    return Saga, paid(), ["timeout-before charge"]


def a_lookup_that_makes_up_its_result(fixed):
    @saga
    class Saga(LooksUp):
        @lookup("charge")
        async def find(self, ctx: Context) -> str:
            charge = self.found(ctx.step_key)
            return charge if fixed else "some charge"

    return Saga, paid(), ["cancel during charge", "timeout-after charge"]


def a_lookup_that_is_not_retried(fixed):
    @saga
    class Saga(LooksUp):
        @lookup("charge")
        @retry(2 if fixed else 1, on=KeyError)
        def find(self, ctx: Context) -> str:
            return self.found(ctx.step_key)

    return Saga, paid(), ["timeout-before charge", "lookup-fails charge"]


def a_lookup_that_can_be_asked_only_once(fixed):
    @saga
    class Saga(LooksUp):
        asked = False

        @lookup("charge")
        async def find(self, ctx: Context) -> str:
            if self.asked and not fixed:
                raise Reject("no news")
            self.asked = bool(self.bank.charges)
            return self.found(ctx.step_key)

    return Saga, paid(), ["timeout-after charge", "lookup-twice charge"]


def a_lookup_that_never_asks_about_a_wait(fixed):
    @saga
    class Saga(LooksUp):
        @step(order=1, wait=Wait(str, timeout=60))
        async def charge(self) -> None: ...

        @lookup("charge")
        async def find(self, ctx: Context) -> str:
            return self.found(ctx.step_key if fixed else "nothing")

    answers = {"charge": lambda instance, ctx: instance.bank.charge(ctx.idempotency_key)}
    return Saga, paid(), ["lost-answer answer to charge"], {"answers": answers}


def a_request_that_lands_after_a_later_step(fixed):
    @saga
    class Saga(Pay):
        def __init__(self):
            self.bank, self.ticket = Bank(), {}

        @step(order=2, settle=30)
        @retry(2)
        async def open(self) -> None:
            if not (fixed and self.ticket):
                self.ticket.update(status="open")

        @step(order=3)
        async def close(self) -> None:
            self.ticket.update(status="closed")

    def check(instance, run):
        assert run.status != "completed" or instance.ticket == {"status": "closed"}

    return Saga, check, ["timeout-in-flight open", "a timer ahead of request of open"]


def an_error_in_rejects_that_comes_after_the_effect(fixed):
    @saga
    class Saga(LooksUp):
        @step(order=1, rejects=PermissionError if fixed else OSError)
        async def charge(self, ctx: Context) -> str:
            self.bank.charge(ctx.idempotency_key)
            raise OSError("502 Bad Gateway")

    return Saga, paid(), []


def an_undo_that_requires_the_result(fixed):
    @saga
    class Saga(Pay):
        @compensate("charge")
        async def refund(self, charge: str | None if fixed else str) -> None:
            self.bank.refund_all()

    return Saga, paid(), ["timeout-before charge"]


def an_undo_that_is_skipped_after_an_error(fixed):
    @saga
    class Saga(Pay):
        @compensate("charge", always=fixed)
        async def refund(self) -> None:
            self.bank.refund_all()

    return Saga, paid(), ["error-after charge"]


def an_undo_that_is_not_retried(fixed):
    @saga
    class Saga(Pay):
        @compensate("charge", always=True)
        @retry(2 if fixed else 1, on=KeyError)
        async def refund(self) -> None:
            self.bank.refund_all()

    return Saga, paid(), ["cancel during charge", "undo-fails charge"]


def a_last_step_whose_undo_does_nothing(fixed):
    @saga
    class Saga(Pay):
        @step(order=9)
        async def confirm(self) -> None:
            self.tips.charge("tip")

        @compensate("confirm", always=True)
        async def unconfirm(self, ctx: Context) -> None:
            if fixed or ctx.error.step is not None:
                self.tips.refund_all()

        def __init__(self):
            self.bank, self.tips = Bank(), Bank()

    def check(instance, run):
        assert instance.tips.taken == instance.bank.taken

    return Saga, check, ["cancel during confirm"]


def a_lost_update_between_parallel_steps(fixed):
    @saga
    class Saga:
        def __init__(self):
            self.row, self.lock = {"tags": frozenset()}, anyio.Lock()

        async def tag(self, tag):
            async with self.lock if fixed else anyio.Lock():
                tags = self.row["tags"]
                await anyio.lowlevel.checkpoint()
                self.row["tags"] = tags | {tag}

        @step(order=1)
        async def red(self) -> None:
            await self.tag("red")

        @step(order=1)
        async def blue(self) -> None:
            await self.tag("blue")

    def check(instance, run):
        assert run.status != "completed" or instance.row["tags"] == {"red", "blue"}

    return Saga, check, ["blue ahead of red #3"]


def a_step_that_counts_on_its_neighbour_going_first(fixed):
    @saga
    class Saga(Pay):
        @step(order=2 if fixed else 1)
        def receipt(self) -> int:
            return self.bank.taken

    def check(instance, run):
        assert run.status != "completed" or run.results["receipt"] == 1

    return Saga, check, ["receipt ahead of charge"]


def items_that_share_a_key(fixed):
    @saga
    class Saga(Pay):
        @step(order=1, each=lambda: ["a", "b"])
        async def charge(self, item: str, ctx: Context) -> str:
            return self.bank.charge(ctx.idempotency_key if fixed else ctx.run_id)

    return Saga, paid(2), []


def an_undo_that_forgets_a_late_answer(fixed):
    @saga
    class Saga(Pay):
        def __init__(self):
            self.bank, self.seen = Bank(), set()

        @step(order=1, wait=Wait(str, timeout=60))
        async def charge(self) -> None: ...

        @compensate("charge")
        async def refund(self, charge: str | None, ctx: Context) -> None:
            key = ctx.idempotency_key if fixed else ctx.run_id
            if key not in self.seen:
                self.seen.add(key)
                self.bank.refund_all()

    answers = {"charge": lambda instance: instance.bank.charge("remote")}
    return Saga, paid(), ["late answer to charge"], {"answers": answers}


def a_step_that_cannot_run_again_after_a_resume(fixed):
    @saga
    class Saga(Pay):
        def __init__(self):
            self.bank, self.seen = Bank(), set()

        @step(order=0)
        @checkpoint
        async def draft(self) -> None: ...

        @step(order=1)
        async def charge(self, ctx: Context) -> str:
            key = ctx.idempotency_key if fixed else ctx.run_id
            if key not in self.seen:
                self.seen.add(key)
                self.bank.charge(key)
            return key

    return Saga, paid(), ["timeout-after charge"]


def a_checkpoint_that_is_never_undone(fixed):
    @saga
    class Saga(Pay):
        @step(order=1)
        @checkpoint
        async def charge(self) -> str:
            return self.bank.charge("once")

        @compensate("charge")
        async def refund(self, charge: str | None, ctx: Context) -> None:
            if fixed or ctx.error.step != "confirm":
                self.bank.refund_all()

    return Saga, paid(), ["reject confirm", "cancel when suspended"]


def a_step_past_the_pivot_that_is_not_retried(fixed):
    @saga
    class Saga(Pay):
        @step(order=2, pivot=True)
        @retry(3)
        async def ship(self) -> None: ...

        @step(order=9)
        @retry(None if fixed else 1)
        async def confirm(self) -> None: ...

    return Saga, paid(), ["timeout-before confirm"]


def an_optional_step_whose_effect_stays(fixed):
    @saga
    class Saga(Pay):
        @step(order=2, optional=True, when=lambda: True)
        async def tip(self) -> str:
            return self.bank.charge("tip")

        @compensate("tip")
        async def untip(self, tip: str | None) -> None:
            self.bank.refund("tip" if fixed else tip)

    def check(instance, run):
        paid(1 + bool(run.results.get("tip")))(instance, run)

    return Saga, check, ["timeout-after tip"]


def an_undo_that_skips_a_deadline(fixed):
    @saga
    @timeout(600)
    class Saga(Pay):
        @step(order=2, delay=60)
        async def remind(self) -> None: ...

        @compensate("charge")
        async def refund(self, charge: str | None, ctx: Context) -> None:
            if fixed or "deadline" not in ctx.error.message:
                self.bank.refund_all()

    return Saga, paid(), ["deadline of Saga during charge"]


def a_child_that_is_not_undone(fixed):
    @saga
    class Child(Pay):
        def __init__(self, bank):
            self.bank = bank

        @compensate("charge")
        async def refund(self, charge: str | None, ctx: Context) -> None:
            if fixed or ctx.error.type != "Reverted":
                self.bank.refund_all()

    @saga
    class Saga:
        def __init__(self):
            self.bank = Bank()

        @step(saga=Child)
        async def pay(self) -> None: ...

        @step
        async def ship(self) -> None: ...

    options = {"services": lambda instance: [Child(instance.bank)]}
    return Saga, paid(), ["cancel during ship"], options


def a_step_that_rejects_after_its_effect(fixed):
    @saga
    class Saga(Pay):
        @step(order=1)
        async def charge(self) -> str:
            if not fixed:
                self.bank.charge("fee")
            raise Reject("over the limit")

    return Saga, paid(), []


PLANTED = [value for name, value in globals().items() if name.startswith(("a_", "an_", "items_"))]


def unpack(planted, fixed):
    cls, check, replay, *options = planted(fixed)
    return (cls, None, check), dict(*options), replay


@pytest.mark.parametrize("planted", PLANTED)
async def test_the_fault_is_found_by_its_shortest_schedule_which_replays(planted):
    arguments, options, replay = unpack(planted, False)
    with pytest.raises(VerificationError) as found:
        await verify(*arguments, **options)
    assert found.value.replay == replay
    with pytest.raises(VerificationError, match="failed in case 1\\.") as again:
        await verify(*arguments, **options, replay=replay)
    assert str(again.value).split("\n\n")[1:3] == str(found.value).split("\n\n")[1:3]


@pytest.mark.parametrize("planted", PLANTED)
def test_the_corrected_saga_passes(planted):
    arguments, options, _ = unpack(planted, True)
    report = verify_blocking(*arguments, **options)
    assert report.cases > 10
    assert not report.bounded
