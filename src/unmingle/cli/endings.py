"""The last lines of a run on one input, and the exit codes."""

from pathlib import Path

from unmingle.cli.terminal import complain, say
from unmingle.errors import TruncatedInputError
from unmingle.jobs.record import RECORD, Record
from unmingle.jobs.text import clock

FAILED, MISUSED, TRUNCATED = 1, 2, 3


def summarise(record: Record, out: Path) -> None:
    """Say what a run did and wrote. Raises if its input is damaged."""
    for warning in record["warnings"]:
        complain("warning", warning)
    if kept := record.get("resumed_frames"):
        say(f"Carried on from {kept} frames that an earlier run had finished.")
    if headline := _headline(record):
        say(headline)
    say(f"Wrote to {out}: {', '.join(record['outputs'])}, {RECORD}")
    if error := record.get("error"):
        raise TruncatedInputError(error + _in_outputs(record))


def _in_outputs(record: Record) -> str:
    if "frame_count" not in record:
        return ""
    note = ", with black ones in place of those lost" if _placeholders(record) else ""
    return f"; the outputs hold {record['frame_count']} frames{note}"


def _placeholders(record: Record) -> int:
    stop = record["first_frame"] + record["frame_count"]
    return sum(len(range(stop)[x["first_frame"] : x["last_frame"] + 1]) for x in record["lost"])


def _headline(record: Record) -> str | None:
    seconds = record["timings"]["total"]
    took = f"in {seconds:.1f} s"
    match record:
        case {"command": "video", "frame_count": count, "resumed_frames": kept}:
            done = max(count - kept - _placeholders(record), 0)
            return f"Separated {done} frames {took} ({done / seconds:.0f} a second)."
        case {"command": "audio", "duration": duration}:
            return f"Separated {clock(duration)} of sound {took}."
        case {"command": "image", "noise": {"kind": "none"}}:
            return f"Found no impulse noise {took}."
        case {"command": "image", "noise": {"kind": kind, "samples": samples, "share": share}}:
            return f"Found {kind} in {samples:,} samples ({share:.2%}) {took}."
    return None
