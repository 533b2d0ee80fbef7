"""Tool output of the usual kinds, and reading the marks in what is shown of it."""

import re

MARK = re.compile(r'\[[^\[\]\n]*: recall_output\((\d+)(?:, (\d+), (\d+))?(?:, "(chars)")?\)\]')


def marks(shown):
    """The arguments of recall_output that each mark gives."""
    names = "id", "start", "end", "unit"
    return [
        {n: v if n == "unit" else int(v) for n, v in zip(names, found, strict=True) if v}
        for found in MARK.findall(shown)
    ]


def log(lines=400, middle="ERROR disk /dev/sdb is full"):
    said = [f"2026-01-01 10:00:00 INFO worker finished job {n}" for n in range(lines)]
    return "\n".join([*said[: lines // 2], middle, *said[lines // 2 :], "Done.\n"])


def source(functions=12, changed=None):
    return "".join(
        f"def step_{n}(value):\n"
        + "".join(f"    value = value * {n} + offset_of({k})\n" for k in range(6))
        + f"    return {'None' if n == changed else f'value + {n}'}\n\n"
        for n in range(functions)
    )


def numbered(text, first=1):
    return "".join(f"{n:6}\t{line}\n" for n, line in enumerate(text.splitlines(), first))
