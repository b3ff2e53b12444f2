import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

from foveal.context.arrays import Inputs, Marks, Targets
from foveal.context.cells import CellNetworks, Layers
from foveal.context.encoders import MapEncoder
from foveal.context.familiarity import Familiarity
from foveal.context.projection import Projection
from foveal.context.ridge import KernelRidge


@pytest.fixture
def inputs(rng):
    cells = [rng.integers(256, size=(8 + k % 3, 12, 5), dtype=np.uint8) for k in range(40)]
    return Inputs(rng.normal(size=(40, 6)).astype(np.float32), cells, 40)


def targets_of(maps):
    """One class, with a box on each true cell."""
    marks = []
    for held in maps:
        corners = np.argwhere(held)[:, ::-1]
        boxes = np.hstack([corners, corners + 1]) / (held.shape[::-1] * 2)
        marks.append({0: Marks(boxes, np.ones((16, 16), bool))})
    return Targets(np.ones((len(maps), 1), bool), np.zeros((len(maps), 1, 4)), marks, np.ones(len(maps)))


def test_the_projection_is_pca_with_unit_total_variance(rng):
    features = rng.normal(size=(200, 30)) * np.geomspace(5, 0.1, 30)
    vectors, residuals = Projection.fit(features, 4)(features)
    pca = PCA(4).fit(features)
    expected = pca.transform(features)
    variance = expected.var(axis=0).sum()
    np.testing.assert_allclose(np.abs(vectors), np.abs(expected) / np.sqrt(variance), atol=1e-6)
    np.testing.assert_allclose(
        residuals, ((features - pca.inverse_transform(expected)) ** 2).sum(axis=1) / variance
    )


def test_each_folds_ridge_is_least_squares_without_that_fold(rng):
    vectors, targets, folds = rng.normal(size=(90, 4)), rng.random((90, 2)), np.arange(90) % 3
    ridge = KernelRidge.fit(vectors, targets, folds, vectors[:30])
    kernel = np.exp(-cdist(vectors, vectors[:30]) / np.sqrt(2))
    for fold in range(3):
        seen, penalty = kernel[folds != fold], 0.1 * (kernel[:30] + 1e-3 * np.eye(30))
        weights = np.linalg.solve(
            seen.T @ seen + penalty, seen.T @ (targets - targets.mean(axis=0))[folds != fold]
        )
        np.testing.assert_allclose(ridge(vectors, fold), kernel @ weights, atol=1e-4)
    np.testing.assert_allclose(
        ridge(vectors), np.mean([ridge(vectors, k) for k in range(3)], axis=0), atol=1e-5
    )


def test_gradients_agree_with_finite_differences(rng):
    layers = Layers(*(rng.normal(size=shape) for shape in [(4, 3), (1, 3), (3, 2), (1, 2)]))
    inputs, labels = rng.normal(size=(10, 4)), rng.integers(2, size=(10, 2))

    def loss():
        logits = (
            np.maximum(inputs @ layers.hidden + layers.hidden_bias, 0) @ layers.output + layers.output_bias
        )
        return (np.logaddexp(0, logits) - labels * logits).sum() / 10

    for weights, gradient in zip(layers, layers.gradients(inputs, labels), strict=True):
        for index in np.ndindex(weights.shape):
            before = loss()
            weights[index] += 1e-7
            assert (loss() - before) / 1e-7 == pytest.approx(gradient[index], abs=1e-4)


def test_a_cell_sees_itself_its_neighbours_and_the_whole_map(inputs):
    encoder, cells = MapEncoder.fit(inputs), inputs.cells[1]
    white = (cells - encoder.mean) @ encoder.whitening
    seen = encoder(inputs.vectors[1], cells).reshape(9, 12, -1)[4, 7]
    expected = [white[4, 7], white[3:6, 6:9].mean(axis=(0, 1)), white.mean(axis=(0, 1))]
    np.testing.assert_allclose(seen[:15], np.concatenate(expected), atol=1e-4)


def test_each_network_learns_only_from_the_other_folds(inputs, rng):
    """The two folds follow opposite rules, so each network must get its own fold wrong."""
    folds = np.arange(40) % 2
    truth = [(cells[..., 0] > 127) ^ (fold == 1) for cells, fold in zip(inputs.cells, folds, strict=True)]
    networks = CellNetworks.fit(MapEncoder.fit(inputs), inputs, targets_of(truth), folds, 8, 200, rng, 1)
    for row in range(4):
        own, other = networks(inputs.vectors[row], inputs.cells[row])[:: 1 - 2 * folds[row], 0]
        assert ((own > 0) == truth[row]).mean() < 0.25 and ((other > 0) == truth[row]).mean() > 0.75
        np.testing.assert_array_equal(networks(inputs.vectors[row], inputs.cells[row], folds[row])[0, 0], own)


def test_an_outline_keeps_the_empty_corners_of_a_box_out():
    outline = np.tri(16, dtype=bool)
    shares = Marks(np.array([[0, 0, 1, 1.0]]), outline).shares((32, 48))
    np.testing.assert_array_equal(shares > 0, outline.repeat(2, 0).repeat(3, 1))


def test_scenes_like_the_training_ones_are_familiar_and_others_not(rng):
    vectors, levels, rows = rng.normal(size=(1000, 8)), 100 + 10 * rng.normal(size=(1000, 3)), np.arange(500)
    novelty = Familiarity.fit(vectors[:500], np.zeros(500), levels[:500], rows, rows % 4).novelty
    new = list(zip(vectors[500:], levels[500:], strict=True))
    assert 0.95 < np.mean([novelty(vector, 0, level).max() <= 1 for vector, level in new]) < 1
    for vector, level in new[:20]:
        for strange in (vector + 9, 0, level), (vector, 99, level), (vector, 0, 0 * level):
            assert novelty(*strange).max() > 2
