import numpy as np
import pytest
from scipy.ndimage import uniform_filter
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

from foveal.context.arrays import N_CELLS, Inputs, Targets, blur
from foveal.context.cells import CellNetworks, Encoder, Layers, with_areas
from foveal.context.familiarity import Familiarity
from foveal.context.projection import Projection
from foveal.context.ridge import KernelRidge


@pytest.fixture
def inputs(rng):
    cells = with_areas(rng.integers(256, size=(40, N_CELLS, 5), dtype=np.uint8))
    return Inputs(rng.normal(size=(40, 6)).astype(np.float32), cells)


def targets_of(cells):
    """From booleans `(scenes, classes, cells)`."""
    return Targets(cells.any(axis=2), np.zeros((*cells.shape[:2], 4)), np.packbits(cells, axis=2))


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


def test_prediction_sees_each_cell_as_training_does(inputs, rng):
    targets = targets_of(rng.random((40, 2, N_CELLS)) < 0.1)
    networks = CellNetworks.fit(inputs, targets, np.arange(40) % 2, 8, 20, rng, 1)
    seen = Encoder.fit(inputs).some_cells(inputs, np.full(N_CELLS, 7), np.arange(N_CELLS))
    for fold in range(2):
        hidden, hidden_bias, output, output_bias = (part[fold] for part in networks.layers)
        expected = np.maximum(seen @ hidden + hidden_bias, 0) @ output + output_bias
        np.testing.assert_allclose(networks(inputs)[7, fold], expected.T, atol=1e-4)
        np.testing.assert_allclose(networks(inputs, fold)[7, 0], expected.T, atol=1e-4)


def test_a_mirrored_cell_looks_like_the_cell_of_the_mirror_image(inputs):
    order, cells, rows = np.array([0, 3, 2, 1, 4]), np.arange(N_CELLS), np.zeros(N_CELLS, int)
    opposite, encoder = cells.reshape(16, 16)[:, ::-1].ravel(), Encoder.fit(inputs)
    image = inputs._replace(cells=with_areas(inputs.cells[:, opposite][..., order]))
    found = encoder.some_cells(inputs._replace(mirror=order), rows, cells, mirrored=True)
    looks = 14 * 5
    np.testing.assert_allclose(
        found[:, :looks], encoder.some_cells(image, rows, opposite)[:, :looks], atol=0.03
    )
    np.testing.assert_array_equal(found[:, looks:], encoder.some_cells(inputs, rows, cells)[:, looks:])


def test_each_network_learns_only_from_the_other_folds(inputs, rng):
    """The two folds follow opposite rules, so each network must get its own fold wrong."""
    folds = np.arange(40) % 2
    truth = (inputs.cells[:, :N_CELLS, 0] > 127) ^ (folds[:, None] == 1)
    networks = CellNetworks.fit(inputs, targets_of(truth[:, None]), folds, 8, 150, rng, 1)
    for fold in range(2):
        right = (networks(inputs, fold)[:, 0, 0] > 0) == truth
        assert right[folds == fold].mean() < 0.15 and right[folds != fold].mean() > 0.85


def test_packed_cells_read_back(rng):
    cells = rng.random((6, 3, N_CELLS)) < 0.5
    rows, which = rng.integers(6, size=50), rng.integers(N_CELLS, size=50)
    np.testing.assert_array_equal(targets_of(cells).holds(rows, which), cells[rows, :, which])
    np.testing.assert_array_equal(targets_of(cells).cells(rows, 2), cells[rows, 2])


def test_blur_averages_the_neighbours_that_exist(rng):
    image = rng.random((16, 16))
    expected = uniform_filter(image, mode="constant") / uniform_filter(np.ones((16, 16)), mode="constant")
    np.testing.assert_allclose(blur(image.ravel()), expected.ravel(), atol=1e-6)


def test_scenes_like_the_training_ones_are_familiar_and_others_not(rng):
    vectors, levels, none = rng.normal(size=(1000, 8)), 100 + 10 * rng.normal(size=(1000, 3)), np.zeros(500)
    trust = Familiarity.fit(vectors[:500], none, levels[:500], np.arange(500) % 4)
    vectors, levels = vectors[500:], levels[500:]
    assert 0.95 < (trust(vectors, none, levels) == 1).mean() < 1
    for strange in (vectors + 9, none, levels), (vectors, none + 99, levels), (vectors, none, 0 * levels):
        assert not trust(*strange).any()
