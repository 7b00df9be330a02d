"""Runs on files: the output folder, the record of a run, its report and its score."""
