"""The options that plan, run and submit share, and what the library is given for them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, cast

from cyclopts import Parameter

from botledger.adapters.cli import inputs, typed
from botledger.application.intake import Options
from botledger.domain.errors import BadInput

Task = Annotated[str | None, Parameter(help='What to do. Default, or "-": standard input.')]
Yes = Annotated[bool, Parameter(alias="-y", help="Do not ask before spending.")]
Key = Annotated[str | None, Parameter(help="The same key gives the same task, and spends once.")]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Order:
    file: Annotated[str | None, Parameter(alias="-f")] = None
    """A file with the task, or with text to put after it. "-" is standard input."""
    system: str | None = None
    """The system prompt."""
    messages: str | None = None
    """A JSON file with the conversation so far: a list of {role, content}."""
    schema: str | None = None
    """A JSON Schema file that the answer must fit."""
    preset: str | None = None
    """economy, balanced (the default) or quality."""
    mode: str | None = None
    """single (the default), team or cascade."""
    route: str | None = None
    """Use exactly this route."""
    effort: str | None = None
    """Reasoning effort: off, minimal, low, medium, high, xhigh or max."""
    cheapest: bool = False
    """Take the cheapest route that meets the quality floor."""
    final_answer: bool = False
    """Ask for a last line with the answer alone, so that a cascade's replies can agree."""
    escalate: bool = False
    """If the answer fails the schema or the review, go on to a better route."""
    review: bool = False
    """Have the strongest route judge the answer, in a call of its own."""
    folder: str | None = None
    """Use a coding CLI, in this folder. Without it, a CLI works in the current directory."""
    edit: bool = False
    """Let a coding CLI change files, in a worktree. Then see diff, apply and discard."""
    billing: str | None = None
    """subscription-first (the default), subscription-only or api-only."""
    max_output_tokens: int | None = None
    """The output limit of each call."""
    max_usd: str | None = None
    """The most that this task may cost, retries included."""
    ceiling_usd: str | None = None
    """Hold this much for each run of a coding CLI, or each call to a route with no price."""
    template: str | None = None
    """Team mode: apply a template, by its name or file, to the task's text."""
    steps: str | None = None
    """Team mode: your own graph, as a JSON or TOML file."""
    pin: list[str] | None = None
    """Team mode: PACKAGE=ROUTE. May be repeated."""
    criteria: list[str] | None = None
    """An acceptance criterion. May be repeated."""
    tenant: str | None = None
    """Charge it to this tenant too."""
    project: str | None = None
    """Charge it to this project too."""
    label: list[str] | None = None
    """NAME=VALUE, to filter and group by. May be repeated."""
    actor: str | None = None
    """Who asks. Default: your user name."""
    timeout: str | None = None
    """How long one call may take, such as 90s. Default: 10m, or 1h for a coding CLI."""
    deadline: str | None = None
    """When to give up: in 2h, or at "2027-01-31 17:00" on this machine's clock."""
    no_store_text: bool = False
    """Keep neither the prompt nor the answer in the ledger."""

    def read(self, task: str | None) -> tuple[str | None, Options]:
        graph = inputs.graph(self.steps) if self.steps is not None else inputs.Graph(())
        text, criteria = self._text(task, graph), [*graph.criteria, *(self.criteria or ())]
        if self.template is not None:
            template = inputs.template(self.template)
            if not (text and text.strip()):
                raise BadInput("A template needs material. Give it as the task, or with --file.")
            text, criteria = template.about(text), [*template.criteria, *criteria]
        is_team = self.template or self.steps or self.pin
        as_typed = "system", "route", "max_output_tokens", "max_usd", "ceiling_usd"
        options = {name: getattr(self, name) for name in (*as_typed, "tenant", "project")} | {
            "messages": None if self.messages is None else inputs.document(self.messages),
            "schema": None if self.schema is None else inputs.document(self.schema),
            "preset": typed.choice(self.preset),
            "mode": typed.choice(self.mode) or ("team" if is_team else None),
            "effort": typed.choice(self.effort),
            "cheapest": self.cheapest,
            "final_answer": self.final_answer,
            "escalate": self.escalate,
            "review": self.review,
            "folder": self.folder,
            "edit": self.edit,
            "billing": typed.choice(self.billing),
            "steps": graph.steps,
            "pins": typed.pairs(self.pin or (), "--pin", "PACKAGE=ROUTE"),
            "criteria": criteria,
            "labels": typed.pairs(self.label or (), "--label", "NAME=VALUE"),
            "actor": typed.actor(self.actor),
            "timeout": None if self.timeout is None else typed.seconds(self.timeout, "--timeout"),
            "deadline": self._deadline(),
            "store_text": not self.no_store_text,
        }
        return text, cast(Options, options)  # The library checks every value.

    def _text(self, task: str | None, graph: inputs.Graph) -> str | None:
        """Standard input is read only for want of a task, so a loop in a script keeps its own."""
        parts = [inputs.text("-") if task == "-" else task]
        if self.file is not None:
            parts.append(inputs.text(self.file))
            if not parts[-1]:
                raise BadInput(f"--file {self.file} is empty. Name one that has the text.")
        if given := [part for part in (graph.task, *parts) if part is not None]:
            return "\n\n".join(given)
        if self.messages is not None:
            return None
        if not inputs.is_piped():
            raise BadInput("There is no task. Give it in quotes, with --file, or through a pipe.")
        return inputs.text("-")

    def _deadline(self) -> datetime | float | None:
        if self.deadline is None:
            return None
        if typed.is_length(self.deadline):
            return typed.seconds(self.deadline, "--deadline")
        return typed.instant(self.deadline, "--deadline", None, end=True)
