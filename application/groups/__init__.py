"""Groups of Bots, and their staged goals.

A member speaks in an ordinary turn, in a conversation of its own that refers to the others' posts.
`floor` queues each turn in the commit that ends the one before, so nothing lives between turns
that a kill could lose, and any worker carries the group on.
"""
