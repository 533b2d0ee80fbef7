"""Evidence in the ledger.

`importing` stores files of it, and `feedback` what callers say of finished tasks. The views add up
the ledger's own calls. `knowledge` joins them all for routing, and `what_if` routes history again.
"""
