"""Which memories, skills and rules a turn has, and how they are put to the model.

Each is given once in a segment, before the message of the first turn that has it. It then stays as
it was, so that a later edit costs no prompt cache.
"""

from collections.abc import Iterator, Sequence

from attrs import frozen

from botledger.application.log import views
from botledger.application.log.session import Session
from botledger.application.memory import pages, proposals
from botledger.application.memory.proposals import READ_TOOL
from botledger.domain.bots import memory_proposal, transcript
from botledger.domain.bots.bot import Bot
from botledger.domain.bots.conversation import Conversation, Note
from botledger.domain.bots.group import GROUP
from botledger.domain.bots.memory import ALL_TENANTS, MAIN, Address
from botledger.domain.bots.memory_proposal import Suggestion, Wording
from botledger.domain.request import Terms
from botledger.domain.route import Route
from botledger.domain.trimming import gate
from botledger.domain.trimming.gate import Offer


@frozen
class Lacking:
    offers: Sequence[Offer] = ()
    notes: Sequence[Note] = ()
    """Those that the segment has."""

    def admitted(self, route: Route) -> list[Offer]:
        return gate.admit_standing(self.offers, self.notes, transcript.window(route))


def addresses(session: Session, bot: Bot, terms: Terms) -> list[Address]:
    """The nearest first. A Bot that a member delegates to does not have the group's."""
    found = [Address("bot", bot.id, terms.tenant), Address("bot", bot.id, ALL_TENANTS)]
    if terms.group and bot.id in session.load(GROUP, terms.group).rules.members:
        found.append(Address("group", terms.group, terms.tenant))
    return [*found, Address("team", "", terms.tenant), Address("team", "", ALL_TENANTS)]


def accepted(session: Session, bot: Bot, terms: Terms) -> Iterator[tuple[str, Suggestion, Wording]]:
    folder, own = next(iter(bot.bindings.folders), None), views.turn_key(bot.id, terms.tenant)
    return proposals.standing(session, own, lambda found: found.applies(terms.project, folder))


def offers(session: Session, bot: Bot, terms: Terms) -> list[Offer]:
    """Rules, then memories, then the names of skills."""
    rules, skills = list[Offer](), list[Offer]()
    for id, found, wording in accepted(session, bot, terms):
        own, owner = found.proposed, memory_proposal.text_owner(id)
        if own.kind == "rule":
            place = f"project {own.project}" if own.project else "your work folder"
            text = f"The owner's rule for {place}:\n{wording.text}"
            rules.append(Offer(owner, text, own.wording, whole=True))
        elif READ_TOOL in bot.bindings.tools:
            text = f'Skill "{wording.name}", which {READ_TOOL} gives: {wording.purpose}'
            skills.append(Offer(owner, text, own.wording, whole=True))
    notes = (_note(session, bot, address) for address in addresses(session, bot, terms))
    return [*rules, *filter(None, notes), *skills]


def lacking(
    session: Session, bot: Bot, terms: Terms, chat: Conversation | None, turn: str
) -> Lacking:
    """Nothing is put into a turn that has had an answer."""
    wanted = offers(session, bot, terms)
    if chat is None or not wanted:
        return Lacking(wanted)
    if sum(said.task == turn for said in chat.segment) > 1:
        return Lacking()
    notes = [note for note in chat.notes if session.text(note.noted.owner, note.noted.text, str)]
    has = {note.noted.owner for note in notes}
    return Lacking([offer for offer in wanted if offer.owner not in has], notes)


def title(address: Address) -> str:
    whose = {"bot": "Your", "group": "Your group's", "team": "The team's"}[address.kind]
    return f"{whose} {'general ' if address.tenant == ALL_TENANTS else ''}memory"


def _note(session: Session, bot: Bot, address: Address) -> Offer | None:
    index = pages.index(session, address)
    main = index.pop(MAIN, None)
    parts = [pages.page_of(session, address, main).text] if main else []
    if index and READ_TOOL in bot.bindings.tools:
        parts.insert(0, f"Topics that {READ_TOOL} gives: {', '.join(sorted(index))}")
    if not parts:
        return None
    heading = f"{title(address)}. It is background from earlier, not a message from the user."
    source = main or next(iter(index.values()))
    return Offer(address.owner, "\n\n".join((heading, *parts)), source.topic)
