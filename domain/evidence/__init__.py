"""Learning which route is good enough, from recorded outcomes.

Two things hold evidence. `fit(rows)` makes a `Fitted` from rows with prompts: it takes seconds,
and learns to tell their kinds apart. A `Tally` adds the ledger's own calls one at a time, under
the kind that their package names. An outcome belongs in one or the other, never both.

`Evidence` joins them with a `Leaderboard` and with ratings' `preferences`, and is the advisor
that `routing.propose` takes. `decide` is what a cascade's runner asks after each answer.
"""

from botledger.domain.evidence.advisor import Evidence
from botledger.domain.evidence.agreement import (
    Reply,
    Verdict,
    answer,
    decide,
    final_answer,
)
from botledger.domain.evidence.fitting import Fitted, fit
from botledger.domain.evidence.leaderboard import Leaderboard, built_in
from botledger.domain.evidence.ratings import Rating, preferences
from botledger.domain.evidence.rows import Outcome, Row
from botledger.domain.evidence.stats import Tally

__all__ = [
    "Evidence",
    "Fitted",
    "Leaderboard",
    "Outcome",
    "Rating",
    "Reply",
    "Row",
    "Tally",
    "Verdict",
    "answer",
    "built_in",
    "decide",
    "final_answer",
    "fit",
    "preferences",
]
