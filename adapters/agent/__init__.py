"""The program that an owner runs on their own computer, for a ledger to pair with.

It believes nothing that the ledger says about what is allowed: its own settings are the ceiling.
"""
