"""A MobileNetV3 of a few channels, with random weights under timm's names."""

import numpy as np
from safetensors.numpy import save_file


def save_tiny_network(folder, seed=0):
    rng, tensors = np.random.default_rng(seed), {}

    def convolution(name, outputs, inputs, side=1, norm=None):
        tensors[f"{name}.weight"] = rng.normal(0, (2 / inputs) ** 0.5 / side, (outputs, inputs, side, side))
        if norm is None:
            tensors[f"{name}.bias"] = np.zeros(outputs)
        for part, value in (
            {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 1}.items() if norm else ()
        ):
            tensors[f"{norm}.{part}"] = np.full(outputs, value)

    convolution("conv_stem", 12, 3, 3, "bn1")
    convolution("blocks.0.0.conv_dw", 12, 1, 3, "blocks.0.0.bn1")
    convolution("blocks.0.0.conv_pw", 12, 12, 1, "blocks.0.0.bn2")
    for block in (f"blocks.{stage}.0" for stage in range(1, 6)):
        convolution(f"{block}.conv_pw", 24, 12, 1, f"{block}.bn1")
        convolution(f"{block}.conv_dw", 24, 1, 3, f"{block}.bn2")
        convolution(f"{block}.conv_pwl", 12, 24, 1, f"{block}.bn3")
    convolution("blocks.6.0.conv", 24, 12, 1, "blocks.6.0.bn1")
    save_file(
        {name: tensor.astype(np.float32) for name, tensor in tensors.items()}, folder / "model.safetensors"
    )
    return folder
