"""Routes that are agents: their worktrees, the changes that they make, and their subscriptions.

A run itself is an ordinary Attempt, made in `running/errand.py`.
"""
