"""A DBOS workflow of one step, on SQLite set to WAL, which is quicker than its default."""

import asyncio
import sqlite3
from contextlib import closing

import timing
from dbos import DBOS
from timing import CROWD, LINE, measure, measure_blocking

with closing(sqlite3.connect("dbos.db")) as db:
    db.execute("PRAGMA journal_mode = WAL")
    assert db.execute("PRAGMA synchronous").fetchone() == (2,), "This SQLite does not fsync."

DBOS(config={"name": "bench", "system_database_url": "sqlite:///dbos.db", "log_level": "ERROR"})


@DBOS.step()
def step(prompt):
    return "ok"


@DBOS.workflow()
def workflow(prompt):
    assert step(prompt) == "ok"


@DBOS.step()
async def async_step(prompt):
    return "ok"


@DBOS.workflow()
async def async_workflow(prompt):
    assert await async_step(prompt) == "ok"


async def main():
    await measure("lifecycle/async", async_workflow, LINE)
    await measure("crowd of lifecycles/async", async_workflow, LINE, CROWD)


DBOS.launch()
measure_blocking("lifecycle/blocking", workflow, LINE)
measure_blocking("crowd of lifecycles/blocking", workflow, LINE, CROWD)
asyncio.run(main())
DBOS.destroy()
timing.report()
