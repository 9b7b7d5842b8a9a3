"""Average precision, by pycocotools, and mean IoU, by TorchMetrics."""

import io
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from typing import Any

import numpy as np

Record = Mapping[str, Any]
"""A box as COCO writes it, without its ids: `category_id`, `bbox`, and `iscrowd` and `area` or else `score`."""


def average_precision(
    truths: Sequence[Sequence[Record]], detections: Sequence[Sequence[Record]], max_detections: int
) -> dict[str, float]:
    """COCO's AP at an IoU of 0.5 (`ap50`) and averaged from 0.5 to 0.95 (`ap`), from one list of boxes a photo.

    Only each photo's `max_detections` highest scores count. Without any true box the result is empty.

    >>> box = {"category_id": 1, "bbox": [0, 0, 10, 10]}
    >>> round(average_precision([[box]], [[box | {"score": 0.9}]], 100)["ap"], 3)
    1.0
    """
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    def indexed(photos: Sequence[Sequence[Record]]) -> Any:
        boxes = [
            {"iscrowd": 0, **box, "bbox": list(box["bbox"]), "image_id": k}
            for k, photo in enumerate(photos)
            for box in photo
        ]
        boxes = [
            box | {"id": k + 1, "area": box.get("area") or box["bbox"][2] * box["bbox"][3]}
            for k, box in enumerate(boxes)
        ]
        coco = COCO()
        coco.dataset = {"images": [{"id": k} for k in range(len(photos))], "annotations": boxes, "categories": classes}
        coco.createIndex()
        return coco

    classes = [{"id": each} for each in sorted({box["category_id"] for photo in truths for box in photo})]
    if not classes:
        return {}
    with redirect_stdout(io.StringIO()):
        evaluator = COCOeval(indexed(truths), indexed(detections), "bbox")
        evaluator.params.maxDets, evaluator.params.areaRng, evaluator.params.areaRngLbl = (
            [max_detections],
            evaluator.params.areaRng[:1],
            ["all"],
        )
        evaluator.evaluate()
        evaluator.accumulate()
    precision = evaluator.eval["precision"]
    parts = {"ap50": precision[0], "ap": precision}
    return {name: float(part[part >= 0].mean()) for name, part in parts.items() if (part >= 0).any()}


class MeanIou:
    """Accumulates the mean IoU over all pixels, and over the classes that are present or predicted."""

    def __init__(self, classes: int, ignored: int) -> None:
        from torchmetrics.classification import MulticlassJaccardIndex

        # One more class stands for whatever else a segmenter names, which is wrong but is not scored itself.
        self._classes, self._index = classes, MulticlassJaccardIndex(classes + 1, None, ignored, zero_division=0)

    def add(self, found: np.ndarray, truth: np.ndarray) -> None:
        """Count one photo. Both arrays are (H, W) of class numbers."""
        import torch

        found = np.where((found >= 0) & (found < self._classes), found, self._classes)
        self._index.update(
            torch.from_numpy(found.astype(np.int64))[None], torch.from_numpy(truth.astype(np.int64))[None]
        )

    def values(self) -> dict[str, float]:
        """`{"miou": ...}` in 0..1, or nothing if no pixel counted."""
        counts = self._index.confmat
        present = (counts.sum(0) + counts.sum(1) > 0)[: self._classes]
        return {"miou": float(self._index.compute()[: self._classes][present].mean())} if present.any() else {}
