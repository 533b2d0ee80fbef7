"""Workspaces as git worktrees."""

from botledger.adapters.git.worktrees import Worktrees

__all__ = ["Worktrees"]
