"""Paired computers: operations, the live desktop, and routines.

`reach` decides what is allowed. `undertaking` puts what a person starts on the Attempt path, where
a Bot's tool already is. Nothing here loads the client until a computer is used.
"""
