"""The log, from bytes up to commands.

`chain` hashes records and `codec` turns events into them. A `session` is the one command handler:
it loads an aggregate, lets it decide, and stages the events with the `views` that they change. The
`journal` runs sessions: one writer thread commits whatever queued during its previous commit.
"""
