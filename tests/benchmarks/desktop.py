"""The live desktop at 1920x1080, over TLS: python -m tests.benchmarks.desktop [SECONDS]

The X server, the program that changes the screen, the agent and the viewer share this machine.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import aclosing, contextmanager
from itertools import count
from pathlib import Path

import anyio

from botledger.adapters.remote import RemoteComputers
from botledger.application.ports.computer import Input
from tests.support.desktop import Agent, Relay, Screen

WIDTH, HEIGHT = 1920, 1080
WARM_UP_S = 1.5

# A screen full of text, which scrolls by a line and a letter 60 times a second.
PAINTER = f"""
import itertools, random, string, sys, time
from Xlib.display import Display

x = Display()
screen, rows, chance = x.screen(), range(13, {HEIGHT} + 130, 13), random.Random(0)
page = screen.root.create_pixmap({WIDTH} + 60, {HEIGHT} + 130, 24)
page.fill_rectangle(page.create_gc(foreground=0xFFFFFF), 0, 0, {WIDTH} + 60, {HEIGHT} + 130)
ink = page.create_gc(foreground=0, background=0xFFFFFF, graphics_exposures=False)
for y, left in itertools.product(rows, (0, 990)):
    text = "".join(chance.choices(string.ascii_lowercase + " " * 6, k=165))
    page.image_text(ink, left, y, text.encode())
for n in itertools.count():
    began = time.monotonic()
    screen.root.copy_area(ink, page, n % 10 * 6, n % 10 * 13, {WIDTH}, {HEIGHT}, 0, 0)
    x.sync()
    if n == 0:
        print(flush=True)
    time.sleep(max(0, began + float(sys.argv[1]) - time.monotonic()))
"""


@contextmanager
def painting(screen, every_s):
    command = [sys.executable, "-c", PAINTER, str(every_s)]
    with subprocess.Popen(command, env=screen.env, stdout=subprocess.PIPE) as painter:
        try:
            assert painter.stdout.readline()
            yield
        finally:
            painter.kill()


def cpu_s(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


async def measure(agent, relay, seconds, with_input):
    frames, acks = [], []

    async def watch():
        while True:
            frames.append(sum(p.width * p.height for p in (await desktop.frame()).patches))

    async def move():
        await desktop.take_control(human=True)
        for id in count(1):
            began = time.perf_counter()
            await desktop.send(id, Input("move", id % WIDTH, 500))
            acks.append(1000 * (time.perf_counter() - began))
            await anyio.sleep(0.03)

    desktop = await RemoteComputers().desktop(relay.link)
    async with aclosing(desktop), anyio.create_task_group() as tasks:
        for job in (watch, move) if with_input else (watch,):
            tasks.start_soon(job)
        await anyio.sleep(WARM_UP_S)
        frames.clear()
        acks.clear()
        received, cpu, began = relay.received, cpu_s(agent.child), time.perf_counter()
        await anyio.sleep(seconds)
        took = time.perf_counter() - began
        cuts = statistics.quantiles(acks, n=20) if acks else None
        row = (
            f"{len(frames) / took:.1f}",
            f"{statistics.mean(frames or [0]) / (WIDTH * HEIGHT):.0%}",
            f"{(relay.received - received) / took / 1000:,.2f}",
            f"{cuts[9]:.1f} / {cuts[18]:.1f} of {len(acks)}" if cuts else "",
            f"{(cpu_s(agent.child) - cpu) / took:.0%}",
        )
        tasks.cancel_scope.cancel()
    return row


def main(seconds):
    print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f} before the run.\n")
    print("| Screen | Delay | Frames/s | Area | kB/s | Ack ms, p50 / p95 | Agent's CPU |")
    print("|---" * 7 + "|")
    with (
        tempfile.TemporaryDirectory() as folder,
        Screen(WIDTH, HEIGHT) as screen,
        Agent(folder, screen) as agent,
    ):
        for name, delay_s in (("Changing", 0), ("Changing", 0.1), ("Still", 0)):
            moving = name == "Changing"
            with painting(screen, 1 / 60 if moving else 3600), Relay(agent, delay_s) as relay:
                row = anyio.run(measure, agent, relay, seconds, moving)
            print("|", " | ".join((name, f"{1000 * delay_s:g} ms", *row)), "|", flush=True)


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 8)
