"""How long `verify` takes to cover a six-step saga with two faults."""

import time

import anyio

from axil import Context, compensate, retry, saga, step
from axil.testing import verify

STEPS = 6


def six_steps(*, attempts, orders):
    """Each step makes one keyed effect after an await, and has a safe compensation."""

    def declare(name, order):
        async def do(self, ctx: Context) -> str:
            await anyio.lowlevel.checkpoint()
            self.effects[name] = ctx.idempotency_key
            return name

        async def undo(self) -> None:
            self.effects.pop(name, None)

        do.__name__, undo.__name__ = name, f"undo_{name}"
        yield name, step(order=order)(retry(attempts)(do))
        yield undo.__name__, compensate(name, always=True)(undo)

    def __init__(self):
        self.effects = {}

    members = dict(pair for n, order in enumerate(orders) for pair in declare(f"step{n}", order))
    return saga(type("Six", (), {"__init__": __init__, **members}))


def check(instance, run):
    assert len(instance.effects) == (STEPS if run.status == "completed" else 0)


SHAPES = {
    "in a row": six_steps(attempts=1, orders=range(STEPS)),
    "in a row, 3 attempts each": six_steps(attempts=3, orders=range(STEPS)),
    "two of them parallel": six_steps(attempts=1, orders=[1, 2, 2, 3, 4, 5]),
}


def main():
    print(f"{'six steps, two faults':28}{'loop':9}{'cases':>7}{'seconds':>9}{'CPU':>7}  search")
    for name, cls in SHAPES.items():
        for backend in ("asyncio", "trio"):
            wall, cpu = time.perf_counter(), time.process_time()
            report = anyio.run(verify, cls, None, check, backend=backend)
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            search = "bounded" if report.bounded else "complete"
            print(f"{name:28}{backend:9}{report.cases:7}{wall:9.2f}{cpu:7.2f}  {search}")


if __name__ == "__main__":
    main()
