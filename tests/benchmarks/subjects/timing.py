"""The stopwatch that every subject shares. It needs only the standard library.

A subject is a script. It is given a `Job` as JSON, and prints its figures as JSON.
"""

import asyncio
import json
import resource
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from time import perf_counter, process_time
from typing import NamedTuple

CROWD = 64
LINE = "Summarise why the shipment was late."
PAGE = LINE + " The carrier collected the pallets on Monday, and the depot held them two days." * 55
"""4.4 KB."""
RATES = {"input": 3, "output": 15}
USAGE = (1100, 20)
CALL_USD = 0.0036


class Job(NamedTuple):
    seconds: float
    """How long each case runs."""
    quick_url: str
    slow_url: str
    """Answers after 20 ms, so that a crowd's calls overlap."""
    long_url: str
    """Answers in 200 chunks."""


job = Job(**json.loads(sys.argv[1]))
figures = {}
_numbers = count()
_began = perf_counter()


def mark(name):
    """Note the time since this module was imported, and the most memory used so far."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    figures[name] = {"s": perf_counter() - _began, "mb": megabytes}


def prompts(text, seconds):
    """At least one, and no two alike, so that no cache can help."""
    end = perf_counter() + seconds
    yield f"Order {next(_numbers)}. {text}"
    while perf_counter() < end:
        yield f"Order {next(_numbers)}. {text}"


@contextmanager
def timed(name):
    """One call for each prompt that is drawn. CPU time is that of all threads."""
    first, wall, cpu = next(_numbers), perf_counter(), process_time()
    yield
    wall, cpu, calls = perf_counter() - wall, process_time() - cpu, next(_numbers) - first - 1
    figures[name] = {"cpu_ms": 1000 * cpu / calls, "per_s": calls / wall}


async def measure(name, call, text, callers=1, settle=None):
    """`settle` waits for the work that calls leave in the background."""

    async def caller(seconds):
        for prompt in prompts(text, seconds):
            await call(prompt)

    async def run(seconds):
        await asyncio.gather(*(caller(seconds) for _ in range(callers)))
        if settle:
            await settle()

    await run(job.seconds / 10)  # Opens the connections.
    with timed(name):
        await run(job.seconds)


def measure_blocking(name, call, text, callers=1):
    def caller(seconds):
        for prompt in prompts(text, seconds):
            call(prompt)

    with ThreadPoolExecutor(callers) as pool:
        list(pool.map(caller, [job.seconds / 10] * callers))
        with timed(name):
            list(pool.map(caller, [job.seconds] * callers))


def report():
    print(json.dumps(figures), flush=True)
