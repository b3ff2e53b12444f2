"""supervision's DetectionDataset, which is read without importing supervision."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from foveal.io.annotations.documents import reading
from foveal.io.annotations.records import Box, Record, Shape, corners, crop, number


def is_detection_dataset(source: object) -> bool:
    return all(hasattr(source, name) for name in ("classes", "image_paths", "annotations"))


def parse_detection_dataset(dataset: Any) -> list[tuple[Path, Record]]:
    pairs = []
    for written in dataset.image_paths:
        detections, record = dataset.annotations[written], Record(Path(written))
        with reading(record.origin):
            for index, xyxy in enumerate(detections.xyxy.tolist()):
                box = corners(*(number(edge, "an edge of one of its boxes") for edge in xyxy))
                mask = (
                    None if detections.mask is None else partial(_cropped_mask, detections.mask, index, box)
                )
                record.shapes.append(Shape(str(dataset.classes[detections.class_id[index]]), box, mask=mask))
        pairs.append((record.origin, record))
    return pairs


def _cropped_mask(masks: Any, index: int, box: Box) -> np.ndarray:
    return crop(np.asarray(masks[index], bool), box)
