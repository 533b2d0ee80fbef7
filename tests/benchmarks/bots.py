"""What a Bot's tool loop costs: python tests/benchmarks/bots.py --peers PYTHON

A step is one model call and the tool call that it asks for. A turn of ten steps starts a new
conversation. botledger runs with its defaults: SQLite, every commit fsynced, text stored, a daily
limit, streaming. Pydantic AI's `Agent.run` stores nothing and does not stream, which is its
cheapest way. Each runs in a fresh process, by turns, against one stand-in in a process of its own.
CPU time is that of all threads.

Then one conversation grows by turns of two steps, in a window so large that none is summarised.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import threading
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import process_time

ROOT = Path(__file__).parents[2]
STEPS, WARM_TURNS, TURNS = 10, 3, 30
MARKS = (10, 100, 1000)
ROLE = "You track shipments."


async def locate(order: int, detail: bool = False) -> str:
    """Say where an order is."""
    return f"Order {order} left the depot on Monday, and the carrier expects it on Thursday."


def serve():
    sys.path.insert(0, str(ROOT))
    from tests.support.standin import Says, StandIn

    def answer(request):
        made = len(request.results)
        if made + 1 < int(request.task.split()[-2]):
            return Says(calls=[("locate", {"order": made, "detail": True})])
        assert all("depot" in result.text for result in request.results)
        return "All on time."

    with StandIn(answer=answer, record=False) as server:
        print(server.base_url(), flush=True)
        threading.Event().wait()


async def per_step(turn):
    for number in range(WARM_TURNS + TURNS):
        if number == WARM_TURNS:
            began = process_time()
        assert await turn(number, f"Check the orders in {STEPS} steps") == ("All on time.", STEPS)
    return 1000 * (process_time() - began) / TURNS / STEPS


def opened(url):
    import botledger

    route = {"provider": "openai-chat", "model": "m", "base_url": url, "context_tokens": 10**6}
    route["price"] = {"input": 3, "output": 15}
    settings = {"budget": {"daily_usd": 10**6}, "routes": {"main": route}}
    return botledger.open("home", settings=settings, tools=[botledger.tool(locate, writes=False)])


async def ours(url):
    async def turn(number, text):
        result = await ledger.bots.chat("b", text, chat=f"chat-{number}")
        return result.text, len(result.receipts)

    async with opened(url) as ledger:
        await ledger.bots.create("b", route="main", role=ROLE, tools=["locate"])
        return await per_step(turn)


async def theirs(url):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    async def turn(_, text):
        result = await agent.run(text)
        return result.output, result.usage.requests

    model = OpenAIChatModel("m", provider=OpenAIProvider(base_url=url, api_key="none"))
    agent = Agent(model, instructions=ROLE, tools=[locate])
    return await per_step(turn)


async def growth(url):
    async with opened(url) as ledger:
        await ledger.bots.create("b", route="main", role=ROLE, tools=["locate"])
    empty, rows, costs = stored_bytes(), [], []
    for mark in MARKS:
        async with opened(url) as ledger:
            while len(costs) < mark:
                began = process_time()
                result = await ledger.bots.chat("b", f"Check order {len(costs)} in 2 steps")
                costs.append(1000 * (process_time() - began))
                assert result.text == "All on time.", result
        rows.append((mark, stored_bytes() - empty, median(costs[-9:])))
    return rows


def stored_bytes():
    return sum(path.stat().st_size for path in Path("home").rglob("*") if path.is_file())


def run(python, subject, url):
    """In a fresh process, with an empty folder and none of the user's environment."""
    with TemporaryDirectory() as home:
        command = [python, Path(__file__).absolute(), "--subject", subject.__name__, "--url", url]
        said = subprocess.check_output(command, cwd=home, env={"HOME": home})
    return json.loads(said.splitlines()[-1])


def compare(args, url):
    pythons = {ours: sys.executable} | ({theirs: args.peers} if args.peers else {})
    rounds = [[run(p, subject, url) for subject, p in pythons.items()] for _ in range(args.rounds)]
    middles = []
    for name, costs in zip(("botledger", "Pydantic AI"), zip(*rounds, strict=True), strict=False):
        middles.append(median(costs))
        print(f"{name}: {middles[-1]:.2f} CPU ms a step ({min(costs):.2f} to {max(costs):.2f})")
    if args.peers:
        share = middles[0] / middles[1]
        print(f"Share: {share:.2f}. The target, 0.5, is {'met' if share <= 0.5 else 'MISSED'}.")
    if not args.no_growth:
        for turns, size, cpu_ms in run(sys.executable, growth, url):
            print(f"{turns:,} turns: {size // turns:,} bytes and {cpu_ms:.1f} CPU ms a turn")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=os.path.abspath, help="one with pydantic-ai-slim[openai]")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--no-growth", action="store_true", help="skip the 1,000 turns")
    parser.add_argument("--subject", help=argparse.SUPPRESS)
    parser.add_argument("--url", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.subject == "serve":
        serve()
    elif args.subject:
        subject = {each.__name__: each for each in (ours, theirs, growth)}[args.subject]
        print(json.dumps(asyncio.run(subject(args.url))))
    else:
        command = [sys.executable, __file__, "--subject", "serve"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                compare(args, server.stdout.readline().strip())
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
