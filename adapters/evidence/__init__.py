"""Files of evidence: recorded outcomes, and LiveBench tables. This module is their `Reader`."""

from botledger.adapters.evidence.livebench import read_livebench
from botledger.adapters.evidence.outcomes import read_outcomes

__all__ = ["read_livebench", "read_outcomes"]
