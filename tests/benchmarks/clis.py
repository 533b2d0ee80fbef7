"""What a managed run adds to a tool's own time, and how long detection takes.

    python -m tests.benchmarks.clis

The tools are scripts, so that their own time is small and steady. No real one is run.
"""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

import anyio

import botledger
from botledger.adapters.clis import survey
from botledger.adapters.clis.registry import BUILT_IN
from botledger.application.settings import Settings
from tests.support.clis import ask, connect, prints, script

RUNS = 200
ANSWER = {"type": "item.completed", "item": {"type": "agent_message", "text": "Done."}}
END = {"type": "turn.completed", "usage": {"input_tokens": 10, "output_tokens": 5}}


async def timed(act, runs=RUNS):
    took = []
    for _ in range(runs):
        start = time.perf_counter()
        await act()
        took.append(1000 * (time.perf_counter() - start))
    return took


async def overhead(folder):
    command = script(folder / "tool", prints(ANSWER, END))
    provider = connect("codex", command=command)
    route = {"provider": "codex", "command": command, "ceiling_usd": 1}

    async def bare():
        subprocess.run([command], input=b"Hello", capture_output=True, check=True)

    own = median(await timed(bare))
    print(f"The tool alone: {own:.1f} ms")
    async with botledger.open(folder / "home", settings={"routes": {"coder": route}}) as ledger:

        async def whole():
            assert (await ledger.run("Hello", route="coder")).text == "Done."

        for name, act in (("the provider", lambda: ask(provider)), ("ledger.run", whole)):
            took = await timed(act)
            middle, slow = median(took) - own, quantiles(took, n=20)[-1] - own
            print(f"Added by {name}: median {middle:.1f} ms, 95th percentile {slow:.1f} ms")


async def volume(folder):
    line = json.dumps({"type": "item.completed", "item": {"type": "command", "output": "x" * 150}})
    for events in (20_000, 200_000):
        body = f"yes '{line}' | head -n {events}\n{prints(ANSWER, END)}"
        provider, start = (
            connect("codex", command=script(folder / "tool", body)),
            time.process_time(),
        )
        assert (await ask(provider)).text == "Done."
        print(f"{events:,} events: {time.process_time() - start:.2f} s of CPU")


async def detection(folder):
    for cli in BUILT_IN:
        script(folder / "bin" / cli.program, f"{shutil.which('sleep')} 0.5; echo 1.2.3")
    os.environ["PATH"] = str(folder / "bin")
    [took] = await timed(lambda: survey.survey(Settings()), runs=1)
    questions = sum(1 + bool(cli.login) for cli in BUILT_IN)
    print(f"Detecting {len(BUILT_IN)} tools, {questions} answers of 500 ms each: {took:.0f} ms")


async def main():
    with TemporaryDirectory() as folder:
        for measure in (overhead, volume, detection):
            await measure(Path(folder))


if __name__ == "__main__":
    anyio.run(main)
