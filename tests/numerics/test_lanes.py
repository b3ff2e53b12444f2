import numba
import numpy as np

from foveal.numerics.lanes import WIDTH, absolute, largest, load, maximum, minimum, splat, sqrt, store


def test_lanes_compute_as_numpy_does_at_any_offset(rng):
    @numba.njit
    def mix(floats, small, out, out_bytes):
        a, b = load(floats, 3), load(small, 1)
        total = splat(2)
        total += sqrt(absolute(a)) * b - 1 / (b + 1)
        store(out, 1, maximum(total, 10))
        store(out_bytes, 0, minimum(0.5 * b, 100))
        return largest(a)

    floats, small = rng.standard_normal(WIDTH + 3, np.float32), rng.integers(0, 256, WIDTH + 1, np.uint8)
    out, out_bytes = np.zeros(WIDTH + 2, np.float32), np.zeros(WIDTH, np.uint8)
    a, b = floats[3:], small[1:].astype(float)
    assert mix(floats, small, out, out_bytes) == a.max()
    np.testing.assert_allclose(
        out, [0, *np.maximum(2 + np.sqrt(np.abs(a)) * b - 1 / (b + 1), 10), 0], rtol=1e-5
    )
    np.testing.assert_array_equal(out_bytes, np.minimum(b // 2, 100))
