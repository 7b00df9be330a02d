"""Links each frame's blobs to the targets so far, from the past alone."""

import numpy as np

from unmingle.video.camera.homography import adjugate
from unmingle.video.grid import Mask
from unmingle.video.tracking.assignment import assign, no_candidates
from unmingle.video.tracking.association import find_candidates
from unmingle.video.tracking.bodies import bodies_of, part_of
from unmingle.video.tracking.fragments import gather_fragments, note_neighbours
from unmingle.video.tracking.observations import Observation, Records
from unmingle.video.tracking.scene import SCENE
from unmingle.video.tracking.sightings import SIGHTING, joined
from unmingle.video.tracking.sites import claim, settle, sort_out
from unmingle.video.tracking.sliding import carry
from unmingle.video.tracking.splitting import share_out
from unmingle.video.tracking.targets import SETTLED, TARGET, correct, predict


class Linker:
    def __init__(self, count: int | None) -> None:
        self._count, self._born, self._labelled = count or 0, 0, 0
        self.reset()

    def reset(self) -> None:
        self.targets, self.scenes = np.zeros(0, TARGET), np.zeros(1, SCENE)
        self._sites = np.zeros(0, TARGET)
        self.scenes["count"] = self._count

    def update(self, observation: Observation, dt: float) -> Records:
        """A sighting of each target that is in this frame, `dt` seconds after the last one."""
        if observation.transform is not None:
            onward = np.ascontiguousarray(adjugate(observation.transform))
            carry(self.targets, onward)
            carry(self._sites, onward)
        if not (observation.blobs["lit"].any() or self.targets["lit"].any() or len(self._sites)):
            return self._follow(observation, dt)
        in_place = self._sort_out(observation, dt)
        moving = self._follow(part_of(observation, ~in_place), dt)
        return joined([moving, self._recognise(part_of(observation, in_place))])

    def _sort_out(self, observation: Observation, dt: float) -> Mask:
        """Make sites of the targets that stay in place, and return the cells that go to sites."""
        blobs, cells, ahead = observation.blobs, observation.cells, self.targets.copy()
        predict(self.scenes, ahead, dt)
        bodies = bodies_of(observation, observation.blob_of_cell, len(blobs))
        in_place, staying = sort_out(self._sites, ahead, blobs, cells, bodies, self.scenes)
        self.targets, new = self.targets[~staying], self.targets[staying]
        new["proof"] = new["sightings"] * new["peak"] ** 2
        self._sites = joined([self._sites, new])
        return in_place

    def _recognise(self, observation: Observation) -> Records:
        owners = np.empty(len(observation.cells), np.intp)
        bodies = bodies_of(observation, observation.blob_of_cell, len(observation.blobs))
        count = claim(self._sites, observation.blobs, observation.cells, bodies, owners)
        self._sites = joined([self._sites, self._new_targets(count - len(self._sites))])
        rows = np.zeros(count, SIGHTING)
        self._label(self._sites)
        settle(self._sites, bodies_of(observation, owners, count), rows)
        self._sites = self._sites.compress(self._sites["doubt"] < 1)
        return rows.compress(rows["track"])

    def _follow(self, observation: Observation, dt: float) -> Records:
        blobs, cells, scenes = observation.blobs, observation.cells, self.scenes
        if not len(blobs) and not len(self.targets):
            return np.zeros(0, SIGHTING)
        scenes["height"], scenes["width"] = observation.shape
        blob_of_cell = observation.blob_of_cell
        targets, bodies = self.targets, bodies_of(observation, blob_of_cell, len(blobs))
        predict(scenes, targets, dt)

        columns, gains = no_candidates(len(targets))
        find_candidates(scenes, targets, blobs, cells, bodies, columns, gains)
        paired, chosen = assign(columns, gains)
        targets["blob"][paired] = chosen
        holders, owners = np.full(len(blobs), -1), np.full(len(cells), -1)
        share_out(scenes, targets, blobs, cells, dt, holders, owners)
        gather_fragments(targets, bodies, holders)
        if len(new := (holders < 0).nonzero()[0]):
            holders[new] = len(targets) + np.arange(len(new))
            targets = joined([targets, self._new_targets(len(new))])
            targets["lit"][holders[new]] = blobs["lit"][new]

        owners = np.where(owners < 0, holders[blob_of_cell], owners)
        bodies = bodies_of(observation, owners, len(targets))
        rows = np.zeros(len(targets), SIGHTING)
        note_neighbours(scenes, targets, bodies, dt)
        self._label(targets)
        correct(scenes, targets, bodies, dt, rows)
        self.targets = targets.compress(targets["doubt"] < 1)
        return rows.compress(rows["track"])

    def _new_targets(self, count: int) -> Records:
        targets = np.zeros(count, TARGET)
        targets["track"] = self._born + 1 + np.arange(count)
        self._born += count
        return targets

    def _label(self, targets: Records) -> None:
        due = (targets["label"] == 0) & (targets["sightings"] >= SETTLED) & ~targets["satellite"]
        for n in due.nonzero()[0]:
            targets["label"][n] = self._labelled = self._labelled + 1
