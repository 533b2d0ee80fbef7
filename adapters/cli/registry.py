"""Every command, by section: its name, where it is under `commands/`, and what it does.

The place is "module:function" or, for a command with subcommands, "module:app", which is a
`cyclopts.App` of the same name. Nothing is imported until it is called.
"""

SECTIONS: dict[str, dict[str, tuple[str, str]]] = {
    "Setting up": {
        "init": ("setup:init", "Write a starter settings file, or add a provider's routes."),
        "routes": ("setup:routes", "List the routes and their prices."),
        "tools": ("tools:app", "List, install or open the vendors' coding CLIs."),
        "templates": ("setup:templates", "List the team templates, or print one to edit."),
    },
    "Doing work": {
        "plan": ("work:plan", "Show what would be done, and what it could cost."),
        "run": ("work:run", "Plan a task, ask before spending, and run it."),
        "confirm": ("work:confirm", "Run a plan that was saved earlier."),
        "submit": ("work:submit", "Queue a task for a worker."),
        "worker": ("steering:worker", "Run submitted tasks."),
    },
    "Tasks": {
        "tasks": ("history:tasks", "List and search tasks."),
        "show": ("history:show", "Show a task, its receipts and its answer."),
        "attention": ("history:attention", "List what waits for a person."),
        "wait": ("steering:wait", "Wait for a task to end."),
        "cancel": ("steering:cancel", "Ask a task to stop."),
        "retry": ("steering:retry", "Run a task that did not succeed again."),
        "reconcile": ("steering:reconcile", "Record what became of unknown calls."),
    },
    "Changes": {
        "diff": ("changes:diff", "Show what a task in edit mode changed."),
        "apply": ("changes:apply", "Write a task's changes into your checkout."),
        "discard": ("changes:discard", "Give up a task's changes."),
    },
    "Bots": {
        "bot": ("bots:app", "Make Bots, set what they may do, and read their chats."),
        "chat": ("chat:chat", "Talk with a Bot, or send it one message."),
        "cards": ("chat:cards", "List the approvals and questions that Bots wait for."),
        "approve": ("chat:approve", "Allow the call on a card."),
        "answer": ("chat:answer", "Answer the question on a card."),
        "deny": ("chat:deny", "Refuse a card."),
        "resume": ("chat:resume", "Go on with a Bot's turn here."),
        "schedule": ("schedules:app", "Give a Bot or a group a task on a schedule."),
        "group": ("groups:group", "Make groups of Bots, post to them, and read what they said."),
        "goal": ("groups:goal", "Give a group a goal in stages, and steer it."),
        "memory": ("memory:app", "Edit what Bots remember, and decide on their proposals."),
        "connector": ("connectors:connector", "See what MCP servers offer, and grant their tools."),
        "credential": ("connectors:credential", "Enter, list and delete connectors' secrets."),
        "library": ("library:app", "Put, get and search a Bot's private files."),
    },
    "Computers": {
        "agent": ("agent:app", "Let a ledger elsewhere use this computer."),
        "computer": ("computers:computer", "Pair computers, grant them to Bots, and work on them."),
        "routine": ("computers:routine", "List, replay and delete a Bot's desktop routines."),
    },
    "Money": {
        "spend": ("money:spend", "Show what is spent and held."),
        "savings": ("savings:savings", "Show what trimming saved, less what it cost."),
        "limit": ("money:limit", "Set or lift spending limits."),
    },
    "Learning": {
        "evidence": ("evidence:app", "Import recorded outcomes, and score or rate tasks."),
        "what-if": ("evidence:what_if", "Estimate past tasks under other presets or prices."),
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
