"""Pure rules: no I/O, clock, randomness or async. Time, ids and prices are arguments."""
