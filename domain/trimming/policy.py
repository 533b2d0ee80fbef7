"""The stages in their order: dedupe, the decision graph, compression."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Literal

from attrs import frozen

from botledger.domain.trimming import compression, records
from botledger.domain.trimming.focus import Focus
from botledger.domain.trimming.output import Output, digest
from botledger.domain.trimming.page import Page
from botledger.domain.trimming.recall import mark
from botledger.domain.trimming.repeats import Repeats

LEAST_GAIN_CHARS = 200
LEAST_GAIN_SHARE = 0.15
LEAST_CHARS = 300
"""A shorter output cannot give that gain, once its mark is paid for."""

_SAME = "the same output as when this call was last made"

Stage = Literal["dedupe", "graph", "trim", "skip", "reread"]


@frozen
class Earlier:
    """The last output of a call, as long as the model's context holds what was shown of it."""

    digest: bytes
    whole: bool
    """The model can read all of it."""

    @staticmethod
    def after(before: "Earlier | None", original: str, shown: str) -> "Earlier":
        now = Earlier(digest(original), whole=True)
        return now if shown == original or now == before else Earlier(now.digest, whole=False)

    @staticmethod
    def of(original: str, shown: Sequence[str]) -> "Earlier":
        """From what the context shows of the call's results. `original` was the last."""
        spelled_out = [text for text in shown if not text.startswith(f"[{_SAME}")]
        return Earlier(digest(original), whole=spelled_out[-1:] == [original])


@frozen
class Trimmed:
    text: str
    stage: Stage | None = None
    """"skip" if there was a gain, but too small a one. None if there was none."""


@frozen(kw_only=True)
class Sight:
    """What the model has before it when the output arrives."""

    focus: Focus
    repeats: Repeats
    earlier: Earlier | None = None
    most: int | None = None
    """The most characters that one result may have."""


def trim(output: Output, id: int, sight: Sight, graph: Callable[[], str | None]) -> Trimmed:
    """`id` is what the output can be recalled by. `graph` is asked only if its turn comes."""
    text, earlier = output.text, sight.earlier
    again = (
        earlier if earlier and len(text) >= LEAST_CHARS and earlier.digest == digest(text) else None
    )
    if again and not again.whole:
        return Trimmed(_shown(Page(text), id, sight), "reread")
    if again and _gains(text, shown := _same_again(output, id), sight):
        sight.repeats.learn(Page(text))
        return Trimmed(shown, "dedupe")
    with suppress(Exception):  # A stage that fails must leave the output to the next.
        if answer := graph():
            shown = _with_faults(f"{answer}\n{mark('a rule replaced the output', id)}", output)
            if _gains(text, shown, sight):
                return Trimmed(shown, "graph")
    with suppress(Exception):
        if len(text) >= LEAST_CHARS:
            return _compressed(output, id, sight)
    shown = _shown(Page(text), id, sight)
    return Trimmed(shown, None if shown == text else "trim")


def _compressed(output: Output, id: int, sight: Sight) -> Trimmed:
    text, page = output.text, None
    editable = output.is_a_file and (output.is_a_range or len(text) <= records.WHOLE_CHARS)
    if not editable and (value := records.parse(text)) is not None:
        shown = records.shorten(text, value, sight.focus, id)
    else:
        page = Page(text)
        compression.choose(page, output, sight.focus)
        sight.repeats.fold(page)
        shown = page.render(id)
    if _gains(text, shown, sight):
        if page:
            sight.repeats.learn(page)
        return Trimmed(shown, "trim")
    fitted = _shown(Page(text), id, sight)
    return Trimmed(fitted, "trim" if fitted != text else "skip" if len(shown) < len(text) else None)


def _shown(page: Page, id: int, sight: Sight) -> str:
    """All of it, if there is room."""
    shown = page.text
    if sight.most is not None and len(shown) > sight.most:
        compression.squeeze(page, sight.most)
        shown = page.render(id)
        if len(shown) > sight.most:
            end = max(0, sight.most - 80) // 2
            cut = mark("cut", id, (end, len(page.text) - end), "chars")
            return page.text[:end] + cut + page.text[len(page.text) - end :]
    sight.repeats.learn(page)
    return shown


def _same_again(output: Output, id: int) -> str:
    return _with_faults(mark(_SAME, id), output)


def _with_faults(shown: str, output: Output) -> str:
    """So that a failure never reads as a success."""
    if not compression.tells_of_failure(output):
        return shown
    page = Page(output.text)
    numbers = sorted({*page.faults, *range(len(page))[-2:]})
    return "\n".join([shown, *(page.lines[number] for number in numbers)])


def _gains(original: str, shown: str, sight: Sight) -> bool:
    least = max(LEAST_GAIN_CHARS, LEAST_GAIN_SHARE * len(original))
    return len(original) - len(shown) >= least and len(shown) <= (sight.most or len(shown))
