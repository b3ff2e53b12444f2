"""What a prior remembers of its training images, so that they never count as tests."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foveal.context.folds import NEAR
from foveal.context.projection import Projection, squared_distances
from foveal.io.scenes import Scene
from foveal.numerics.stages import stage
from foveal.scenes.learned import likenesses
from foveal.scenes.sample import Identity, Sample
from foveal.scenes.sites import original_of


def label_prints(scenes: Sequence[Scene]) -> np.ndarray:
    """A checksum of the boxes of each scene that has any."""
    return np.array([zlib.crc32(scene.boxes.tobytes()) for scene in scenes if scene.labels], np.uint32)


def _original_print(scene: Scene) -> int | None:
    return None if (name := original_of(scene)) is None else zlib.crc32(name.encode(errors="replace"))


@stage("scene-memory")
class Memory(NamedTuple):
    fingerprints: np.ndarray  # of the pixels
    labels: np.ndarray  # checksums of boxes
    originals: np.ndarray  # checksums of the names of Roboflow's originals
    projection: Projection | None  # of likenesses. A model of format 1 has none.
    likenesses: np.ndarray  # each vector, and then the length that it leaves out

    @classmethod
    def of(cls, sample: Sample, scenes: Sequence[Scene]) -> "Memory":
        prints, counts = np.unique(label_prints(scenes), return_counts=True)
        originals = {_original_print(example.scene) for example in sample} - {None}
        projection, vectors, residuals = likenesses(sample)
        return cls(
            np.sort(np.array([example.identity.fingerprint for example in sample], np.uint64)),
            prints[counts == 1],
            np.sort(np.array(list(originals), np.uint32)),
            projection,
            np.column_stack([vectors, np.sqrt(residuals)]).astype(np.float16),
        )

    def has_labels_of(self, scenes: Sequence[Scene]) -> bool:
        """Images that were saved again have other pixels, but the same boxes."""
        return len(prints := label_prints(scenes)) > 0 and bool(np.isin(prints, self.labels).mean() > 0.5)

    def has(self, scene: Scene, identity: Identity) -> bool:
        """The checksums of format 1 are of another decoding, so there the boxes must tell too."""
        by_boxes = self.projection is None and self.has_labels_of([scene])
        return by_boxes or bool((self.fingerprints == np.uint64(identity.fingerprint)).any())

    def has_near_copy(self, scene: Scene, identity: Identity) -> bool:
        if self.projection is None:
            return False
        vector, residual = self.projection(identity.likeness)
        distances = squared_distances(
            np.append(vector, np.sqrt(residual))[None], self.likenesses.astype(np.float32)
        )
        return bool(distances.min() < NEAR / 2 or _original_print(scene) in self.originals)
