"""Runs on files. `job` holds the steps that all commands share, and `commands` their own."""
