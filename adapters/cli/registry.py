"""Every command, by section: its name, where it is under `commands/`, and what it does.

The place is "module:function" or, for a command with subcommands, "module:app", which is a
`cyclopts.App` of the same name. Nothing is imported until it is called.
"""

SECTIONS: dict[str, dict[str, tuple[str, str]]] = {
    "Money": {
        "spend": ("money:spend", "Show what is spent and held."),
        "limit": ("money:limit", "Set or lift spending limits."),
    },
    "The log": {
        "audit": ("audit:app", "Export, verify, replay and explain the log, or erase text."),
    },
}

COMMANDS = {name: entry for section in SECTIONS.values() for name, entry in section.items()}

COMMON = """\
Every command takes:
  --home DIR  The ledger's folder. Default: BOTLEDGER_HOME, or your data folder.
  --json      Print one JSON value, and ask nothing.
"""


def overview() -> str:
    """The first page of help, which is plain text so that it appears at once."""
    lines = [
        "Usage: botledger COMMAND [OPTIONS]",
        "",
        "Send LLM work to the cheapest good-enough route, under a cap that holds.",
    ]
    for title, commands in SECTIONS.items():
        lines += ["", f"{title}:"]
        lines += [f"  {name:<10}  {summary}" for name, (_, summary) in commands.items()]
    return "\n".join([*lines, "", COMMON, "`botledger COMMAND --help` says more."])
