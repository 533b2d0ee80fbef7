from datetime import timedelta

import pytest

from botledger.domain import task
from botledger.domain.errors import WrongState
from botledger.domain.request import Terms
from botledger.domain.task import (
    TASK,
    Attempted,
    Claimed,
    Created,
    Deferred,
    Ended,
    Halted,
    Requeued,
    Retried,
    StopRequested,
)
from tests.support.history import NOW, history_of

given = history_of(TASK)

SOON, LATER = NOW + timedelta(minutes=1), NOW + timedelta(days=1)


def created(owner, kind="plan", **terms):
    return Created(kind=kind, terms=Terms(**terms), request=None, owner=owner)


AWAITED, SUBMITTED = created("me"), created(None)
STOP, STOPPED = StopRequested("ann"), Ended("cancelled", "stopped")
WAITING, UNKNOWN = Deferred(LATER, "why"), Ended("unknown", "owner-lost")


def test_a_task_has_one_owner_at_a_time():
    assert given(SUBMITTED).when(task.claim, "me").then(Claimed("me")).state == "running"
    given(SUBMITTED, Claimed("me")).when(task.claim, "you").then_nothing()
    given(AWAITED, UNKNOWN).when(task.claim, "you").then_nothing()


def test_only_its_owner_may_send_for_it_or_end_it():
    running = given(AWAITED)
    running.when(task.attempt, "me", NOW).then(Attempted(1))
    running.when(task.attempt, "you", NOW).then_refused(Halted, "lost its lock")
    running.when(task.end, "you", Ended("succeeded")).then_nothing()
    running.when(task.defer, "you", NOW, LATER, "why").then_nothing()
    running.when(task.abandon, "you", in_doubt=True, cause="owner-lost").then_nothing()


def test_an_owner_that_was_taken_for_dead_sends_nothing_more():
    given(AWAITED, UNKNOWN).when(task.attempt, "me", NOW).then_refused(Halted)
    given(SUBMITTED, Claimed("me"), Requeued()).when(task.attempt, "me", NOW).then_refused(Halted)


def test_nothing_is_sent_from_the_deadline_on_and_no_wait_passes_it():
    hurried = given(created("me", deadline=SOON))
    hurried.when(task.attempt, "me", NOW).then(Attempted(1))
    assert hurried.when(task.attempt, "me", SOON).then_refused(Halted).reason == "deadline"
    hurried.when(task.defer, "me", NOW, LATER, "why").then(Deferred(SOON, "why"))
    hurried.when(task.defer, "me", SOON, LATER, "why", "person").then(Ended("failed", "deadline"))


def test_a_stop_request_is_not_a_stop():
    assert given(AWAITED).when(task.request_stop, "ann").then(STOP).status == "cancelling"
    stopping = given(AWAITED, Attempted(1), STOP)
    stopping.when(task.request_stop, "bob").then_nothing()
    assert stopping.when(task.attempt, "me", NOW).then_refused(Halted).reason == "stopped"
    stopping.when(task.defer, "me", NOW, LATER, "why").then(STOPPED)
    stopping.when(task.end, "me", Ended("succeeded")).then(Ended("succeeded"))


@pytest.mark.parametrize("history", [[SUBMITTED], [AWAITED, WAITING]])
def test_a_task_with_nothing_in_flight_stops_at_once(history):
    given(*history).when(task.request_stop, "ann").then(STOP, STOPPED)


@pytest.mark.parametrize(
    ("history", "in_doubt", "cause", "event"),
    [
        ([SUBMITTED, Claimed("me")], True, "owner-lost", UNKNOWN),
        ([AWAITED, STOP], True, "owner-lost", UNKNOWN),
        ([SUBMITTED, Claimed("me"), STOP], False, "owner-lost", STOPPED),
        ([SUBMITTED, Claimed("me")], False, "owner-lost", Requeued()),
        ([AWAITED, WAITING, Claimed("me")], False, "interrupted", Requeued()),
        ([AWAITED], False, "owner-lost", Ended("failed", "owner-lost")),
        ([AWAITED], False, "interrupted", Ended("cancelled", "interrupted")),
    ],
)
def test_abandoned_work_is_queued_again_only_if_nothing_is_in_doubt_and_nobody_awaits_it(
    history, in_doubt, cause, event
):
    given(*history).when(task.abandon, "me", in_doubt=in_doubt, cause=cause).then(event)


def test_only_evidence_ends_unknown_and_it_ends_nothing_else():
    found = Ended("succeeded", "reconciled")
    given(AWAITED, UNKNOWN).when(task.request_stop, "ann").then_nothing()
    given(AWAITED, UNKNOWN).when(task.skip, STOPPED).then_nothing()
    given(AWAITED, UNKNOWN).when(task.resolve, found).then(found)
    given(AWAITED, Ended("failed")).when(task.resolve, found).then_nothing()
    given(AWAITED).when(task.resolve, found).then_nothing()


def test_a_wait_ends_at_its_time_or_with_what_it_waits_for():
    waiting = given(AWAITED, WAITING)
    assert (waiting.state.is_due(SOON), waiting.state.is_due(LATER)) == (False, True)
    waiting.when(task.resume, "person").then_nothing()
    assert waiting.when(task.resume, "budget").then(Requeued()).is_due(NOW)


def test_a_retry_makes_new_attempts_free_of_the_old_stop_and_deadline():
    history = created("me", deadline=SOON), Attempted(1), STOP, STOPPED
    given(*history).when(task.retry, "you", "ann").then(Retried("you", "ann"))
    given(*history, Retried("you", "ann")).when(task.attempt, "you", LATER).then(Attempted(2))


@pytest.mark.parametrize(
    ("history", "why"),
    [
        ([AWAITED], "still running"),
        ([SUBMITTED], "still queued"),
        ([AWAITED, Ended("succeeded")], "succeeded"),
        ([created("me", "host"), Ended("failed")], "host application"),
    ],
)
def test_a_retry_is_refused(history, why):
    given(*history).when(task.retry, "me", None).then_refused(WrongState, why)
