"""Connectors and their credentials.

`keeper` reads the vault, `granted` makes a Bot's grants into tools, and `service` and
`credentials` are what the owner calls.
"""
