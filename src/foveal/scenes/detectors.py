"""Detectors by name, for the command line. Each takes an RGB array and returns supervision's Detections."""

import re
import runpy
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from foveal.errors import FovealError, import_extra
from foveal.features.download import prepare_hub
from foveal.gating.detecting import Detector, require_detections

_ULTRALYTICS = (".pt", ".onnx", ".engine", ".torchscript")
_USUAL_CONFIDENCE = 0.5


def load_detector(name: str, confidence: float | None = None) -> Detector:
    """A transformers model or folder, an ultralytics file, `module:function` or `file.py:function`.

    Detections under `confidence` are left out: by default 0.5 for a model, and none for a function.
    """
    least = _USUAL_CONFIDENCE if confidence is None else confidence
    if own := re.fullmatch(r"(.+):(\w+)", name):
        return _function(own[1], own[2], confidence or 0)
    return (
        _ultralytics(name, least) if name.lower().endswith(_ULTRALYTICS) else from_transformers(name, least)
    )


def _function(home: str, name: str, least: float) -> Detector:
    sys.path.insert(0, str(Path(home).parent.absolute() if home.endswith(".py") else Path.cwd()))
    try:
        names = runpy.run_path(home) if home.endswith(".py") else vars(import_module(home))
    except (ImportError, OSError, SyntaxError) as error:
        raise FovealError(f"Cannot import the detector from {home}: {error}.") from error
    if not callable(function := names.get(name)):
        raise FovealError(
            f"{home} has no function {name!r}. Name one that takes an image and returns Detections."
        )

    def detect(image: np.ndarray) -> Any:
        require_detections(found := function(image))
        return found if found.confidence is None or not least else found[found.confidence >= least]

    return detect


def _ultralytics(name: str, least: float) -> Detector:
    import supervision as sv

    if not Path(name).is_file():
        raise FovealError(f"There is no detector file {name}. Check the path.")
    try:
        from ultralytics import YOLO
    except ImportError as error:
        raise FovealError(
            f"{name} needs ultralytics, whose licence is the AGPL: pip install ultralytics"
        ) from error
    model = YOLO(name)
    # It takes arrays as BGR.
    return lambda image: sv.Detections.from_ultralytics(
        model(np.ascontiguousarray(image[..., ::-1]), conf=least, verbose=False)[0]
    )


def from_transformers(name: str, least: float, **processing: Any) -> Detector:
    prepare_hub()
    import supervision as sv

    torch, transformers = (
        import_extra(module, "detector", "A transformers detector") for module in ("torch", "transformers")
    )
    transformers.utils.logging.disable_progress_bar()
    try:
        model = transformers.AutoModelForObjectDetection.from_pretrained(
            name, use_safetensors=True, trust_remote_code=False
        )
        processor = transformers.AutoImageProcessor.from_pretrained(
            name, trust_remote_code=False, **processing
        )
    except ImportError as error:
        raise FovealError(
            f"{name} needs the 'detector' extra. In Foveal's folder, run: pip install \".[detector]\""
        ) from error
    except (OSError, ValueError) as error:
        raise FovealError(
            f"Cannot load the detector {name!r}. Give a transformers model, an ultralytics file "
            f"or module:function. {error}"
        ) from error
    model = model.to("cuda" if torch.cuda.is_available() else "cpu").eval()

    def detect(image: np.ndarray) -> Any:
        inputs = processor(images=np.array(image), input_data_format="channels_last", return_tensors="pt")
        with torch.inference_mode():
            outputs = model(**inputs.to(model.device))
        found = processor.post_process_object_detection(
            outputs, threshold=least, target_sizes=[image.shape[:2]]
        )
        return sv.Detections.from_transformers(found[0], model.config.id2label)

    return detect
