"""Turning a confirmed preview into a task, once for each key."""

from hashlib import sha256

from botledger.application.log import codec, views
from botledger.application.log.session import Session
from botledger.application.previews import Preview
from botledger.domain import plan, task
from botledger.domain.errors import BadInput, KeyConflict, Refused
from botledger.domain.plan import PLAN
from botledger.domain.request import Function, Request
from botledger.domain.task import TASK, Created

MAX_KEY_CHARS = 1000


class Duplicate(Refused):
    """The same input was submitted with this key before. Callers get that task instead."""

    def __init__(self, id: str) -> None:
        super().__init__(f"The key already belongs to task {id}.")
        self.id = id


def key_digest(tenant: str | None, key: str | None) -> str | None:
    """A key may be any text, so the log keeps only its digest."""
    if key is None:
        return None
    if not isinstance(key, str) or not 0 < len(key) <= MAX_KEY_CHARS or not key.isprintable():
        raise BadInput(f"A key must be 1 to {MAX_KEY_CHARS} printable characters, not {key!r:.60}.")
    return sha256(codec.encode((tenant, key))).hexdigest()[:32]


def check_key(
    session: Session, key: str | None, request: Request | None, conversation: str | None = None
) -> None:
    """Raise Duplicate or KeyConflict if the key is taken."""
    if key is None or (id := session.get(views.KEYS, key)) is None:
        return
    created = session.load(TASK, id).created
    earlier = created.request if created.conversation == conversation else None
    # Erased text cannot be compared. Sending nothing is the safe side.
    if request and earlier and session.is_text(id, earlier, request) is not False:
        raise Duplicate(id)
    raise KeyConflict(
        f"The key already belongs to task {id}, which had other input. Use a new key."
        if request
        else f"The key already belongs to task {id}, so this call was not made again."
    )


def create(
    session: Session,
    id: str,
    preview: Preview,
    key: str | None,
    owner: str | None,
    functions: tuple[Function, ...] = (),
) -> None:
    """With no owner, the task is queued for a worker."""
    request, terms, proposal = preview.request, preview.terms, preview.proposal
    check_key(session, key, request)
    confirmed = plan.Confirmed(
        preview=preview.digest,
        mode=request.mode,
        preset=request.preset,
        packages=proposal.packages,
        estimate_usd=proposal.estimate_usd,
        accepted=plan.confirmation_codes(proposal),
        actor=terms.actor,
        evidence=proposal.evidence,
        gap=proposal.gap,
        functions=functions,
        folder=proposal.folder and session.keep(id, proposal.folder, store=terms.store_text),
        briefs=session.keep(id, proposal.briefs, store=terms.store_text)
        if proposal.briefs
        else None,
    )
    session.create(PLAN, id, plan.confirm, confirmed)
    text = session.keep(id, request, store=terms.store_text)
    created = Created(kind="plan", terms=terms, request=text, owner=owner, key=key)
    session.create(TASK, id, task.create, created)
    if request.mode == "team":
        for package in proposal.packages:
            part = Created(kind="package", terms=terms, request=None, owner=None)
            session.create(TASK, task.package_id(id, package.id), task.create, part)
