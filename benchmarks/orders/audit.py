"""Compares what each run says with the books of the services that it called."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import axil
from benchmarks.orders.mocks import SERVICES, Record


@dataclass
class Claim:
    """What a run tells its user."""

    status: str
    results: dict[str, int] = field(default_factory=dict)
    """The id of the record that each completed step returned."""
    named: set[str] = field(default_factory=set)
    """The steps that the run names as unconfirmed, stuck or owed."""

    @classmethod
    def of(cls, run: axil.Run) -> "Claim":
        stuck = [name for name, step in run.steps.items() if step.status == "stuck"]
        results = {name: result.id for name, result in run.results.items()}
        return cls(run.status.value, results, {*run.unconfirmed, *stuck, *run.owed})


def audit(claims: dict[str, Claim], records: list[Record]) -> dict[str, list[str]]:
    """What is wrong, by order. A run has the id of its order."""
    by_order = defaultdict(list)
    for record in records:
        by_order[record.order].append(record)
    found = {order: [*_faults(claims.get(order), by_order[order])] for order in claims | by_order}
    return {order: faults for order, faults in found.items() if faults}


def _faults(claim: Claim | None, records: list[Record]) -> Iterator[str]:
    if claim is None:
        yield "has effects, but no run"
        return
    if claim.status not in ("completed", "compensated", "stuck"):
        yield f"never came to rest, and is {claim.status}"
        return
    for step, service in SERVICES.items():
        made = [record for record in records if record.service == service]
        live = [record.id for record in made if not record.undos]
        if claim.status == "completed":
            right = live == [claim.results[step]]
        else:
            right = not live or (claim.status == "stuck" and step in claim.named)
        if not right:
            yield f"is {claim.status}, with the live {service} {live}"
        if len(made) > 1:
            yield f"made {len(made)} {service}"
        if any(len(record.undos) > 1 for record in made):
            yield f"had one of its {service} undone twice"
