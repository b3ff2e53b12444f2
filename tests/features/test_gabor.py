import numpy as np
import pytest
from scipy import ndimage

from foveal.features import Gist
from foveal.features.gabor import gabor_energy


def by_convolution(image, sizes, n_orientations, grid):
    cell = len(image) // grid
    blocks = []
    for size in sizes:
        y, x = np.mgrid[:size, :size] - size // 2
        envelope = np.exp(-(x**2 + y**2) / (size / 4) ** 2)
        envelope /= envelope.sum()
        for angle in np.pi * np.arange(n_orientations) / n_orientations:
            wave = envelope * np.exp(2j * np.pi * 2 / size * (x * np.cos(angle) + y * np.sin(angle)))
            response = ndimage.convolve(image.astype(float), wave - wave.sum() * envelope, mode="mirror")
            blocks.append(np.abs(response).reshape(grid, cell, grid, cell).mean(axis=(1, 3)))
    return np.array(blocks)


@pytest.mark.parametrize("as_float", [False, True])
def test_paper_bank_agrees_with_direct_convolution(rng, as_float):
    image = ndimage.gaussian_filter(rng.random((128, 128)), 1)
    pixels = image if as_float else (image * 255).astype(np.uint8)
    expected = by_convolution(pixels if as_float else pixels / 255, (9, 13, 17), 4, 32).ravel()
    vector = Gist.paper().transform([pixels])[0]
    assert vector.shape == (12288,)
    assert np.abs(vector - expected).max() < 1e-4 * expected.max()


@pytest.mark.parametrize(
    ("size", "sizes", "n_orientations", "grid"),
    [(64, (5, 9), 6, 8), (40, (3, 21), 5, 4), (18, (7,), 1, 18), (33, (11,), 8, 3), (8, (21,), 2, 1)],
)
def test_any_bank_agrees_with_direct_convolution(rng, size, sizes, n_orientations, grid):
    images = rng.random((3, size, size), np.float32)
    energy = gabor_energy(images, sizes, n_orientations, grid)
    for image, found in zip(images, energy, strict=True):
        expected = by_convolution(image, sizes, n_orientations, grid)
        assert np.abs(found.reshape(expected.shape) - expected).max() < 1e-4 * expected.max()


def test_stripes_excite_the_orientation_of_their_frequency():
    y, x = np.mgrid[:128, :128]
    for index, (dx, dy) in enumerate([(1, 0), (0.707, 0.707), (0, 1), (-0.707, 0.707)]):
        stripes = (127 + 120 * np.cos(2 * np.pi * 2 / 13 * (dx * x + dy * y))).astype(np.uint8)
        energy = Gist.paper().transform([stripes]).reshape(3, 4, -1).mean(axis=2)
        assert np.unravel_index(energy.argmax(), energy.shape) == (1, index)
