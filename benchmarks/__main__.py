"""The checkout workload: axil beside DBOS on SQLite, and beside sagaz in memory."""

from benchmarks.harness import AXIL, AXIL_USUAL, Contender, compare, parser
from benchmarks.stores import MEMORY, SQLITE

DBOS_ASYNC = Contender("dbos", "benchmarks.contenders.with_dbos:open_async", "async")
DBOS_THREADS = Contender("dbos", "benchmarks.contenders.with_dbos:open_threads", "threads")
SAGAZ = Contender("sagaz", "benchmarks.contenders.with_sagaz:open")

if __name__ == "__main__":
    options = parser(__doc__).parse_args()
    compare(SQLITE, [AXIL, AXIL_USUAL, DBOS_ASYNC, DBOS_THREADS], options)
    compare(MEMORY, [AXIL, AXIL_USUAL, SAGAZ], options)
