"""Finding whom a post addresses."""

import re
from collections.abc import Sequence

EVERYONE = "all"

_TOKEN = re.compile(
    r"""
      ```.*?(?:```|\Z) | ~~~.*?(?:~~~|\Z) | ``[^\n]*?`` | `[^`\n]*`    # code
    | ://\S+                                                          # the rest of a URL
    | (?<![a-z0-9@]) [@\uff20] (?P<name>[a-z0-9][a-z0-9_-]*+)
      (?![./@][a-z0-9])                                               # not a domain or a package
    """,
    re.ASCII | re.DOTALL | re.IGNORECASE | re.VERBOSE,
)


def find(text: str, members: Sequence[str]) -> tuple[list[str], list[str]]:
    """The members that are mentioned, once each and in order, and then the other names."""
    known: dict[str, None] = {}
    unknown: dict[str, None] = {}
    for token in _TOKEN.finditer(text):
        if (name := (token["name"] or "").lower()) not in members:
            name = name.rstrip("-_")  # A dash, or the end of emphasis.
        if name in members:
            known[name] = None
        elif name == EVERYONE:
            known |= dict.fromkeys(members)
        elif name[:1].isalpha():  # "@3pm" is a time.
            unknown[name] = None
    return list(known), list(unknown)
