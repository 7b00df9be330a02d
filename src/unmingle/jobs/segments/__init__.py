"""A video in segments: the tasks of workers, their schedule, and what they leave on disk."""
