"""The promises under seeded faults. To search longer: pytest tests/simulation --histories 3000"""

import pytest
from attrs import evolve
from hypothesis import HealthCheck, Phase, settings
from hypothesis.stateful import run_state_machine_as_test

from botledger.application import limits
from botledger.domain import admission, attempt, course, reservation
from botledger.domain.bill import UNBILLED
from tests.simulation.auditor import Auditor
from tests.simulation.machine import Simulation

HISTORIES = 100


def simulate(histories, machine=Simulation):
    chosen = settings(
        max_examples=histories,
        stateful_step_count=30,
        phases=[Phase.generate],  # Shrinking a history takes minutes.
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(machine, settings=chosen)


def test_the_promises_hold_whatever_happens(request):
    simulate(request.config.getoption("--histories", None) or HISTORIES)


def test_the_same_seed_plays_the_same_histories():
    def play():
        logs = []

        class Recorded(Simulation):
            def teardown(self):
                super().teardown()
                logs.append(sorted((record.at, record.name) for record in self.world.log))

        simulate(5, Recorded)
        return logs

    first = play()
    assert any(name.startswith("attempt.") for log in first for _, name in log)
    assert play() == first


def calls_in_flight_are_not_counted(patch):
    def check(caps, *rest, real=admission.check, **named):
        real([evolve(cap, tally=evolve(cap.tally, in_flight=0)) for cap in caps], *rest, **named)

    patch.setattr(admission, "check", check)


def only_the_global_limit_applies(patch):
    def caps(*args, real=limits.caps):
        return [cap for cap in real(*args) if not cap.scope.startswith("tenant:")]

    patch.setattr(limits, "caps", caps)


def an_unknown_cost_releases_its_hold(patch):
    def settle(held, billed, *rest, real=reservation.settle):
        return real(held, billed or UNBILLED.cost_usd, *rest)

    patch.setattr(reservation, "settle", settle)


def a_dead_owners_call_is_free(patch):
    lost = attempt.Ended("unknown", "owner-lost", UNBILLED)
    patch.setattr(attempt, "lose", lambda found: attempt.end(found, lost))


def an_unknown_call_is_tried_again(patch):
    def next_move(choices, tried, barred, real=course.next_move):
        return real(choices, [each for each in tried if each.outcome != "unknown"], barred)

    patch.setattr(course, "next_move", next_move)


@pytest.mark.parametrize(
    ("promise", "mutant"),
    [
        (1, calls_in_flight_are_not_counted),
        (1, only_the_global_limit_applies),
        (3, an_unknown_cost_releases_its_hold),
        (3, a_dead_owners_call_is_free),
        (4, an_unknown_call_is_tried_again),
    ],
)
def test_breaking_a_promise_in_the_code_is_caught(monkeypatch, promise, mutant):
    class Vigilant(Simulation):
        """Without the checks of promises 2 and 6, which would notice some of these first."""

        def try_the_room(self):
            pass

    monkeypatch.setattr(Auditor, "_check_state", lambda *_: None)
    mutant(monkeypatch)
    with pytest.raises(AssertionError, match=f"Promise {promise}"):
        simulate(3 * HISTORIES, Vigilant)
