"""Searching 100,000 messages, all of one Bot.

python -m tests.benchmarks.search [--home DIR] [--postgres URL]

The chats are made by real turns on a scripted provider. With --home they are kept for the next run.
"""

import argparse
import random
import tempfile
from itertools import accumulate
from statistics import median
from time import perf_counter, process_time

import anyio

import botledger
from botledger.testing import ScriptedProvider
from tests.support.ledgers import parts

TURNS_IN_A_CHAT, AT_ONCE, ROUNDS = 10, 100, 9
LATIN, CYRILLIC = "eeetttaaoooiinnsshhrrdlcumwfgypbvk", "ооееааииннттсрвлкмдпуяызбгч"
HAN = [chr(code) for code in range(0x4E00, 0x5A00)]


class Language:
    """5,000 made-up words, as frequent as Zipf's law says."""

    def __init__(self, dice, letters, longest, space):
        self.words = [
            "".join(dice.choices(letters, k=dice.randint(2, longest))) for _ in range(5000)
        ]
        self._weights = list(accumulate(1 / rank for rank in range(1, 5001)))
        self._dice, self._space = dice, space

    def say(self, length):
        words = self._dice.choices(self.words, cum_weights=self._weights, k=length)
        return self._space.join(words).capitalize()


async def fill(ledger, turns, say):
    async def talk(chat):
        for turn in range(TURNS_IN_A_CHAT):
            rare = " Zebrafish Жираф 麒麟" if (chat % 500, turn) == (0, 0) else ""
            await ledger.bots.chat("b", say(15) + rare, chat=f"chat-{chat}")

    await ledger.bots.create("b", route="main", concurrency=AT_ONCE, live_state=False)
    for first in range(0, turns // TURNS_IN_A_CHAT, AT_ONCE):
        await anyio.gather(*(talk(first + n) for n in range(AT_ONCE)))


async def report(label, search):
    took, cpu = [], process_time()
    for _ in range(ROUNDS):
        began = perf_counter()
        found = await search()
        took.append(1000 * (perf_counter() - began))
    hits = len(found) if isinstance(found, tuple) else found.total
    cpu = 1000 * (process_time() - cpu) / ROUNDS
    spread = f"{min(took):.0f} to {max(took):.0f}"
    print(f"{label}: {median(took):.0f} ms ({spread}), {cpu:.0f} CPU ms, {hits} hits")


async def main(args):
    dice = random.Random(1)
    languages = [
        Language(dice, *each) for each in ((LATIN, 9, " "), (HAN, 2, ""), (CYRILLIC, 9, " "))
    ]

    def say(length):
        return dice.choices(languages, (8, 1, 1))[0].say(length)

    async def answer(call):
        provider.calls.clear()
        return say(60)

    provider = ScriptedProvider(otherwise=answer)
    given = parts(provider)
    given["settings"] |= {"store": args.postgres} if args.postgres else {}
    async with botledger.open(args.home, **given) as ledger:
        if not await ledger.bots.all():
            await fill(ledger, args.messages // 2, say)
        print(f"{2 * (await ledger.tasks()).total:,} messages")
        common, middling = languages[0].words[0].upper(), languages[0].words[999]
        for word in (common, middling, "ZEBRAFISH", "жираф", "麒麟", "quixotic", "essentials"):
            await report(word, lambda word=word: ledger.bots.search("b", word))
        await report("tasks(search=)", lambda: ledger.tasks(search="zebrafish"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        parser = argparse.ArgumentParser(description=__doc__)
        parser.add_argument("--home", default=folder)
        parser.add_argument("--postgres", help="the URL of an empty database")
        parser.add_argument("--messages", type=int, default=100_000)
        anyio.run(main, parser.parse_args())
