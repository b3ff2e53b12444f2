import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from scipy.linalg import sqrtm
from tiny_network import save_tiny_network
from turntables import clip, trained

from foveal import FovealError, Recognizer
from foveal.features import Network, download
from foveal.features.patches import layout, patch_subspace


def run_offline(home, *arguments):
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("HF_", "XDG_", "ORT_", "FOVEAL_W"))
    }
    environment |= {"HOME": str(home), "HF_HUB_OFFLINE": "1"}
    home.mkdir()
    command = [sys.executable, "-m", "foveal", *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_the_maps_are_timms(data):
    reference = np.load(data / "mobilenet_reference.npz")
    maps = Network().resolved().weights.maps(reference["pixels"])
    for name in ("stride8", "stride16", "stride32"):
        np.testing.assert_allclose(getattr(maps, name), reference[name].transpose(0, 2, 3, 1), atol=5e-4)


@pytest.mark.parametrize("side", [2, 5], ids=["fewer patches than channels", "more"])
def test_the_product_of_patch_subspaces_is_that_of_matrix_roots(rng, side):
    patches, weights = rng.normal(size=(2, side, side, 9)), rng.random((2, side, side))
    scatters = np.einsum("nyx,nyxi,nyxj->nij", weights, patches, patches)
    first, second = patch_subspace(patches, weights)
    assert first @ second == pytest.approx(np.trace(sqrtm(scatters[0]) @ sqrtm(scatters[1])).real, rel=1e-5)


def test_only_the_layout_knows_where_a_patch_lies(rng):
    patches, weights = rng.normal(size=(1, 4, 4, 6)), np.full((1, 4, 4), 1 / 16)
    mirrored = patches[:, :, ::-1]
    assert patch_subspace(mirrored, weights) == pytest.approx(patch_subspace(patches, weights))
    assert layout(mirrored, weights)[0, :6] == pytest.approx(-layout(patches, weights)[0, :6])


def test_images_of_any_shape_and_type_get_their_own_vectors(rng):
    images = [
        rng.integers(0, 256, shape, np.uint8) for shape in [(1, 1), (3, 900, 3), (300, 90, 3), (50, 50)]
    ]
    vectors = Network().transform(images)
    assert np.isfinite(vectors).all()
    assert vectors == pytest.approx(
        np.concatenate([Network().transform([image]) for image in images]), abs=1e-4
    )
    assert Network().transform([np.dstack([images[3]] * 3)])[0] == pytest.approx(vectors[3], abs=1e-4)


def test_a_network_that_has_run_can_be_pickled(tmp_path):
    network = Network(64, save_tiny_network(tmp_path)).resolved()
    vectors = network.transform(clip("mug")[:2])
    assert np.array_equal(pickle.loads(pickle.dumps(network)).transform(clip("mug")[:2]), vectors)


@pytest.mark.parametrize(
    ("settings", "cause"), [({"size": 100}, "multiple of 32"), ({"weights": __file__}, "Cannot load")]
)
def test_bad_settings_are_explained(settings, cause):
    with pytest.raises(FovealError, match=cause):
        Network(**settings).transform(clip("mug")[:1])


def test_the_folder_of_weights_is_used_and_checked(tmp_path, monkeypatch):
    expected, content = (
        Recognizer().embed(clip("mug")[0]),
        download.default_weights(os.environ.get("FOVEAL_WEIGHTS")),
    )
    monkeypatch.setenv("FOVEAL_WEIGHTS", str(tmp_path))
    with pytest.raises(FovealError, match=r"Cannot read .*model\.safetensors"):
        Recognizer().embed(clip("mug")[0])
    save_tiny_network(tmp_path)
    with pytest.raises(FovealError, match="SHA-256"):
        Recognizer().embed(clip("mug")[0])
    (tmp_path / "model.safetensors").write_bytes(content)
    assert np.array_equal(Recognizer().embed(clip("mug")[0]), expected)


def test_without_the_hub_training_names_the_remedies(tmp_path):
    (tmp_path / "data" / "mug").mkdir(parents=True)
    Image.fromarray(clip("mug")[0]).save(tmp_path / "data" / "mug" / "0.png")
    result = run_offline(tmp_path / "home", "objects", "train", tmp_path / "data", "-o", tmp_path / "m")
    assert (result.returncode, result.stderr.count("Error: "), (tmp_path / "m").exists()) == (1, 1, False)
    assert all(word in result.stderr for word in ("Downloading", "FOVEAL_WEIGHTS", "--features gabor"))


def test_a_saved_model_answers_offline_and_leaves_the_home_folder_empty(tmp_path):
    trained().save(tmp_path / "m")
    Image.fromarray(clip("gear", "white")[0]).save(tmp_path / "view.png")
    result = run_offline(
        tmp_path / "home", "objects", "identify", tmp_path / "m", tmp_path / "view.png", "--json"
    )
    ranking = {entry["label"]: entry["score"] for entry in json.loads(result.stdout)["ranking"]}
    assert ranking == pytest.approx(dict(trained().identify(tmp_path / "view.png").ranking), abs=1e-5)
    assert not list((tmp_path / "home").iterdir())
