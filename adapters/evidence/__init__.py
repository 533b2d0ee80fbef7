"""Files of evidence: recorded outcomes, and LiveBench tables."""

from botledger.adapters.evidence.livebench import Release, read_livebench
from botledger.adapters.evidence.outcomes import Imported, read_outcomes

__all__ = ["Imported", "Release", "read_livebench", "read_outcomes"]
