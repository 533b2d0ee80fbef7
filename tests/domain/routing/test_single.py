from decimal import Decimal

import pytest
from attrs import frozen

from botledger.domain.call import prompt_bound
from botledger.domain.errors import BadInput, BudgetExceeded, NoRoute, UnknownPrice
from botledger.domain.routing import Advice, Forecast, hold_for
from tests.support.routing import ask, listed, plan, rejected, route

CHEAP, DEAR, POOR = route("cheap", 1, 0.8), route("dear", 10, 0.95), route("poor", 0, 0.6)


def answer(*routes, **options):
    (package,) = plan(*routes, **options).packages
    return package


def test_the_cheapest_good_route_wins_and_one_below_the_floor_is_no_fallback():
    package = answer(POOR, DEAR, CHEAP)
    assert (package.id, listed(package), package.relaxed) == ("answer", ["cheap", "dear"], False)
    assert rejected(package) == {"poor": "below-floor"}


def test_presets_choose_differently():
    routes = route("a", 0.1, 0.72), route("b", 1, 0.76), route("c", 3, 0.9)
    chosen = [answer(*routes, preset=name).route for name in ("economy", "balanced", "quality")]
    assert chosen == ["a", "b", "c"]


def test_quality_exactly_at_the_floor_meets_it():
    assert not answer(route("a", quality=0.79), preset="quality").relaxed


def test_with_nothing_at_the_floor_the_best_below_it_is_taken_and_flagged():
    package = answer(POOR, route("fair", 10, 0.7))
    assert (listed(package), package.relaxed) == (["fair", "poor"], True)


def test_equal_routes_keep_their_order_and_three_are_runners_up():
    assert listed(answer(*map(route, "fedcba"))) == list("fedc")


def test_the_quicker_of_two_equal_routes_wins():
    assert answer(route("slow", latency=0.8), route("quick", latency=0.2)).route == "quick"


def test_among_routes_of_unknown_quality_the_cheaper_wins_and_both_stay():
    proposal = plan(route("dear", 10, None), route("cheap", 1, None))
    (package,) = proposal.packages
    assert (listed(package), package.relaxed) == (["cheap", "dear"], False)
    assert package.choices[0].quality is None
    assert "quality of cheap is unknown" in " ".join(proposal.unknowns)


def test_with_no_quality_known_the_quality_preset_takes_price_as_its_hint():
    routes = route("unpriced", None, None), route("cheap", 1, None), route("dear", 10, None)
    proposal = plan(*routes, preset="quality")
    assert listed(proposal.packages[0]) == ["dear", "cheap", "unpriced"]
    assert "dear is unknown, so no floor was checked. A dearer route" in proposal.unknowns[0]
    assert answer(*routes, preset="quality", cheapest=True).route == "cheap"
    assert listed(answer(*routes, route("fair", 1, 0.7), preset="quality"))[:2] == ["fair", "cheap"]


def test_unknown_quality_ranks_under_a_good_route_and_over_a_very_poor_one():
    unknown = route("unknown", 0, None)
    assert listed(answer(unknown, DEAR)) == ["dear", "unknown"]
    assert listed(answer(route("bad", 0, 0.3), unknown)) == ["unknown", "bad"]


def test_cheapest_puts_cost_first_but_keeps_the_floor_and_never_takes_unknown_as_free():
    routes = POOR, route("unpriced", None), route("fine", 1.05, 0.99), CHEAP
    assert answer(*routes).route == "fine"
    assert listed(answer(*routes, cheapest=True)) == ["cheap", "fine", "unpriced"]


def test_an_exact_route_bypasses_the_floor_and_has_no_fallback():
    package = answer(POOR, CHEAP, route="poor")
    assert (listed(package), package.relaxed, package.rejections) == (["poor"], False, ())


@pytest.mark.parametrize(
    ("unfit", "error", "words"),
    [
        (route("x", unavailable="Set X_KEY"), NoRoute, "x: Set X_KEY"),
        (route("x", context_tokens=100), NoRoute, "context window of 100"),
        (route("x", None), UnknownPrice, "routes.x.price.*ceiling_usd"),
        (route("x", 1000), BudgetExceeded, r"\$1.00.*on x, may cost \$20.761"),
    ],
)
def test_an_unfit_route_is_passed_over_with_a_reason_or_refused_if_named(unfit, error, words):
    proposal = plan(unfit, CHEAP, max_usd=1)
    assert listed(proposal.packages[0]) == ["cheap"]
    assert list(proposal.reasons) == list(rejected(proposal.packages[0])) == ["x"]
    with pytest.raises(error, match=words):
        plan(unfit, CHEAP, max_usd=1, route="x")


def test_an_unknown_route_gets_a_suggestion():
    with pytest.raises(BadInput, match="Did you mean 'cheap'"):
        plan(CHEAP, route="chaep")


def test_no_routes_is_said_plainly():
    with pytest.raises(NoRoute, match="No route is configured"):
        plan()


def test_the_estimate_is_the_usual_size_and_the_hold_is_the_worst_case():
    package = answer(CHEAP)
    assert package.estimate_usd == Decimal("0.00458")  # 80 in, 900 out
    assert package.hold_usd == Decimal("0.020761")  # 281 in, 4,096 out
    assert package.hold_usd == hold_for(CHEAP, prompt_bound(ask().messages, None, None), 4096, None)


@pytest.mark.parametrize(
    "extra",
    [{"system": "x" * 999}, {"criteria": ("x" * 999,)}, {"schema": {"title": "x" * 999}}],
)
def test_all_that_is_sent_is_estimated_and_held(extra):
    bare, full = answer(CHEAP), answer(CHEAP, **extra)
    assert full.estimate_usd > bare.estimate_usd
    assert full.hold_usd >= bare.hold_usd + Decimal("0.000999")


def test_a_ceiling_gives_an_unpriced_route_a_hold_but_no_estimate():
    own = route("x", None, ceiling_usd=Decimal(2))
    assert answer(route("x", None)).hold_usd is None
    assert answer(own, limited=True).hold_usd == 2
    assert answer(own, limited=True, ceiling=1).hold_usd == 1
    assert plan(own, limited=True).estimate_usd is None
    assert answer(CHEAP, ceiling=0).hold_usd > 0


def test_a_free_route_works_under_a_limit_of_nothing():
    package = answer(CHEAP, POOR, max_usd=0)
    assert (listed(package), package.hold_usd, package.relaxed) == (["poor"], 0, True)
    assert rejected(package) == {"cheap": "over-limit"}


@pytest.mark.parametrize(
    ("asked", "settings", "sent"),
    [
        (None, {}, 4096),
        (None, {"max_output_tokens": 9000}, 9000),
        (9000, {}, 9000),
        (9000, {"max_output_tokens": 500}, 500),
        (None, {"context_tokens": 2048}, 548),
        (None, {"context_tokens": 1256}, 256),
        (1048, {"context_tokens": 2048}, 1048),
    ],
)
def test_the_output_limit_fits_the_route(asked, settings, sent):
    package = answer(route("a", **settings), task="汉" * 1000, max_output_tokens=asked)
    assert package.choices[0].max_output_tokens == sent


def test_a_named_output_limit_does_not_shrink_to_fit_a_window():
    with pytest.raises(NoRoute, match="context window"):
        plan(route("a", context_tokens=2048), task="汉" * 1000, max_output_tokens=1049)


def test_an_undeclared_effort_is_substituted_and_noted():
    proposal = plan(route("a", efforts=("low", "high")), effort="max")
    assert proposal.packages[0].effort == "high"
    assert "a does not declare effort max, so high is sent." in proposal.unknowns


@frozen
class Says:
    forecasts: dict
    relative: bool = False

    def advise(self, request, work, routes):
        return Advice(self.forecasts, self.relative, "digest")


def test_learned_quality_replaces_the_prior_and_the_evidence_is_recorded():
    proposal = plan(POOR, CHEAP, advisor=Says({"poor": Forecast(quality=0.9)}))
    assert (proposal.packages[0].route, proposal.evidence) == ("poor", "digest")


def test_relative_floors_measure_against_the_best_route():
    forecasts = {"dear": Forecast(quality=0.5), "cheap": Forecast(quality=0.4)}
    package = answer(CHEAP, DEAR, advisor=Says(forecasts, relative=True))
    assert (package.route, package.choices[0].quality, package.relaxed) == ("cheap", 0.8, False)


def test_learned_tokens_move_the_estimate_but_never_the_hold():
    forecast = Forecast(input_tokens=10, output_tokens=20, effort="high")
    thinker = route("a", efforts=("low", "high"))
    package = answer(thinker, advisor=Says({"a": forecast}))
    assert (package.estimate_usd, package.effort) == (Decimal("0.00011"), "high")
    assert package.hold_usd == answer(thinker).hold_usd


@pytest.mark.parametrize(
    "forecast",
    [
        Forecast(latency_ms=100),
        Forecast(category_score=0.9),
        Forecast(output_tokens=50),
        Forecast(preference=0.01),
    ],
)
def test_each_kind_of_evidence_can_decide_between_equals(forecast):
    assert answer(route("a"), route("b"), advisor=Says({"b": forecast})).route == "b"


def test_preference_is_bounded_and_cannot_meet_a_floor():
    liked = Says({"poor": Forecast(preference=50)})
    assert rejected(answer(POOR, DEAR, advisor=liked)) == {"poor": "below-floor"}
    gain = answer(POOR, advisor=liked).choices[0].score - answer(POOR).choices[0].score
    assert gain == pytest.approx(0.1)
