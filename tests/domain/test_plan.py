import pytest
from attrs import evolve

from botledger.domain import plan
from botledger.domain.errors import BadInput, StalePreview
from botledger.domain.money import usd
from botledger.domain.proposal import Choice, Package, Proposal
from botledger.domain.route import Route

ROUTE = Route(name="main", provider="p", model="m")
PAID = Choice(
    route="main",
    model="m",
    effort=None,
    max_output_tokens=9,
    estimate_usd=usd("0.01"),
    hold_usd=usd("0.10"),
    quality=None,
    score=0,
)
FREE = evolve(PAID, route="free", estimate_usd=usd(0), hold_usd=usd(0))
UNPRICED = evolve(PAID, route="unpriced", estimate_usd=None, hold_usd=None)


def test_a_call_may_hold_what_was_confirmed_and_no_more():
    plan.authorise(PAID, ROUTE, usd("0.10"))
    for choice, hold in ((PAID, usd("0.1000001")), (PAID, None), (FREE, usd("0.01"))):
        with pytest.raises(StalePreview, match="worst case is now"):
            plan.authorise(choice, ROUTE, hold)


def test_a_confirmation_does_not_cover_another_model_however_cheap():
    with pytest.raises(StalePreview, match="now has other"):
        plan.authorise(PAID, evolve(ROUTE, model="other"), usd(0))


@pytest.mark.parametrize(
    ("choices", "relaxed", "codes"),
    [
        ((FREE,), True, ()),
        ((PAID,), True, ("spend", "below-floor")),
        ((FREE, PAID), False, ("spend",)),
        ((FREE, UNPRICED), False, ("spend", "unpriced")),
    ],
)
def test_a_person_is_asked_about_any_route_that_the_plan_may_pay_for(choices, relaxed, codes):
    kind = {"stage": "answer", "category": "general", "band": "low", "floor": 0.5}
    package = Package(id="answer", choices=choices, relaxed=relaxed, **kind)
    proposal = Proposal(packages=(package,), difficulty=0, estimate_usd=choices[0].estimate_usd)
    assert tuple(asked.code for asked in plan.confirmations(proposal)) == codes


def test_a_task_never_goes_on_without_its_check():
    plan.check_functions(("check",), ("check",))
    with pytest.raises(BadInput, match="check="):
        plan.check_functions(("check",), ("answer",))
