"""The ``unmingle`` command. Help stays instant because each command imports its job on use."""

from unmingle.cli.app import main

__all__ = ["main"]
