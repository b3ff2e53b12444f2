"""Finding the default network's weights: in `FOVEAL_WEIGHTS`, in the hub's cache, or on the hub."""

import hashlib
import logging
import os
from pathlib import Path

from foveal.errors import FovealError

REPOSITORY = "timm/mobilenetv3_large_100.ra_in1k"
FILE = "model.safetensors"
SHA256 = "f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85"

_LONGEST_WAIT = 7 * 24 * 3600  # seconds
_REMEDIES = (
    f"Connect to the internet once; or put {FILE} from huggingface.co/{REPOSITORY} in a folder, and name "
    'that folder in FOVEAL_WEIGHTS; or use --features gabor (features="gabor"), which needs no download.'
)


def default_weights(folder: str | None) -> bytes:
    """The file's content, checked. `folder` is the value of `FOVEAL_WEIGHTS`, and rules out a download."""
    path = Path(folder).expanduser() / FILE if folder else _from_hub()
    try:
        content = path.read_bytes()
    except OSError as error:
        raise FovealError(
            f"Cannot read the network's weights, {path}: {error.strerror}. {_REMEDIES}"
        ) from error
    if hashlib.sha256(content).hexdigest() != SHA256:
        raise FovealError(
            f"{path.resolve()} is damaged, or another network: its SHA-256 is not {SHA256[:12]}…. "
            f"Delete it. {_REMEDIES}"
        )
    return content


def prepare_hub() -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # It is read at the import.
    from huggingface_hub import constants

    # Users of a caching proxy set this to decades, which overflows in httpcore2 2.19.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)


def _from_hub() -> Path:
    prepare_hub()
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(REPOSITORY, FILE), str):
        return Path(cached)
    logging.getLogger("foveal").warning(
        f"Downloading the network, once: {REPOSITORY} from huggingface.co (22 MB, Apache-2.0)."
    )
    try:
        return Path(hf_hub_download(REPOSITORY, FILE))
    except Exception as error:  # The hub passes on its HTTP library's errors, which differ between versions.
        raise FovealError(f"Cannot download the network ({type(error).__name__}). {_REMEDIES}") from error
