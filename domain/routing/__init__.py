"""The planner: a pure function from a request and the routes to a proposal.

It reads the task (`reading`), makes packages of work (`single`, `team`), quotes every route for
each (`quotes`, by the numbers in `objective`), picks (`assignment`), and says why (`explain`).
Measured quality is weighed by `tradeoff`, and `cascade` asks several routes in a `sequence`.
"""

from botledger.domain.routing.planner import propose
from botledger.domain.routing.prompts import package_messages
from botledger.domain.routing.quotes import hold_for
from botledger.domain.routing.templates import TEMPLATES, Template, template
from botledger.domain.routing.work import (
    Advice,
    Advisor,
    Constraints,
    Forecast,
    Work,
    constraints_for,
)

__all__ = [
    "TEMPLATES",
    "Advice",
    "Advisor",
    "Constraints",
    "Forecast",
    "Template",
    "Work",
    "constraints_for",
    "hold_for",
    "package_messages",
    "propose",
    "template",
]
