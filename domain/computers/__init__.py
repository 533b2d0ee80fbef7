"""Paired computers, and the routines that are recorded on them."""
