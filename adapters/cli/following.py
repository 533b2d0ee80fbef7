"""Following a task while it runs: its answer, its progress, and a true record however it ends."""

import sys
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

import anyio

from botledger.adapters.cli import records, signals
from botledger.adapters.cli.layout import table
from botledger.adapters.cli.shell import DID_NOT_SUCCEED, SUCCEEDED, OutputLost, Shell
from botledger.application.results import Result
from botledger.application.running.run import OnProgress, Progress
from botledger.domain.errors import BotledgerError, NotFound


class Interrupted(BotledgerError):
    """A signal came before there was a task."""


async def follow(
    shell: Shell,
    start: Callable[[OnProgress], Awaitable[Result]],
    look_up: Callable[[], Awaitable[Result]],
    *,
    stream: bool = False,
    packages: Sequence[str] = (),
) -> int:
    """Run `start`, and print how it ended. After a signal, `look_up` gives what was recorded."""
    answer, board = Answer(shell), _Board(shell, () if shell.json else packages)

    def on_progress(progress: Progress) -> None:
        board.update(progress)
        if stream and not shell.json and progress.kind == "text":
            answer.write(progress.text)
        elif stream and not shell.json and progress.kind == "activity":
            answer.aside(progress.text)

    scope = anyio.CancelScope()
    with signals.stopping(scope.cancel):
        with scope, board.live():
            result = await start(on_progress)
        if scope.cancelled_caught:
            try:
                result = await look_up()
            except NotFound:
                raise Interrupted("Interrupted before anything was sent.") from None
        if shell.json:
            records.show(shell, result)
        else:
            answer.finish(result.answer)
            shell.note("", *records.lines(shell, result))
    if answer.lost:
        raise answer.lost
    return SUCCEEDED if result.state == "succeeded" else DID_NOT_SUCCEED


class Answer:
    """A reader that leaves does not stop the call: cut off, it would have no receipt."""

    def __init__(self, shell: Shell) -> None:
        self._shell = shell
        self._last = ""
        self._has_aside = False
        self.lost: OutputLost | None = None

    def write(self, text: str) -> None:
        self._last = text or self._last
        try:
            self._shell.write(text)
        except OutputLost as error:
            self.lost = error

    def aside(self, text: str) -> None:
        """What an agent says while it works."""
        self._has_aside = True
        self._shell.note(text, end="")

    def finish(self, whole: str | None) -> None:
        if self._has_aside:
            self._shell.note("")
        if whole and not self._last:
            self.write(whole)
        if self._last and not self._last.endswith("\n") and sys.stdout.isatty():
            self.write("\n")


class _Board:
    """A team's packages: a table that is redrawn on a terminal, and elsewhere a line per change."""

    def __init__(self, shell: Shell, packages: Sequence[str]) -> None:
        self._shell = shell
        self._states = dict.fromkeys(packages, "waiting")
        self._routes: dict[str, str | None] = {}
        self._written: dict[str, int] = {}
        self._is_live = False

    def update(self, progress: Progress) -> None:
        if (name := progress.package) not in self._states:
            return
        self._written[name] = self._written.get(name, 0) + len(progress.text)
        if progress.kind in ("text", "activity"):
            return
        self._routes[name] = progress.route or self._routes.get(name)
        self._states[name] = progress.state or "running"
        if not self._is_live:
            on = f" on {progress.route}" if progress.route else ""
            self._shell.note(f"{name}: {self._states[name]}{on}")

    def live(self) -> AbstractContextManager[object]:
        if not (self._states and sys.stderr.isatty()):
            return nullcontext()
        from rich.console import Console
        from rich.live import Live
        from rich.text import Text

        console = Console(stderr=True)
        self._is_live = console.is_interactive
        return Live(
            get_renderable=lambda: Text("\n".join(self._lines())),
            console=console,
            transient=True,
            redirect_stdout=False,
        )

    def _lines(self) -> list[str]:
        rows = [
            (name, self._routes.get(name), state, self._written.get(name))
            for name, state in self._states.items()
        ]
        return table(("~Package", "~Route", "State", ">Characters"), rows)
