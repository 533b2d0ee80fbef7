"""Paired computers: operations, the live desktop, and routines.

`access` decides what is allowed. `undertaking` puts what a person starts on the Attempt path, where
a Bot's tool already is. All but `access` is imported only once a computer is used.
"""
