"""Bots, and what they say, ask, remember and do together."""
