"""The bank that `benchmarks.chaos` tests, and the audit of its books.

No table has a unique key but the accounts, so an effect that is doubled shows as two rows.
"""

import random
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from sqlalchemy import text

import axil
from axil import Event, Reject, Wait, compensate, inbox, on_event, outbox, saga, step, transaction

ACCOUNTS, OPENING = 500, 10_000
SCHEMA = f"""
CREATE TABLE accounts AS
    SELECT n AS id, {OPENING} AS cents, 0 AS version FROM generate_series(0, {ACCOUNTS - 1}) AS n;
ALTER TABLE accounts ADD PRIMARY KEY (id);
CREATE TABLE entries (transfer text, kind text, account int, cents int, version int);
CREATE TABLE notices (n serial, account int, version int);
"""
_BOOK = text("""
WITH moved AS (
    UPDATE accounts SET cents = cents + :cents, version = version + 1
    WHERE id = :account AND cents + :cents >= 0 RETURNING version)
INSERT INTO entries SELECT :transfer, :kind, :account, :cents, version FROM moved RETURNING version
""")
_NOTICE = text("INSERT INTO notices (account, version) VALUES (:account, :version)")


@dataclass
class Payment:
    id: str
    payer: int
    payee: int
    cents: int


def _book(payment: Payment, kind: str, account: int, cents: int) -> Event:
    entry = {"transfer": payment.id, "kind": kind, "account": account, "cents": cents}
    if (version := axil.session().scalar(_BOOK, entry)) is None:
        raise Reject("no such account, or too little in it")
    return Event("money.arrived", {"account": account, "version": version}, key=account)


class _Debit:
    @step(order=1)
    @transaction
    def debit(self, payment: Payment) -> None:
        _book(payment, "debit", payment.payer, -payment.cents)

    @compensate("debit")
    @outbox
    def refund(self, payment: Payment) -> Event:
        return _book(payment, "refund", payment.payer, payment.cents)


@saga
class Transfer(_Debit):
    @step(order=2)
    @outbox
    def credit(self, payment: Payment) -> Event:
        return _book(payment, "credit", payment.payee, payment.cents)


@saga
class Wire(_Debit):
    """A transfer that asks a handler to make the credit, and waits for the reply."""

    @step(order=2, wait=Wait(None, success="wire.credited", failure="wire.refused"))
    @outbox
    def credit(self, payment: Payment) -> Event:
        return Event("wire.sent", payment)


class Clerk:
    @inbox
    @outbox
    @on_event("wire.sent")
    def credit(self, payment: Payment) -> list[Event]:
        return [
            _book(payment, "credit", payment.payee, payment.cents),
            Event("wire.credited", None),
        ]

    @inbox
    @on_event("money.arrived")
    def notify(self, notice: dict[str, int]) -> None:
        axil.session().execute(_NOTICE, notice)


def payments(rng: random.Random, count: int) -> list[tuple[type, Payment]]:
    """One transfer in ten is a wire, and about as many go to an account that does not exist."""
    return [
        (
            Wire if n % 10 == 0 else Transfer,
            Payment(
                f"t{n}",
                rng.randrange(ACCOUNTS),
                rng.randrange(ACCOUNTS * 11 // 10),
                rng.randint(1, OPENING // 5),
            ),
        )
        for n in range(count)
    ]


def audit(query: Any, made: list[Payment], compensated: set[str]) -> list[str]:
    """What is wrong with the books, once every run has ended. `query` gives a statement's rows."""
    kinds, balances = defaultdict(list), dict.fromkeys(range(ACCOUNTS), OPENING)
    sent, heard = defaultdict(list), defaultdict(list)
    for transfer, kind, account, cents, version in query("SELECT * FROM entries ORDER BY version"):
        kinds[transfer].append(kind)
        balances[account] += cents
        sent[account] += [version] * (kind != "debit")
    for account, version in query("SELECT account, version FROM notices ORDER BY n"):
        heard[account].append(version)
    faults = []
    for payment in made:
        undone, found = payment.id in compensated, sorted(kinds[payment.id])
        right = [[], ["debit", "refund"]] if undone else [["credit", "debit"]]
        if found not in right or (found and undone and payment.payee < ACCOUNTS):
            status = "compensated" if undone else "completed"
            faults.append(f"{payment} is {status}, with the entries {found}")
    held = dict(query("SELECT id, cents FROM accounts"))
    if held != balances or sum(held.values()) != ACCOUNTS * OPENING:
        faults.append(f"The accounts hold {sum(held.values()):,}, or differ from their entries")
    faults += [
        f"Account {account} sent the events {sent[account]}, and {heard[account]} took effect"
        for account in range(ACCOUNTS)
        if sent[account] != heard[account]
    ]
    return faults
