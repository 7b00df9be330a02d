"""What the linker knows of an object: a constant-velocity Kalman filter, an ellipse and a look."""

import math

import numpy as np

from unmingle.cpu import compiled
from unmingle.video.tracking.bodies import ELLIPSE
from unmingle.video.tracking.observations import Record, Records
from unmingle.video.tracking.scene import at_edge, is_large, learn_area, learn_look, size_of, stride
from unmingle.video.tracking.sightings import LOOK, floats

TARGET = np.dtype(
    [
        *ELLIPSE,
        *floats("vx", "vy"),
        *floats("pp", "pv", "vv"),  # The covariance of position and velocity, along either axis.
        *floats("last_x", "last_y", "last_size"),  # Of its last body.
        *floats("alone", "unseen"),  # Seconds with a blob to itself, and since it was last seen.
        ("apart", "f8"),  # Seconds with no other body near.
        *floats("proof", "doubt"),  # For and against its being an individual. A doubt of 1 ends it.
        ("parted", "f8"),  # Seconds for which all of it has been in several pieces.
        *floats("way_x", "way_y"),  # The sum of its glides,
        ("peak", "f8"),  # the most light that it has added,
        ("lit", "?"),  # and whether it adds light and has kept its place, as a firing cell does.
        *((name, "i8") for name in ("track", "label", "sightings", "glides")),
        # The rest hold for one frame.
        ("blob", "i8"),  # Or -1.
        *floats("fit_x", "fit_y", "overlap"),  # Its place in a shared blob, and the share hidden.
        *((name, "?") for name in ("shared", "broken", "crowded", "satellite")),
    ],
    align=True,
)

# Motion. In one second the velocity changes by about so many strides a second,
AGILITY = 2.7
TURNING = 1.0  # and by this share of itself.
FIRST_SPEED = 5.0  # Strides a second that a new target may have,
FIRST_STEP = 0.5  # and strides a frame, for a time lapse.
COAST = 0.56  # Seconds that it may go unseen. A longer gap is closed with hindsight.

# The error of a measured centre, in sizes:
JITTER = 0.08  # always,
MISMATCH = 0.5  # if nearly all of the area is missing,
SHARING = 0.14  # in a shared blob,
OVERLAP = 0.8  # and there, if it is nearly all hidden.

# Seconds in which the model follows what is seen. Its area grows fast, and at once on entering.
GROWING = 0.2
ENTERING = 0.05
FADING = 5.0  # It shrinks slowly, since what is partly hidden is as large as ever,
RECEDING = 3.0  # or within this many sizes of travel, for perspective.
SHAPING = 0.1  # The shape, if it is whole and alone,
TANGLED = 1.0  # if it shares a blob,
BROKEN = 2.0  # and if it is in pieces.
LOOKING = 2.0

SWELL = 0.1  # The share by which the size may change in a step that is a glide,
PERSPECTIVE = 0.1  # the share of the step by which it may change besides,
LARGE_SWELL = 1.0  # the same for a large thing, which may be coming into view,
SWERVE = 0.2  # and the sizes by which the step may miss its prediction.
FRESH = 2.5  # Frames that the step may span, so that one missed frame does not break a glide.
IN_PLACE = 0.4  # Sizes that something lit may glide, and still be a cell that fires.

SETTLED = 3  # Sightings after which a target has an area and a velocity to go by.
UNSURE = 0.4  # The mismatch of areas from which a sighting may be of something else.
WHOLE = 0.8  # The share of its area from which nothing of a target is hidden.
PARTING = 0.56  # Seconds for which a whole target may be in pieces before they are two objects.
PROVEN = 1.5  # Sizes of travel with a steady area, which show that a target is no mere piece.
LONGEST_STEP = 0.5  # Sizes of it that count in one frame, since a jump proves nothing.
RESTING = 5.0  # Seconds in the open that count as much as one size of travel.
CROWDED = 0.3  # The weight of travel beside another, as the pieces of one object travel too.
APART = 0.15  # Seconds in the open that show it, until the typical area is known.
HALF = 0.5  # The share of the typical area that shows the same.


@compiled
def is_individual(scene: Record, target: Record) -> bool:
    sized = target.area > HALF * scene.typical_area if scene.typical_area else target.apart > APART
    return bool(target.proof > PROVEN or sized)


@compiled
def predict(scenes: Records, targets: Records, dt: float) -> None:
    for target in targets:
        length = stride(scenes[0], size_of(target.area))
        if target.sightings == 1 and not target.unseen:
            target.vv = length**2 * (FIRST_SPEED**2 + (FIRST_STEP / dt) ** 2)
        noise = (AGILITY * length) ** 2 + TURNING**2 * (target.vx**2 + target.vy**2)
        target.x, target.y = target.x + dt * target.vx, target.y + dt * target.vy
        target.pp += dt * (2 * target.pv + dt * (target.vv + dt * noise / 3))
        target.pv += dt * (target.vv + dt * noise / 2)
        target.vv += dt * noise
        target.unseen += dt
        target.blob = -1
        target.shared = target.broken = target.crowded = target.satellite = False


@compiled
def correct(scenes: Records, targets: Records, bodies: Records, dt: float, rows: Records) -> None:
    """Update each target by its body, and fill in its row. That of an unseen one stays zeros."""
    scene = scenes[0]
    for n in range(len(targets)):
        target, body, row = targets[n], bodies[n], rows[n]
        if not body.area and not (target.shared and scene.count):
            inside = 0 <= target.x < scene.width and 0 <= target.y < scene.height
            gone = scene.width and not inside
            if gone or target.unseen > min(COAST, target.alone) + dt / 2:
                target.doubt = 1.0
            continue
        if not target.sightings or (target.parted > PARTING and not target.shared):
            # It is new, or it has let its other pieces go, or taken them in.
            target.x, target.y, target.area, target.parted = body.x, body.y, body.area, 0.0
            target.xx, target.xy, target.yy = body.xx, body.xy, body.yy
        ratio = max(body.area / target.area, 1e-3)
        mismatch = 1 - min(ratio, 1 / ratio) if target.sightings >= SETTLED else 0.0
        row.glides = _glide(scene, target, body, dt)
        if row.glides:
            row.glide_x, row.glide_y = body.x - target.last_x, body.y - target.last_y
        if target.lit:
            _watch_light(target, body, row)
        target.last_x, target.last_y, target.last_size = body.x, body.y, size_of(body.area)
        row.seen_x, row.seen_y = _locate(target, body, mismatch)
        row.at_edge = body.area > 0 and at_edge(scene, body)
        if row.at_edge:  # The rest of it may be out of view.
            across, down = min(row.seen_x, scene.width - 1), min(row.seen_y, scene.height - 1)
            row.seen_x = max(across, 0.0) if target.shared else body.x
            row.seen_y = max(down, 0.0) if target.shared else body.y
        travel = dt * math.hypot(target.vx, target.vy) / stride(scene, size_of(target.area))
        target.sightings, target.unseen = target.sightings + 1, 0.0
        target.parted = target.parted + dt if target.broken and ratio > WHOLE else 0.0
        if not target.shared:
            _credit(scene, target, body, dt, min(travel, LONGEST_STEP), mismatch)
        _adapt(scene, target, body, dt, travel)
        row.unsure = target.shared or mismatch > UNSURE
        report(target, body, row)


@compiled
def _glide(scene: Record, target: Record, body: Record, dt: float) -> bool:
    """Whether the step since the last frame is one of a solid thing in steady motion.

    Patches of leaves and water get about too, but by jumps, and by growing and shrinking.
    """
    x, y = body.x - target.last_x, body.y - target.last_y
    size, last, step = size_of(body.area), target.last_size, math.hypot(x, y)
    swerve = math.hypot(x - target.unseen * target.vx, y - target.unseen * target.vy)
    swell = abs(size - last) - SWELL * size - 1
    steady = swell < PERSPECTIVE * step and swerve < SWERVE * size + step / 2
    fresh = target.sightings > 0 and target.unseen < FRESH * dt
    target.glides = target.glides + 1 if steady and fresh else 0
    if is_large(scene, min(size, last)):  # It is no leaf, and may be past in a few frames.
        return bool(fresh and swell < LARGE_SWELL * step)
    return bool(target.glides > 1)  # One such step may be chance.


@compiled
def _watch_light(target: Record, body: Record, row: Record) -> None:
    """A blob of cells shifts too, as one lights up beside another. But then its size changes."""
    size, target.peak = size_of(body.area), max(target.peak, body.look[3])
    if abs(size - target.last_size) < SWELL * size:
        target.way_x, target.way_y = target.way_x + row.glide_x, target.way_y + row.glide_y
        target.lit = math.hypot(target.way_x, target.way_y) < IN_PLACE * size


@compiled
def _locate(target: Record, body: Record, mismatch: float) -> tuple[float, float]:
    """The Kalman update. Returns the measured centre, or the filter's if that is in doubt."""
    x, y, error = body.x, body.y, MISMATCH * mismatch**2
    if target.shared:
        x, y, error = target.fit_x, target.fit_y, SHARING + OVERLAP * target.overlap
    variance = size_of(target.area) ** 2 * (JITTER**2 + error**2)
    if not target.sightings:
        target.pp = variance
        return x, y
    gain, pull = target.pp / (target.pp + variance), target.pv / (target.pp + variance)
    across, down = x - target.x, y - target.y
    target.x, target.y = target.x + gain * across, target.y + gain * down
    target.vx, target.vy = target.vx + pull * across, target.vy + pull * down
    target.vv -= pull * target.pv
    target.pp, target.pv = (1 - gain) * target.pp, (1 - gain) * target.pv
    trust = JITTER**2 / (JITTER**2 + error**2)
    return target.x + trust * (x - target.x), target.y + trust * (y - target.y)


@compiled
def _credit(
    scene: Record, target: Record, body: Record, dt: float, travel: float, mismatch: float
) -> None:
    """What a sighting on its own says of the target, and of individuals in this scene."""
    target.alone += dt
    target.apart += 0.0 if target.crowded else dt
    if target.sightings > SETTLED:
        evidence = CROWDED * travel if target.crowded else travel + dt / RESTING
        target.proof += evidence * max(1 - 2 * mismatch, 0.0)
    if target.sightings > 2 * SETTLED:
        learn_look(scene, target.look, body.look)
    if target.proof > PROVEN:
        learn_area(scene, body.area, travel)


@compiled
def _adapt(scene: Record, target: Record, body: Record, dt: float, travel: float) -> None:
    """Move a target's area, shape and look towards its body's. At first they are plain means."""
    mean = 1 / target.sightings
    if not target.shared:
        growth = dt / (ENTERING if at_edge(scene, body) else GROWING)
        rate = growth if body.area > target.area else dt / FADING + travel / RECEDING
        target.area += max(mean, 1 - math.exp(-rate)) * (body.area - target.area)
    seen = min(body.area / target.area, 1.0) ** 2
    seconds = TANGLED if target.shared else BROKEN if target.broken else SHAPING
    share = seen * max(mean, 1 - math.exp(-dt / seconds))
    target.xx += share * (body.xx - target.xx)
    target.xy += share * (body.xy - target.xy)
    target.yy += share * (body.yy - target.yy)
    share = 0.0 if target.shared else max(mean, seen * dt / (dt + LOOKING))
    for k in range(LOOK):
        target.look[k] += share * (body.look[k] - target.look[k])


@compiled
def report(target: Record, body: Record, row: Record) -> None:
    row.track, row.label, row.size = target.track, target.label, size_of(target.area)
    row.shared, row.satellite, row.area = target.shared, target.satellite, body.area
    row.x, row.width, row.lit = body.left, body.right - body.left, target.lit
    row.y, row.height = body.top, body.bottom - body.top
    if not body.area:  # It is hidden behind another, so it gets the box of its ellipse.
        row.width, row.height = 4 * math.sqrt(target.xx), 4 * math.sqrt(target.yy)
        row.x, row.y = row.seen_x - row.width / 2, row.seen_y - row.height / 2
    for k in range(LOOK):
        row.look[k], row.glimpse[k] = target.look[k], body.look[k]
