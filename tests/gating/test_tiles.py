import numpy as np
import pytest

from foveal.gating.tiles import Tiles


@pytest.mark.parametrize(("size", "tile", "overlap"), [((320, 160), 80, 0), ((400, 240), 120, 40)])
def test_a_tile_scores_the_best_of_the_cells_nearest_to_its_middle(rng, size, tile, overlap):
    tiles, heat = (
        Tiles.lay(size, (tile, tile), (overlap, overlap)),
        rng.random((size[1] // 10, size[0] // 10)),
    )
    middles, expected = tiles.regions(size).reshape(-1, 2, 2).mean(axis=1), np.zeros(tiles.n_tiles)
    for (row, column), value in np.ndenumerate(heat):
        nearest = np.linalg.norm(middles - (10 * column + 5, 10 * row + 5), axis=1).argmin()
        expected[nearest] = max(expected[nearest], value)
    np.testing.assert_allclose(tiles.scores(heat), expected)


def test_tiles_smaller_than_a_cell_all_get_a_score(rng):
    assert np.isfinite(scores := Tiles.lay((100, 100), (7, 7), (0, 0)).scores(rng.random((4, 4)))).all()
    assert len(scores) == 15 * 15


def test_only_tiles_that_hold_enough_of_an_object_count():
    tiles = Tiles.lay((100, 10), (50, 10), (25, 0))
    boxes = np.array([[0.3, 0, 0.4, 1], [0.45, 0, 0.6, 1], [0.6, 0, 0.9, 1], [0.41, 0, 0.51, 1]])
    assert tiles.best(np.array([5.0, 1, 3]), boxes).tolist() == [5, 1, 3, 5]
    assert (tiles.fewest(boxes), tiles.fewest(boxes[:0])) == (2, 0)


def test_a_thin_last_tile_shares_its_cells_with_its_neighbour():
    heat = np.zeros((12, 21))
    heat[11, 3] = 1
    assert Tiles.lay((768, 432), (416, 416), (0, 0)).scores(heat).tolist() == [1, 0, 1, 0]
