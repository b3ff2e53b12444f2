"""Features from a pretrained vision model."""

import hashlib
import inspect
import threading
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from foveal.errors import FovealError, import_extra
from foveal.features.base import Features
from foveal.features.download import prepare_hub
from foveal.numerics.estimator import require_count
from foveal.numerics.resize import squares
from foveal.numerics.stages import stage

_BATCH = 32
_IMAGENET = {"image_mean": (0.485, 0.456, 0.406), "image_std": (0.229, 0.224, 0.225)}
# PyTorch spreads one batch over the cores by itself, so batches take turns.
_turn = threading.Lock()


class _Network(NamedTuple):
    module: Any
    mean: np.ndarray
    deviation: np.ndarray
    digest: str


@lru_cache(maxsize=2)
def _load(name: str) -> _Network:
    prepare_hub()
    torch = import_extra("torch", "backbone", "Backbone")
    transformers = import_extra("transformers", "backbone", "Backbone")
    bars = transformers.utils.logging
    shown = bars.is_progress_bar_enabled()
    bars.disable_progress_bar()
    try:
        module = transformers.AutoModel.from_pretrained(name, use_safetensors=True, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise FovealError(
            f"Cannot load the backbone {name!r}. Give a hub name or a folder. {error}"
        ) from error
    finally:
        if shown:
            bars.enable_progress_bar()
    module = getattr(module, "vision_model", module).float().eval()
    if module.main_input_name != "pixel_values":
        raise FovealError(f"The backbone {name!r} is not a vision model.")
    try:
        settings = _IMAGENET | transformers.ImageProcessingMixin.get_image_processor_dict(name)[0]
    except OSError:  # A folder of weights alone.
        settings = _IMAGENET
    mean, deviation = (255 * np.array(settings[key], np.float32) for key in _IMAGENET)
    # Values without their names, which transformers changes between versions.
    parts = [mean, deviation, *(tensor.detach().contiguous().numpy() for tensor in module.parameters())]
    digest = hashlib.sha256(
        b"".join(sorted(hashlib.sha256(part.data).digest() for part in parts))
    ).hexdigest()
    device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    return _Network(module.to(device), mean, deviation, digest)


@stage("backbone")
class Backbone(Features):
    """The embedding of a transformers vision model, on a GPU when there is one. Needs the `backbone` extra.

    model: a hub name or a folder, with safetensors weights.
    size: the side of the square that the model sees.
    weights: the SHA-256 that the weights must have. Training records it, so a saved model refuses others.
    """

    def __init__(
        self, model: str = "facebook/dinov2-small", size: int = 126, weights: str | None = None
    ) -> None:
        self.model = model
        self.size = size
        self.weights = weights

    def resolved(self) -> "Backbone":
        return Backbone(str(self.model), self.size, self._network().digest)

    def transform(self, images: Iterable[np.ndarray]) -> np.ndarray:
        require_count("size", self.size)
        parts = [self._forward(squares(chunk, self.size)) for chunk in self._batches(images, _BATCH)]
        return np.concatenate(parts) if parts else self._forward(squares([], self.size))

    def _network(self) -> _Network:
        with _turn:
            network = _load(str(self.model))
        if self.weights not in (None, network.digest):
            raise FovealError(
                f"The weights of {self.model!r} (SHA-256 {network.digest[:12]}…) are not those that "
                f"this model was trained with ({str(self.weights)[:12]}…). Restore those weights, or "
                "train again."
            )
        return network

    def _forward(self, stack: np.ndarray) -> np.ndarray:
        module, mean, deviation, _ = self._network()
        torch = import_extra("torch", "backbone", "Backbone")
        pixels = torch.from_numpy((stack - mean) / deviation).permute(0, 3, 1, 2)
        accepted = inspect.signature(module.forward).parameters
        any_size = {name: True for name in ["interpolate_pos_encoding"] if name in accepted}
        with _turn, torch.inference_mode():
            hidden = module(pixel_values=pixels.to(module.device), **any_size).last_hidden_state
            if hidden.ndim == 4:  # A convolutional map.
                return hidden.mean(dim=(2, 3)).cpu().numpy()
            summary, patches = hidden[:, 0], hidden[:, 1:]
            return torch.cat([summary, patches.mean(dim=1), patches.amax(dim=1)], dim=1).cpu().numpy()
