"""Particular histories, kept so that they do not depend on the seed."""

from decimal import Decimal

import pytest

from tests.simulation.machine import Simulation


@pytest.fixture
def simulation():
    simulation = Simulation()
    simulation.begin(Decimal(1), working=False)
    yield simulation
    simulation.teardown()


def run(simulation, shape="single", fates=(), faults=()):
    simulation.ask(0, fates, faults, shape, tenant=None, key=None, terms={}, copies=1, how="run")
    simulation.the_promises_hold()


def states(simulation):
    return [task.state for task in simulation.auditor.tasks.values()]


@pytest.mark.parametrize("fault", ["rolled-back", "ack-lost"])
@pytest.mark.parametrize("shape", ["single", "team"])
def test_a_task_is_made_once_when_its_first_commit_is_tried_again(simulation, shape, fault):
    run(simulation, shape, faults=[fault])
    assert states(simulation) == ["succeeded"]


@pytest.mark.parametrize("fault", ["rolled-back", "ack-lost"])
def test_a_retry_is_made_once_when_its_first_commit_is_tried_again(simulation, fault):
    run(simulation, fates=[("cut", 10, False)])
    simulation.retry(0, [], [fault], which=0, background=False)
    simulation.the_promises_hold()
    assert (states(simulation), len(simulation.vendor.requests)) == (["succeeded"], 2)


def test_an_owner_that_was_taken_for_dead_leaves_its_call_to_be_reconciled(simulation):
    run(simulation, fates=[("answer", 10, True)])
    simulation.a_process_is_hit(0, "lose_lock")
    simulation.cancel(0, [], [], which=0)
    simulation.walk_away(0)
    simulation.the_promises_hold()
    [task] = simulation.auditor.tasks.values()
    assert (task.state, task.receipts[0].state) == ("unknown", "unknown")
