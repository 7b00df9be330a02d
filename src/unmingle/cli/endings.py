"""The last lines of a run on one input, and the exit codes."""

from pathlib import Path

from unmingle.cli.terminal import complain, say
from unmingle.errors import TruncatedInputError
from unmingle.jobs.record import RECORD, Record
from unmingle.jobs.text import clock

FAILED, MISUSED, TRUNCATED = 1, 2, 3


def summarise(record: Record, out: Path) -> None:
    """Say what a run did and wrote. Raises if its input broke off."""
    for warning in record["warnings"]:
        complain("warning", warning)
    if kept := record.get("resumed_frames"):
        say(f"Carried on from {kept} frames that an earlier run had finished.")
    if headline := _headline(record):
        say(headline)
    say(f"Wrote to {out}: {', '.join(record['outputs'])}, {RECORD}")
    if error := record.get("error"):
        held = f"{record['frame_count']} frames" if "frame_count" in record else "all before that"
        raise TruncatedInputError(f"{error}; the outputs hold {held}")


def _headline(record: Record) -> str | None:
    seconds = record["timings"]["total"]
    took = f"in {seconds:.1f} s"
    match record:
        case {"command": "video", "frame_count": count, "resumed_frames": kept}:
            return (
                f"Separated {count - kept} frames {took} ({(count - kept) / seconds:.0f} a second)."
            )
        case {"command": "audio", "duration": duration}:
            return f"Separated {clock(duration)} of sound {took}."
        case {"command": "image", "noise": {"kind": "none"}}:
            return f"Found no impulse noise {took}."
        case {"command": "image", "noise": {"kind": kind, "samples": samples, "share": share}}:
            return f"Found {kind} in {samples:,} samples ({share:.2%}) {took}."
    return None
