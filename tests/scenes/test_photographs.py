"""The gate's promises, on photographs."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from foveal import ScenePrior, read_scenes
from foveal.gating.tiles import tiles_of
from foveal.reproduce.sites import CHANGES, deleted_and_caught


@pytest.fixture(scope="module")
def airports(data):
    """A gate trained on some airports with no groups, and the pictures of the others."""
    scenes = read_scenes(data / "aircraft")
    known = np.array([Path(scene.image).parent.name <= "site16" for scene in scenes])
    return ScenePrior().fit(scenes[known]).gate(tile=256, overlap=0.2), scenes[~known]


def outcome(gate, pairs):
    """The shares of tiles skipped and of objects found, for images with their boxes in fractions."""
    runs, found = [], []
    for image, boxes in pairs:
        tiles = tiles_of(image.size, gate.tiling)
        runs.append((tiles.regions(image.size)[:, None] == gate.regions(image)).all(axis=2).any(axis=1))
        found.append(tiles.holding(boxes) @ runs[-1])
    return 1 - np.concatenate(runs).mean(), np.concatenate(found).mean()


def test_the_recall_holds_at_new_airports_however_they_are_shown(airports, data):
    gate, scenes = airports
    pairs = [(Image.open(scene.image), scene.boxes / 1280) for scene in scenes]
    assert gate.prior.n_groups_ == 17
    for name, change in CHANGES.items():
        skipped, found = outcome(gate, [(change(image), boxes) for image, boxes in pairs])
        assert found > 0.9 and skipped > 0.3, name

    four = pairs[::5][:4]
    mosaic, corners = Image.new("RGB", (2560, 2560)), [(0, 0), (1, 0), (0, 1), (1, 1)]
    for (image, _), (x, y) in zip(four, corners, strict=True):
        mosaic.paste(image, (1280 * x, 1280 * y))
    boxes = np.vstack([(own + corner * 2) / 2 for (_, own), corner in zip(four, corners, strict=True)])
    sharper = four[0][0].resize((2560, 2560))
    assert [gate.prior.estimate(image)["aircraft"].map.shape for image in (mosaic, sharper)] == [
        pytest.approx((90, 90), abs=6),
        pytest.approx((45, 45), abs=3),
    ]
    skipped, found = outcome(gate, [(mosaic, boxes)])
    assert found > 0.9 and skipped > 0.3

    others = sorted((data / "smoke" / "images").glob("*/*_000.jpg"))
    assert np.mean([gate.decide(path).estimates.familiar for path in others]) < 0.2


def test_the_audit_finds_deleted_smoke_labels(data):
    assert deleted_and_caught(read_scenes(data / "smoke")[:400:2], 0) >= 0.7
