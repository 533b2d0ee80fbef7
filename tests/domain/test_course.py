from datetime import UTC, datetime
from decimal import Decimal

from hypothesis import given
from hypothesis import strategies as st

from botledger.domain.attempt import Attempt, Checked, Ended, Started
from botledger.domain.bill import NO_REPLY, UNBILLED, Bill
from botledger.domain.course import Send, next_step
from botledger.domain.proposal import Choice, Package

NOW = datetime(2030, 1, 1, tzinfo=UTC)
PAID = Bill(Decimal(1), "reported")
FAULTS = {
    "busy": Ended("failed", "busy", UNBILLED),
    "cut": Ended("failed", "length", PAID),
    "lost": Ended("unknown", "error", NO_REPLY),
}
TURNS = st.sampled_from(list(FAULTS)) | st.tuples(st.none() | st.booleans(), st.integers(0, 2))


def choice(route):
    unit = Decimal(1)
    return Choice(
        route=route,
        model=route,
        effort=None,
        max_output_tokens=1,
        estimate_usd=unit,
        hold_usd=unit,
        quality=None,
        score=0,
    )


@given(st.data(), st.booleans(), st.booleans(), st.booleans())
def test_a_course_stays_within_its_worst_case_and_ends_on_an_answer_that_stands(
    data, in_turn, reviewed, by_agreement
):
    package = Package(
        id="answer",
        stage="execution",
        category="general",
        band="simple",
        floor=0,
        choices=tuple(map(choice, "abc")),
        reach=(1, 1, 1) if in_turn else (),
        reviewer=choice("c") if reviewed else None,
    )
    tried = []
    while isinstance(move := next_step(package, tried, (), by_agreement=by_agreement), Send):
        route, turn = move.choice.route, data.draw(TURNS)
        started = Started(
            owner="o",
            route=route,
            model=route,
            effort=None,
            max_output_tokens=1,
            hold_usd=None,
            reviews=move.reviews,
        )
        ended = FAULTS.get(turn) or Ended("succeeded", None, PAID, f"text {len(tried)}")
        checked = None if turn in FAULTS else Checked(turn[0], None, said=turn[1])
        tried.append(Attempt(started, NOW, ended, NOW, checked))
        assert sum(each.ended.bill != UNBILLED for each in tried) <= package.worst_case_usd

    failed = [each for each in tried if each.checked and each.checked.passed is False]
    answers = {a.ended.answer for a in tried if a.checked and not a.started.reviews}
    standing = answers - {each.started.reviews or each.ended.answer for each in failed}
    assert move.answer in standing if move.outcome == "succeeded" else not standing
