"""The empty scene, from a clip or photos of it."""

import numpy as np

from foveal.errors import FovealError
from foveal.io.images import Picture, read_image
from foveal.io.objects import ViewsLike, split_views
from foveal.io.videos import sample_frames
from foveal.numerics.sampling import evenly

_N_FRAMES = 5


def empty_scene(views: ViewsLike) -> Picture:
    """The median of a few frames at full size, which leaves out noise and whatever passes by."""
    source = split_views(views)
    if isinstance(source, list):
        frames = [read_image(source[i]) for i in evenly(len(source), _N_FRAMES)]
    else:
        frames = sample_frames(source, _N_FRAMES)
    if len({frame.pixels.shape for frame in frames}) > 1:
        raise FovealError("The background's images differ in size. Give a clip or photos from one camera.")
    stack = np.sort([frame.pixels for frame in frames], axis=0)
    return Picture(stack[len(stack) // 2].copy(), frames[0].size)
