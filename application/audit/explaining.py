"""One task's records as sentences. They use only what was recorded, never today's settings."""

from collections.abc import Iterator, Mapping
from datetime import datetime

from attrs import frozen

from botledger.application.audit.source import Source, check_text
from botledger.application.ids import ID_LENGTH
from botledger.application.log import chain, codec
from botledger.domain import attempt, plan, reservation, task
from botledger.domain.bill import Bill
from botledger.domain.bots import card
from botledger.domain.coding import changes
from botledger.domain.errors import NotFound
from botledger.domain.money import dollars
from botledger.domain.proposal import Choice, Package

_REJECTIONS = {
    "unavailable": "it was unavailable",
    "context": "its context window was too small",
    "unpriced": "it had no price, and a limit applied",
    "over-limit": "a call could have cost more than the task's limit",
    "below-floor": "its quality was below the floor",
    "not-ready": "it was not ready for that mode",
    "not-agent": "it could not work in a folder",
    "billing": "the rules on subscriptions and API billing did not allow it",
}
_QUOTED_CHARS = 1000
_WAITS = {"budget": "room in the budget", "person": "a person", "tasks": "the tasks it delegated"}
_BASES = {
    "reported": "as the provider reported",
    "settings": "at the price in the settings",
    "catalogue": "at the catalogue's price",
    "free": "since the route is free",
    "unbilled": "since the request was not billed",
    "reconciled": "as a person had recorded",
    "no-reply": "since no complete reply came",
    "usage-missing": "since the reply gave no usage",
    "price-missing": "since the route has no price",
    "model-unmatched": "since another model answered than the one that was priced",
    "model-unverified": "since the tool did not say which model it used",
    "partial": "since the run broke off, and only a part of its usage was seen",
    "subscription": "since it drew on a subscription",
}


@frozen
class Sentence:
    position: int
    at: datetime
    text: str


@frozen
class Explanation:
    id: str
    sentences: tuple[Sentence, ...]

    def __str__(self) -> str:
        return "\n".join(sentence.text for sentence in self.sentences)


def explain(source: Source, id: str) -> Explanation:
    """Given a package's or a receipt's id, it explains the whole task."""
    root = task.root_of(str(id).strip())
    with source.trusted():
        records, texts = (
            source.about(root) if len(root) == ID_LENGTH and root.isalnum() else ([], [])
        )
        for text in texts:
            check_text(text)
    bodies = {text.digest: text.body for text in texts if text.body}
    sentences = tuple(
        Sentence(record.position, chain.from_micros(record.at), sentence)
        for record in records
        if record.stream[len(root)] in "/@.~"
        for sentence in _say(
            record.stream.rpartition("/")[0].removeprefix(root),
            record.name,
            codec.decode_event(record.name, record.payload),
            bodies,
        )
    )
    if not sentences:
        raise NotFound(f"No task has the id {id!r:.60}. `botledger audit replay` lists them.")
    return Explanation(root, sentences)


def _say(part: str, name: str, event: object, texts: Mapping[str, bytes]) -> Iterator[str]:
    if part.startswith("~") and (said := _about_card(event, texts)):
        yield said
        return
    package, _, number = part.removeprefix(".").partition("@")
    call = f"Call {number}{f' of package {package}' if package else ''}"
    it = f"Package {package}" if package else "The task"
    if isinstance(event, plan.Confirmed):
        yield from _plan(event)
    elif said := _about_call(call, event, texts) if number else _about_task(it, event):
        yield said
    elif not isinstance(event, task.Attempted | task.Created):
        yield f"{call if number else it} recorded {name}."


def _plan(event: plan.Confirmed) -> Iterator[str]:
    accepted = f", accepting: {', '.join(event.accepted)}" if event.accepted else ""
    yield (
        f"{_who(event.actor)} confirmed preview {event.preview}: mode {event.mode}, preset "
        f"{event.preset}, estimate {dollars(event.estimate_usd)}{accepted}."
    )
    if event.evidence:
        yield f"Qualities came from the evidence with digest {event.evidence}."
    for package in event.packages:
        yield from _package(package)


def _package(package: Package) -> Iterator[str]:
    chosen, *others = package.choices
    yield (
        f"Package {package.id} ({package.category}, {package.band}, quality floor "
        f"{package.floor:g}) went to {_quote(chosen)}."
    )
    if package.relaxed:
        yield "No route met the floor, so the best below it was taken."
    if not others and not package.rejections:
        yield "No other route was considered: the caller named this one, or it was the only one."
    for other in others:
        role = "Next in the sequence" if package.reach else "Ranked lower, and kept as a fallback,"
        yield f"{role} was {_quote(other)}."
    for rejection in package.rejections:
        why = _REJECTIONS.get(rejection.code, rejection.code)
        yield f"{rejection.route} was ruled out: {why}."


def _quote(choice: Choice) -> str:
    quality = "unknown" if choice.quality is None else f"{choice.quality:.4g}"
    return (
        f"{choice.route} ({choice.model}): quality {quality}, estimate "
        f"{dollars(choice.estimate_usd)}, score {choice.score:.4g}"
    )


def _about_task(it: str, event: object) -> str | None:
    match event:
        case task.Created(kind="turn", parent=parent, terms=terms):
            who = f"Task {parent}" if parent else _who(terms.actor)
            return f"{who} gave the task to Bot {terms.bot}, whose bindings set its route."
        case task.Created(kind="apply", terms=terms):
            return f"{_who(terms.actor)} began to apply the changes of {terms.labels['applies']}."
        case task.Created(kind="computer", terms=terms):
            whose = f", as Bot {terms.bot}" if terms.bot else ""
            return f"{_who(terms.actor)} began to use computer {terms.labels['computer']}{whose}."
        case task.Created() if event.kind != "package":
            how = "started" if event.owner else "queued"
            what = "its own call, as a host application" if event.kind == "host" else "the task"
            limit = event.terms.max_usd
            most = "" if limit is None else f", with a limit of {dollars(limit)}"
            return f"{_who(event.terms.actor)} {how} {what}{most}."
        case task.Claimed(owner):
            return f"{it} was taken up by process {owner}."
        case task.Deferred(until, _, waits_for):
            what = _WAITS.get(waits_for, waits_for)
            return f"{it} began to wait for {what}, until {until:%Y-%m-%d %H:%M %Z} at most."
        case task.Delegated(child):
            return f"{it} delegated task {child}."
        case task.Requeued():
            return f"{it} went back in the queue."
        case task.StopRequested(actor):
            return f"{it} was asked to stop, by {actor or 'an unnamed caller'}."
        case task.Retried(_, actor):
            return f"{it} was retried, by {actor or 'an unnamed caller'}."
        case task.Ended(outcome, reason):
            return f"{it} ended: {outcome}{f' ({reason})' if reason else ''}."
    return _about_changes(event)


def _about_call(call: str, event: object, texts: Mapping[str, bytes]) -> str | None:
    match event:
        case reservation.Held(hold, scopes, day):
            held = "no amount, having no price," if hold is None else dollars(hold)
            return f"{call} held {held} against {', '.join(scopes)} for {day}."
        case attempt.Started(route=route, model=model, effort=effort, max_output_tokens=most):
            sent: tuple[object, ...] = (
                model,
                effort and f"effort {effort}",
                most and f"at most {most:,} tokens out",
            )
            sent += (event.subscription and "on a subscription", event.edit and "in edit mode")
            return f"{call} went to {', '.join(str(each) for each in (route, *sent) if each)}."
        case attempt.Ended(outcome, cause, bill):
            return f"{call} ended: {outcome}{f' ({cause})' if cause else ''}. {_bill(bill)}"
        case attempt.Checked(passed, by="review"):
            verdict = {True: "pass", False: "fail", None: "none"}[passed]
            return f"{call} was a review. Its verdict: {verdict}."
        case attempt.Checked(None):
            return f"{call} was compared with the answers before it."
        case attempt.Checked(passed):
            return f"{call} {'passed' if passed else 'failed'} its check."
        case attempt.Scored(score, actor):
            return f"{call} was scored {score:g} by {actor or 'an unnamed caller'}."
        case attempt.Reconciled(outcome, cost, note, actor):
            price = "" if cost is None else f", at {dollars(cost)}"
            who, why = actor or "an unnamed caller", _quoted(note, texts)
            return f"{call} was reconciled by {who} as {outcome}{price}. Note: {why}."
        case reservation.Kept():
            return f"{call} kept its hold, since an unknown cost is not zero."
        case reservation.Settled(cost):
            return f"{call} was settled at {dollars(cost)}."
        case reservation.Corrected(cost):
            return f"{call} was corrected to {dollars(cost)} by its late receipt."
    return None


def _about_changes(event: object) -> str | None:
    match event:
        case changes.Opened():
            return "It was given a worktree."
        case changes.Collected(_, files):
            return f"Its changes were collected. Files changed: {files:,}."
        case changes.Applying(by):
            return f"Task {by} began to apply them."
        case changes.Applied(actor):
            return f"{_who(actor)} applied them."
        case changes.Discarded(actor):
            return f"{_who(actor)} discarded them."
    return None


def _about_card(event: object, texts: Mapping[str, bytes]) -> str | None:
    match event:
        case card.Asked(kind, bot, call):
            wanted = "an answer to" if kind == "question" else "approval of"
            return f"Bot {bot} asked for {wanted} {_quoted(call, texts)}."
        case card.Answered(approved, text, actor):
            words = f": {_quoted(text, texts)}" if text else ""
            return f"{_who(actor)} {'accepted' if approved else 'denied'} it{words}."
        case card.Lapsed():
            return "Nobody answered, which denied it."
    return None


def _quoted(digest: str, texts: Mapping[str, bytes]) -> str:
    """As JSON, so that nobody's words can pass for a sentence of ours."""
    body = texts[digest].decode() if digest in texts else "not available"
    return body if len(body) <= _QUOTED_CHARS else f"{body[:_QUOTED_CHARS]}..."


def _bill(bill: Bill) -> str:
    said = f"Its cost was {dollars(bill.cost_usd)}, {_BASES.get(bill.basis, bill.basis)}"
    if not (usage := bill.usage):
        return f"{said}."
    counts = {
        "input": usage.input,
        "output": usage.output,
        "cache_read": usage.cache_read,
        "cache_write": usage.cache_write - usage.cache_write_1h,
        "cache_write_1h": usage.cache_write_1h,
    }
    parts = []
    for kind, count in counts.items():
        if count or kind in ("input", "output"):
            parts.append(f"{count:,} {kind} tokens")
            if rates := bill.rates:
                written = rates.cache_write if kind == "cache_write_1h" else None
                rate = next(
                    r for r in (getattr(rates, kind), written, rates.input) if r is not None
                )
                parts[-1] += f" at {dollars(rate)} a million"
    return f"{said}: {', '.join(parts)}."


def _who(actor: str | None) -> str:
    return actor or "An unnamed caller"
