"""Auditing: everything that treats the log as evidence, rather than as working state.

A `source` is a log to be examined: a store at one instant, or an export in its `jsonl` format.
`verifying`, `replaying` and `explaining` read either kind, trust nothing in it, and write nothing.
`restoring` and `forgetting` are the two that change a store. `service` is `ledger.audit`.
"""
