import pytest
from attrs import evolve

from botledger.domain.errors import BudgetExceeded
from botledger.domain.evidence import (
    Evidence,
    Reply,
    Verdict,
    answer,
    decide,
    final_answer,
    fit,
)
from botledger.domain.money import usd
from tests.domain.evidence.synthetic import ROUTES, SUM, package, plan, route, rows, sequence

DECLARED = route("big", 10, quality=0.9), route("a", 0.2, quality=0.8), route("b", 0.1, quality=0.7)
FAIR = rows(SUM, "sums", {"tiny": 0.7, "small": 0.7, "big": 0.95}, 400)


def test_without_evidence_a_cascade_asks_the_cheap_first_and_the_best_last():
    assert sequence(SUM, None, DECLARED, mode="cascade") == ["b", "a", "big"]
    assert sequence(SUM, None, ROUTES[::-1], mode="cascade") == ["tiny", "small", "big"]


def test_a_cascade_of_a_named_route_is_that_route():
    assert sequence(SUM, None, DECLARED, mode="cascade", route="a") == ["a"]


def test_the_preview_has_the_expected_and_the_worst_cost():
    proposal = plan(SUM, None, DECLARED, mode="cascade")
    [chosen] = proposal.packages
    b, a, big = chosen.choices
    assert chosen.reach == (1, 1, 0.44)
    expected = b.estimate_usd + a.estimate_usd + usd(0.44) * big.estimate_usd
    assert proposal.estimate_usd == usd(f"{expected:.3g}")
    assert chosen.worst_case_usd == b.hold_usd + a.hold_usd + big.hold_usd


def test_a_cascades_estimates_have_three_digits_and_its_holds_have_all():
    routes = route("tiny", 0.0751), route("small", 0.1537), route("big", 3.1415)
    proposal = plan(SUM, Evidence(fitted=fit(FAIR)), routes, mode="cascade")
    choices = proposal.packages[0].choices
    for estimate in proposal.estimate_usd, *(choice.estimate_usd for choice in choices):
        assert estimate == usd(f"{estimate:.3g}") > 0
    alone = [package(SUM, None, [each]).choices[0].hold_usd for each in routes]
    assert [choice.hold_usd for choice in choices] == alone


def test_the_whole_sequence_fits_the_tasks_limit():
    worst = package(SUM, None, DECLARED, mode="cascade").worst_case_usd
    assert sequence(SUM, None, DECLARED, mode="cascade", max_usd=worst) == ["b", "a", "big"]
    assert sequence(SUM, None, DECLARED, mode="cascade", max_usd=worst - usd("1e-9")) == ["b", "a"]
    with pytest.raises(BudgetExceeded):
        plan(SUM, None, DECLARED, mode="cascade", max_usd=usd(0))


def test_evidence_says_how_often_the_anchor_is_reached():
    chosen = package(SUM, Evidence(fitted=fit(FAIR)), mode="cascade")
    assert [choice.route for choice in chosen.choices] == ["tiny", "small", "big"]
    disagreed = sum(row.outcomes[0].answer != row.outcomes[1].answer for row in FAIR)
    assert chosen.reach == (1, 1, disagreed / len(FAIR))


def test_two_models_that_make_the_same_mistakes_do_not_both_vote():
    echoing = [evolve(r, outcomes=(*r.outcomes, evolve(r.outcomes[0], model="echo"))) for r in FAIR]
    routes = (*ROUTES, route("echo", 0.1))
    asked = sequence(SUM, Evidence(fitted=fit(echoing)), routes, mode="cascade")
    assert asked[1:] == ["small", "big"]


def test_only_a_check_of_the_answer_lets_a_plan_start_below_the_floor():
    evidence = Evidence(fitted=fit(FAIR))
    assert sequence(SUM, evidence, check="answer") == ["tiny", "small", "big"]
    assert sequence(SUM, evidence, check="format") == ["big"]


def test_without_evidence_escalation_goes_up_from_the_usual_choice():
    assert sequence(SUM, None, DECLARED, check="answer") == ["a", "big"]


def said(*answers, **more):
    return [Reply(answer=each, **more) for each in answers]


def test_a_cascade_stops_when_any_two_answers_agree():
    assert decide(said("x", "y"), more=True) is None
    assert decide(said("x", "y", "x"), more=True) == Verdict("agreed", 2)


def test_a_check_that_passes_stops_it_at_once():
    assert decide(said("x", passed=True), more=True) == Verdict("checked", 0)


def test_answers_that_failed_the_check_never_agree():
    assert decide(said("x", "x", passed=False), more=True) is None
    assert decide(said("x", "x", passed=False), more=False) == Verdict("failed", None)


def test_empty_replies_never_agree():
    assert decide(said(answer(""), answer(" \n")), more=True) is None


def test_without_agreement_the_best_route_that_replied_is_taken_unconfirmed():
    assert decide(said("x", "y"), more=False) == Verdict("unconfirmed", 1)
    replies = [Reply(answer="x", quality=0.9), Reply(answer="y", quality=0.7)]
    assert decide(replies, more=False) == Verdict("unconfirmed", 0)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Paris.", " paris\n"),
        ("42", "42.0"),
        ("42.", "42"),
        ('{"a": 1, "b": [2]}', '```json\n{"b":[2.0],"a":1}\n```'),
        ("null", "null"),
        ("[" * 5000, "[" * 5000),
    ],
    ids=range(6),
)
def test_spellings_of_one_answer_agree(one, other):
    assert answer(one) == answer(other) is not None


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("true", "1"),
        ("-5", "5"),
        ("[1, 2]", "[2, 1]"),
        ('{"a": "X"}', '{"a": "x"}'),
        ("2²", "22"),
        ("0.10000000000000000001", "0.1"),
    ],
)
def test_different_answers_do_not_agree(one, other):
    assert answer(one) != answer(other)


@pytest.mark.parametrize(
    "ending",
    [
        "Final answer: 19",
        "**Final Answer:** 19.\nHope that helps!",
        "**Final answer: 19**",
        "final answer:\n$\\boxed{19}$",
        "Final answer: 18\nNo, wait. Final answer: **19**",
    ],
)
def test_a_final_answer_is_found_after_any_working(ending):
    assert final_answer(f"12 + 7 is what we need.\n{ending}") == answer("19")
