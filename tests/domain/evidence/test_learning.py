import os
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
from attrs import evolve
from hypothesis import given, settings
from hypothesis import strategies as st

from botledger.domain.evidence import Evidence, Fitted, Outcome, Row, Tally, fit
from botledger.domain.evidence.features import features
from botledger.domain.evidence.stats import Histogram
from botledger.domain.money import usd
from tests.domain.evidence.synthetic import PROOF, ROUTES, ROWS, SUM, package, plan, route, rows

LEARNED = Evidence(fitted=fit(ROWS))
HAIKU = "Compose a haiku about autumn rain"


def tally(*batches, kind="general"):
    counted = Tally()
    for times, outcome in batches:
        for _ in range(times):
            counted = counted.add(kind, outcome)
    return counted


def test_each_kind_goes_to_the_cheapest_route_that_is_good_enough():
    easy, hard = package(SUM, LEARNED), package(PROOF, LEARNED)
    assert (easy.kind, hard.kind) == ("sums", "proofs")
    assert easy.route != "big"
    assert hard.route == "big"


def test_floors_are_relative_to_the_best_configured_route():
    assert package(PROOF, LEARNED).choices[0].quality == 1
    without_big = package(PROOF, LEARNED, ROUTES[:2])
    assert (without_big.choices[0].quality, without_big.relaxed) == (1, False)


def test_each_preset_tolerates_less_loss_than_the_one_before():
    routes = route("tiny", 0.1), route("small", 5), route("big", 10)
    fitted = fit(rows(SUM, "sums", {"tiny": 0.82, "small": 0.94, "big": 1}, 1000))
    presets = "economy", "balanced", "quality"
    chosen = [package(SUM, Evidence(fitted=fitted), routes, preset=p).route for p in presets]
    assert chosen == ["tiny", "small", "big"]


@pytest.mark.parametrize("task", [HAIKU, "请写一首关于秋天的诗", "How many moons orbit Saturn?"])
def test_a_prompt_like_none_of_the_evidence_is_routed_by_the_priors(task):
    routes = route("tiny", 0.1, quality=0.6), route("big", 10, quality=0.9)
    assert plan(task, LEARNED, routes) == plan(task, None, routes)


AUDIT = "Design and audit the security architecture, then verify the migration"
RECORD = Evidence(fitted=fit(rows(SUM, "sums", {"tiny": 0.7, "small": 0.9, "big": 0.8})))


@pytest.mark.parametrize("mode", ["single", "team"])
def test_on_an_unfamiliar_kind_the_overall_record_ranks_routes_of_unknown_quality(mode):
    routes = route("tiny", 0.1), route("small", 5), route("big", 10)
    for preset, expected in ("economy", "tiny"), ("quality", "small"):
        proposal = plan(AUDIT, RECORD, routes, mode=mode, preset=preset)
        assert {(p.route, p.choices[0].quality) for p in proposal.packages} == {(expected, None)}
        assert "unknown, so no floor was checked. It was ranked by" in proposal.unknowns[0]
        assert proposal.evidence


def test_economy_pays_a_little_more_for_a_much_better_record():
    assert package(AUDIT, RECORD, ROUTES, preset="economy").route == "small"


def test_a_record_is_weighed_against_a_rivals_declared_quality():
    def chosen(rival):
        routes = route(rival, 1, quality=0.76), route("big", 10)
        return package(AUDIT, RECORD, routes, preset="quality").route

    assert (chosen("tiny"), chosen("small"), chosen("untried")) == ("big", "small", "untried")


def test_a_lead_is_shrunk_and_needs_a_rival_on_the_same_kind():
    def leads(count):
        met = rows(SUM, "sums", {"tiny": 0, "big": 1}, count)
        return fit(met + rows(PROOF, "proofs", {"small": 1})).leads

    assert leads(7) == {}
    assert leads(300).keys() == {"tiny", "big"}
    assert 0 < leads(10)["big"] < leads(300)["big"] < 0.25


def test_a_new_import_replaces_the_overall_record():
    assert package(AUDIT, RECORD, preset="quality").route == "small"
    assert package(AUDIT, evolve(RECORD, fitted=LEARNED.fitted), preset="quality").route == "big"


def test_rows_without_a_category_take_routings_own():
    assert Row.of("Debug this python code", []).kind == "code"


def test_difficulty_is_learned():
    assert plan(SUM, LEARNED).difficulty < 0.1
    assert plan(PROOF, LEARNED).difficulty > 0.6


def test_a_model_is_not_punished_for_having_been_given_only_hard_tasks():
    def row(**scores):
        return Row.of(SUM, [Outcome(model=m, score=s) for m, s in scores.items()], "sums")

    # Their plain means are 0.73 for tiny and 0.5 for big, which wins wherever both tried.
    hard = [row(tiny=n % 5 == 0, big=n % 2 == 0) for n in range(100)]
    evidence = Evidence(fitted=fit(hard + [row(tiny=1)] * 200))
    assert package(SUM, evidence, ROUTES[::2], preset="quality").route == "big"


def test_few_failures_leave_the_prior_standing_and_many_overturn_it():
    routes = route("tiny", 0.1, quality=0.85), route("big", 10, quality=0.85)
    failure = Outcome(model="tiny", score=0)
    assert package(HAIKU, Evidence(tally=tally((3, failure))), routes).route == "tiny"
    assert package(HAIKU, Evidence(tally=tally((30, failure))), routes).route == "big"


def test_a_small_sample_counts_for_less_than_a_large_one():
    routes = route("tiny", 0.1, quality=0.6), route("big", 10, quality=0.9)

    def share(wins):
        counted = tally((wins, Outcome(model="tiny", score=1)), (99, Outcome(model="big", score=1)))
        return package(HAIKU, Evidence(tally=counted), routes, route="tiny").choices[0].quality

    assert share(2) < share(10) < share(100) <= 1


def test_an_unmeasured_route_without_a_prior_stays_unknown():
    routes = (*ROUTES, route("new", 0.01))
    assert package(SUM, LEARNED, routes, route="new").choices[0].quality is None
    assert package(SUM, LEARNED, routes).route != "new"


def test_our_own_results_overlay_an_import():
    before = plan(SUM, LEARNED)
    chosen = before.packages[0]
    failures = tally((200, Outcome(model=chosen.route, score=0)), kind=chosen.kind)
    after = plan(SUM, evolve(LEARNED, tally=failures))
    assert after.packages[0].route != chosen.route
    assert after.evidence != before.evidence
    assert plan(SUM, LEARNED) == before


def test_the_estimate_is_the_p90_of_eight_calls_or_more():
    def estimate(*batches):
        calls = [(times, Outcome(model="big", output_tokens=size)) for times, size in batches]
        return plan(HAIKU, Evidence(tally=tally(*calls)), ROUTES[2:]).estimate_usd

    assert estimate((7, 64)) == estimate()
    assert estimate((8, 64), (1, 128), (1, 4000)) == usd("0.00137")  # 9 tokens in, and 128 out.


def test_a_route_that_has_been_slow_loses():
    routes = route("a", 1, quality=0.9), route("b", 1, quality=0.9)
    calls = (8, Outcome(model="a", latency_ms=60_000)), (8, Outcome(model="b", latency_ms=500))
    assert package(HAIKU, Evidence(tally=tally(*calls)), routes).route == "b"


def test_recorded_costs_stand_in_for_missing_tokens():
    dear = Outcome(model="tiny", score=1, cost_usd=usd(2))
    cheap = Outcome(model="big", score=1, cost_usd=usd("0.01"))
    proposal = plan(SUM, Evidence(fitted=fit([Row.of(SUM, [dear, cheap])] * 20)), ROUTES[::2])
    assert (proposal.packages[0].route, proposal.estimate_usd) == ("big", usd("0.01"))


def test_the_effort_that_has_proved_better_is_chosen_unless_one_is_named():
    routes = [route("big", 10, efforts=("low", "high"))]
    low, high = (Outcome(model="big", effort=e, score=s) for e, s in (("low", 0), ("high", 1)))
    evidence = Evidence(tally=tally((20, low), (20, high)))
    assert package(HAIKU, None, routes).effort == "low"
    assert package(HAIKU, evidence, routes).effort == "high"
    assert package(HAIKU, evidence, routes, effort="low").effort == "low"


def test_a_team_is_planned_on_evidence_too():
    proposal = plan(PROOF, LEARNED, mode="team")
    assert {each.route for each in proposal.packages} == {"big"}
    assert proposal.evidence


def test_what_is_learned_survives_storage():
    counted = tally((9, Outcome(model="big", score=1, output_tokens=5, cost_usd=usd("0.1"))))
    for value, cls in (LEARNED.fitted, Fitted), (counted, Tally):
        for codec in msgspec.msgpack, msgspec.json:
            assert codec.decode(codec.encode(value), type=cls) == value


def test_another_process_fits_the_same_value():
    code = (
        "from tests.domain.evidence.synthetic import ROWS;"
        "from botledger.domain.evidence import fit; print(fit(ROWS).digest)"
    )
    root = Path(__file__).parents[3]
    env = os.environ | {"PYTHONHASHSEED": "7"}
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=root, env=env, text=True)
    assert printed.strip() == LEARNED.fitted.digest != fit(ROWS[1:]).digest


def test_refitting_without_some_rows_forgets_their_words():
    private = rows("Zanzibar merger memo", "deals", {"big": 1}, 5)
    assert b"zanzib" in msgspec.msgpack.encode(fit([*ROWS, *private]))
    assert b"zanzib" not in msgspec.msgpack.encode(fit(ROWS))


def test_features_read_only_the_ends_of_a_long_prompt():
    words = features(f"first {'x ' * 1000} middle {'y ' * 1000} last")
    assert set(words[1:]) == {"first", "x", "y", "last"}


samples = st.lists(st.integers(1, 10**6), min_size=1, max_size=40)


@settings(derandomize=True, max_examples=50)
@given(samples, samples)
def test_histograms_add_up_and_bound_the_p90(some, others):
    merged = Histogram.of(some) + Histogram.of(others)
    assert merged == Histogram.of(some + others)
    true = sorted(some + others)[-(merged.count // 10) - 1]
    assert true - 1e-6 <= merged.p90 <= 1.091 * true


outcomes = st.builds(
    Outcome,
    model=st.sampled_from(["tiny", "small", "big"]),
    effort=st.sampled_from([None, "low"]),
    score=st.sampled_from([None, 0, 0.5, 1]),
    output_tokens=st.sampled_from([None, 0, 50]),
    cost_usd=st.sampled_from([None, usd(0), usd(1)]),
    answer=st.sampled_from([None, 0, 1, 500]),
)
any_rows = st.builds(
    Row.of,
    st.sampled_from([SUM, PROOF, "?"]),
    st.lists(outcomes, max_size=3, unique_by=lambda outcome: outcome.model),
    st.sampled_from([None, "a", "b"]),
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(any_rows, max_size=6),
    st.sampled_from([1, 40]),
    st.tuples(*[st.sampled_from([None, 0, 1, 5])] * 3),
    st.sampled_from(["single", "cascade"]),
    st.sampled_from([None, "format", "answer"]),
)
def test_any_evidence_gives_a_sound_plan(some, copies, prices, mode, check):
    routes = [route(each.name, price) for each, price in zip(ROUTES, prices, strict=True)]
    chosen = package(SUM, Evidence(fitted=fit(some * copies)), routes, mode=mode, check=check)
    assert len({choice.route for choice in chosen.choices}) == len(chosen.choices) > 0
    assert all(choice.quality is None or 0 <= choice.quality <= 1 for choice in chosen.choices)
    assert list(chosen.reach) == sorted(chosen.reach, reverse=True)
