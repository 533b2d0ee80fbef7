"""Schedules: `facade` keeps them, and every worker makes their tasks with `firing`."""
