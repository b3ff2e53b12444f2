import numpy as np
import pytest
from turntables import TAUGHT, clip

import foveal
from foveal import FovealError, Recognizer
from foveal.features import Backbone, backbone

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")


def save_tiny(folder, seed=0):
    torch.manual_seed(seed)
    config = transformers.Dinov2Config(
        hidden_size=24, num_hidden_layers=1, num_attention_heads=2, image_size=28
    )
    transformers.Dinov2Model(config).save_pretrained(folder)
    backbone._load.cache_clear()
    return folder


def test_vectors_are_the_networks_own_output(tmp_path, rng):
    image = rng.integers(0, 256, (28, 28, 3), np.uint8)
    vector = Backbone(save_tiny(tmp_path), 28).transform([image])[0]
    scaled = (image / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    network = transformers.AutoModel.from_pretrained(tmp_path)
    tokens = (
        network(torch.tensor(scaled).float().permute(2, 0, 1)[None]).last_hidden_state[0].detach().numpy()
    )
    assert vector == pytest.approx(
        np.hstack([tokens[0], tokens[1:].mean(axis=0), tokens[1:].max(axis=0)]), abs=1e-4
    )


def test_a_convolutional_network_and_grey_images_work(tmp_path):
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])
    transformers.ResNetModel(config).save_pretrained(tmp_path)
    assert Backbone(tmp_path, 32).transform([clip("mug")[0, ..., 0]]).shape == (1, 16)


def test_a_saved_model_refuses_other_weights(tmp_path):
    features = Backbone(save_tiny(tmp_path / "network"), 28)
    recognizer = Recognizer(features).fit([clip(name, "white") for name in TAUGHT], TAUGHT)
    recognizer.save(tmp_path / "m")
    assert foveal.load(tmp_path / "m").identify(clip("mug", 1)) == recognizer.identify(clip("mug", 1))
    save_tiny(tmp_path / "network", seed=1)
    with pytest.raises(FovealError, match="not those that this model was trained with"):
        foveal.load(tmp_path / "m").identify(clip("mug", 1))


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(FovealError, match="Cannot load the backbone"):
        Backbone(tmp_path).transform([clip("mug")[0]])
