"""Kill real processes at random while they run, submit and work, then check the promises.

    python -m tests.soak.soak --store postgres --kills 200

The witnesses are outside the ledger: what each process printed before it died, and the stand-in's
own requests and bill. The cap rises a little with each kill, so that it binds all along.
"""

import argparse
import json
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from decimal import Decimal
from pathlib import Path

import botledger
from tests.support.postgres import Server, find_programs
from tests.support.standin import StandIn, Tokens

ROLES = ("run", "run", "submit", "worker", "worker")
CALL = Decimal("0.01")
"""Each call's hold and its cost, so that one call too many shows in the bill."""
STEP = 8 * CALL


class Actor:
    def __init__(self, role, folder, settings, seed):
        self.role, self._said = role, folder / f"{seed}.said"
        arguments = role, folder, json.dumps(settings), str(seed)
        with self._said.open("wb") as said:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "tests.soak.actor", *arguments],
                cwd=Path(__file__).parents[2],
                stdout=said,
            )

    def wait_until_open(self):
        deadline = time.monotonic() + 120
        while not self._said.stat().st_size:
            assert self._process.poll() is None, f"A {self.role} process could not open."
            assert time.monotonic() < deadline
            time.sleep(0.01)

    def kill(self):
        self._process.kill()
        return self._process.wait()

    def acknowledged(self):
        return [line.split() for line in self._said.read_text().split("\n")[1:-1]]


def soak(folder, url, kills, seed=0):
    with StandIn(usage=Tokens(10, 100), rates={"input": 0, "output": 100}, latency=0.1) as vendor:
        route = {
            "provider": "openai-chat",
            "model": "m",
            "base_url": vendor.base_url(),
            "price": vendor.rates,
            "max_output_tokens": 100,
        }
        settings = {"routes": {"paid": route}, **({"store": url} if url else {})}
        with botledger.open_sync(folder, settings=settings) as ledger:
            actors, cap, bound = _kill(ledger, vendor, folder, settings, kills, random.Random(seed))
            _spend_the_rest(ledger)
            told = [task for actor in actors for task in actor.acknowledged()]
            return {"kills": kills, "kills_at_cap": bound, **_check(ledger, vendor, told, cap)}


def _kill(ledger, vendor, folder, settings, kills, chance):
    cap, bound, actors = STEP, 0, []
    ledger.set_limits(monthly_usd=cap)
    with ExitStack() as stack:

        def start(role):
            actors.append(Actor(role, folder, settings, chance.getrandbits(64)))
            stack.callback(actors[-1].kill)
            return actors[-1]

        live = [start(role) for role in ROLES]
        for _ in range(kills):
            victim = live.pop(chance.randrange(len(live)))
            victim.wait_until_open()
            assert vendor.bill <= cap, f"The bill is ${vendor.bill}, and the cap ${cap}."
            month = ledger.spend().month
            bound += month.spent_usd + month.held_usd == cap
            cap += STEP
            ledger.set_limits(monthly_usd=cap)
            time.sleep(chance.uniform(0, 0.3))
            assert victim.kill() == -signal.SIGKILL, f"A {victim.role} process ended by itself."
            live.append(start(victim.role))
    return actors, cap, bound


def _spend_the_rest(ledger):
    """Use up whatever room the ledger believes is left, and let the dead be found."""
    deadline = time.monotonic() + 120
    with ledger.worker() as worker:
        while time.monotonic() < deadline:
            try:
                ledger.run(f"last-{time.monotonic_ns()}")
            except botledger.BudgetExceeded:
                worker.idle()
                if not ledger.tasks(status="running").total:
                    return
    raise AssertionError("The ledger did not come to rest.")


def _check(ledger, vendor, told, cap):
    sent = Counter(request.body["messages"][-1]["content"] for request in vendor.requests)
    assert max(sent.values()) == 1, f"Sent twice: {sent.most_common(3)}"
    for key, id, state in told:
        found = ledger.find(key)
        assert found.id == id, f"Key {key} gave two tasks."
        if state == "succeeded":
            assert (found.text, found.cost_usd, sent[key]) == (vendor.answer, CALL, 1), key
    for key in (key for key in sent if not key.startswith("last-")):
        found = ledger.find(key)
        assert (found.cost_usd or 0) + found.held_usd == CALL, f"{key} was sent, and not counted."
    spend = ledger.spend()
    assert spend.total_usd <= vendor.bill <= spend.total_usd + spend.held_usd == cap
    verdict = ledger.audit.verify()
    assert verdict.ok, verdict
    return {
        "acknowledged": len({id for _, id, _ in told}),
        "requests": len(sent),
        "unknown": spend.unknown_calls,
        "cap_usd": cap,
        "bill_usd": vendor.bill,
        "spent_usd": spend.total_usd,
        "held_usd": spend.held_usd,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--store", choices=("sqlite", "postgres"), default="sqlite")
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with ExitStack() as stack:
        folder, url = Path(stack.enter_context(tempfile.TemporaryDirectory())), None
        if options.store == "postgres":
            programs = find_programs() or sys.exit("PostgreSQL is not installed.")
            url = stack.enter_context(Server(programs)).new_database()
        print(json.dumps(soak(folder, url, options.kills, options.seed), default=str))


if __name__ == "__main__":
    main()
