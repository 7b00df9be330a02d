"""The stages of `video/pipeline.py` for one frame at a time::

defects ─► learn ─► register ─► method ─► segment ─► Frame, and a test for a cut
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import serial_blas
from unmingle.errors import InputError
from unmingle.media import Clip, Image, Picture, open_clip
from unmingle.media.channels import Choice
from unmingle.video.background import Background
from unmingle.video.background.model import THRESHOLD
from unmingle.video.camera.signatures import COMPARED
from unmingle.video.config import VideoConfig
from unmingle.video.defects import DefectWatch
from unmingle.video.filters import blur
from unmingle.video.findings import Finding, flooding, is_flooded
from unmingle.video.footage import Prepared
from unmingle.video.frame import Frame, Layer
from unmingle.video.grid import Grid, Mask
from unmingle.video.live.budget import Budgeted
from unmingle.video.live.cuts import CutWatch
from unmingle.video.live.learning import Learner
from unmingle.video.masks.absorption import Absorption, LiveSnapshots, absorbed_objects
from unmingle.video.masks.segmenter import Segmenter
from unmingle.video.methods.network.unfolded import UnfoldedMethod
from unmingle.video.records import Estimate, Logits, Window
from unmingle.video.shots import ENDLESS, Shot, adopt

NAME = "the stream"
SPECKLE = 5  # Pixels over which scores are averaged, so that noise is no change.
MEMORY = 3  # Times `absorb_after` that the samples span, so that no fit absorbs an object sooner.


class LivePipeline:
    """Separates each frame from itself and the earlier ones alone.

    If it `waits`, a frame waits for a fit that is due, and so the masks do not depend on timing.
    """

    def __init__(self, config: VideoConfig, *, waits: bool = True, channel: Choice = None) -> None:
        method, memory = config.method, MEMORY * (config.absorb_after or 0)
        if not method.fits_background:
            raise InputError(
                f"the method {config.method_name} needs many frames at once, and cannot run live"
            )
        if config.camera == "moving" or (config.background and config.background.panorama):
            raise InputError("a camera that moves cannot be followed live; record it to a file")
        if config.quality != "best" and isinstance(method, UnfoldedMethod):
            method = Budgeted(method)
        self.config, self._method, self._given = config, method, config.background
        self._learner = Learner(method, config.threads, waits=waits, memory=memory)
        self._channel = channel
        self._watch, self._flooded, self._is_new = DefectWatch(), 0, False
        self._first: Clip | None = None
        self._latest: Shot | None = None
        self._probes: list[NDArray[Any]] = []
        self._previous: list[Prepared]
        self._snapshots: LiveSnapshots | None
        self._absorption: Absorption | None
        self._forget()

    @property
    def plate(self) -> Image | None:
        """The empty scene as it was last fitted, if it has been."""
        return self._watch.defects.restore(self._latest.model.plate) if self._latest else None

    def close(self) -> None:
        self._learner.close()

    def __call__(self, picture: Picture) -> Frame:
        """The picture's image may be any array, and is copied."""
        image, findings = self._checked(picture), list[Finding]()
        if self._watch.see(image):  # The samples so far have the new defects in them.
            self._forget()
        defects = self._watch.defects.not_objects() if self._given else self._watch.defects
        filled = defects.fill(image)
        reduced = np.array(self._grid.resample(filled))  # The caller may draw on the frame's image.
        prepared = Prepared(picture.index, picture.time, image, filled, reduced)
        frame = Frame(
            picture.index, picture.time, image, np.zeros(image.shape[:2], bool), self._is_new
        )
        self._is_new = False
        if self._snapshots:
            self._snapshots.see(reduced, picture.time)
        if self._given:
            shot = self._adopt(self._given, reduced, findings)
        else:
            self._learner.see(filled, reduced, picture.time)
            shot = self._learner.shot
        if shot is None:
            self._previous = [prepared]
            return frame

        with serial_blas:  # Its threads would spin on the core that a fit needs.
            window = self._register(prepared, shot)
            estimate = self._method(window, shot.model)
            absorbed = shown = None
            if self._absorption:
                absorbed = self._absorption(
                    window, estimate, -1, picture.time, shot.stabiliser, shot.scene
                )
                shown = absorbed_objects(absorbed, window, estimate, -1)
            mask = defects.clear(self._segmenter(window, estimate, -1, absorbed), image)
            transform, coefficients = window.transforms[-1], estimate.coefficients[-1]
            self._learner.see_behind(filled, mask, transform, float(coefficients[0]))
            findings += self._check_view(window, estimate, mask, absorbed)
        local = None if estimate.local is None else estimate.local[-1]
        layer = Layer(estimate.background, coefficients, transform, 1.0, local)
        return replace(
            frame,
            mask=mask,
            findings=tuple(findings),
            layers=(layer,),
            absorbed=shown,
            defects=defects,
        )

    def _checked(self, picture: Picture) -> Image:
        """A frame as any clip would give it."""
        frame = np.asarray(picture.image)
        is_chosen_from = frame.ndim == 3 and self._channel is not None
        if not (frame.ndim == 2 or frame.shape[2:] == (3,) or is_chosen_from):
            raise InputError(f"a frame must be (H, W) or (H, W, 3), not {frame.shape}")
        if frame.dtype.kind == "f" and not np.isfinite(frame).all():
            raise InputError(f"{NAME}: frame {picture.index} holds NaN or infinity")
        clip = open_clip(np.broadcast_to(frame, (2, *frame.shape)), channel=self._channel)
        if self._first is None:
            self._begin(clip)
        elif (clip.shape, clip.dtype) != (self._first.shape, self._first.dtype):
            raise InputError(
                f"this frame is {clip.dtype} {clip.shape},"
                f" but the first was {self._first.dtype} {self._first.shape}"
            )
        return next(clip.read(range(1))).image

    def _begin(self, clip: Clip) -> None:
        self._grid, masks = self.config.grid_for(NAME, clip), self.config.masks_for(NAME, clip)
        self._segmenter = Segmenter(Grid(*clip.shape[:2]), self._grid, masks)
        self._first = clip

    def _forget(self) -> None:
        self._learner.forget()
        self._previous = []
        self._registered: tuple[Shot, Window] | None = None
        self._cuts = CutWatch()
        seconds = self.config.absorb_after
        self._snapshots = LiveSnapshots(seconds) if seconds else None
        self._absorption = Absorption(self._snapshots) if self._snapshots else None

    def _adopt(
        self, given: Background, reduced: NDArray[Any], findings: list[Finding]
    ) -> Shot | None:
        """The first two frames tell whether the camera is where the saved background's was."""
        if len(self._probes) == 2:
            return self._latest
        self._probes.append(reduced)
        shot = adopt(NAME, ENDLESS, given, self._probes)
        findings += shot.findings
        return shot

    def _register(self, picture: Prepared, shot: Shot) -> Window:
        """This frame, after the one before it if the method takes that as context."""
        window = latest = shot.window([picture])[0]
        if self._method.context and self._previous:
            if self._registered and self._registered[0] is shot:
                before = self._registered[1]
            else:
                before = shot.window(self._previous)[0]
            images = np.concatenate([before.images, latest.images])
            window = Window(
                (), images, [*before.transforms, *latest.transforms], range(2), self._grid
            )
        self._previous, self._registered, self._latest = [picture], (shot, latest), shot
        return replace(window, originals=[picture.filled] * len(window.images))

    def _check_view(
        self, window: Window, estimate: Estimate, mask: Mask, absorbed: Mask | None
    ) -> Sequence[Finding]:
        """Start afresh after a cut, and doubt a mask that stays flooded without one."""
        changed = mask
        if isinstance(estimate.sparse, Logits):  # A network sees no object in a view that is new.
            model = estimate.background.model
            scores, _ = model.score(window.images[-1:], estimate.coefficients[-1:])
            changed = blur(scores[0], SPECKLE) > THRESHOLD
            if (allowed := self._segmenter.allowed(window, -1, absorbed)) is not None:
                changed &= allowed
        if self._given is None and self._cuts.see(
            window.images[-1], changed, self._learner.samples
        ):
            self._forget()
            self._is_new = True
        if self._learner.is_behind:  # Then the background may be at fault, and not the camera.
            return []
        self._flooded = self._flooded + 1 if is_flooded(changed) else 0
        # A cut would have been recognised by now.
        flood = self._flooded == COMPARED + 1 and flooding(NAME, self._flooded, self._flooded)
        return [flood] if flood else []
