"""Scenes with known truth."""

from unmingle.synthetic.street import Shot, Street

__all__ = ["Shot", "Street"]
