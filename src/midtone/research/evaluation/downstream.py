"""Scores the user's detector or segmenter on photos as they are, and after each model."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import msgspec
import numpy as np

from midtone import extras
from midtone.errors import ModelError, SourceError
from midtone.research.datasets.boxes import find_boxes
from midtone.research.datasets.reading import read_rgb
from midtone.research.datasets.regions import CLASSES, IGNORED, find_regions
from midtone.research.evaluation.downstream_models import Choice, load_detector, load_segmenter
from midtone.research.evaluation.methods import Method
from midtone.research.evaluation.metric_registry import Against, Metric
from midtone.research.evaluation.report import Report
from midtone.research.evaluation.scores import ImageScore, Scores, Values
from midtone.research.evaluation.tasks import Sample
from midtone.research.metrics.downloads import Announce
from midtone.research.metrics.recognition import MeanIou, Record, average_precision

_DRAW_THRESHOLD = 0.3  # the score from which a box is drawn


def _metrics(**labels: str) -> list[Metric]:
    return [Metric(name, label, Against.LABELS, decimals=3) for name, label in labels.items()]


class Downstream(ABC):
    """A recognition task. Its overall scores are computed over the whole set, and are not means of the photos'."""

    layout: str
    samples: list[Sample]
    metrics: list[Metric]

    def __init__(self, enlarge: float) -> None:
        extras.require("downstream", "scoring a detector or a segmenter")
        self.enlarge = enlarge

    @abstractmethod
    def _score_result(self, sample: Sample, name: str, pixels: np.ndarray) -> tuple[Values, np.ndarray]:
        """Record this method's predictions, and return the photo's scores and a picture of the predictions."""

    @abstractmethod
    def _overall(self, name: str, samples: Sequence[Sample], group: str | None) -> Values: ...

    def _enlarged(self, pixels: np.ndarray) -> np.ndarray:
        """A copy, on which the user's function may draw."""
        return cv2.resize(pixels, None, fx=self.enlarge, fy=self.enlarge)

    def score(self, sample: Sample, methods: Sequence[Method], report: Report | None) -> list[ImageScore]:
        """Run the detector or segmenter on each method's result for one photo."""
        source = read_rgb(sample.sources[0], as_stored=True)
        results = [each.predict(sample, [source]) for each in methods]
        scored = [self._score_result(sample, each.name, result) for each, result in zip(methods, results, strict=True)]
        if report:
            report.add(sample.name, [(each.name, shown) for each, (_, shown) in zip(methods, scored, strict=True)])
        return [ImageScore(sample.name, sample.group, values, {}) for values, _ in scored]

    def with_totals(self, scores: Scores) -> Scores:
        """Add the scores of the whole set and of each group."""
        done = {image.name for image in scores.images}
        samples = [sample for sample in self.samples if sample.name in done]
        groups = [None, *dict.fromkeys(sample.group for sample in samples if sample.group)]
        return replace(scores, overall={group: self._overall(scores.name, samples, group) for group in groups})


class Detection(Downstream):
    """Average precision on boxes, in the layout of COCO or DARK FACE."""

    metrics = _metrics(ap50="AP at IoU 0.5", ap="AP")

    def __init__(self, data: Path, split: str, detector: Choice, enlarge: float, announce: Announce) -> None:
        super().__init__(enlarge)
        found = find_boxes(data, split)
        self.layout, self.classes, self.photos = found.layout, found.classes, {each.name: each for each in found.photos}
        self.samples = [
            Sample(each.name, Path(each.name).with_suffix("").as_posix(), (each.path,), {}) for each in found.photos
        ]
        self.max_detections = 100 if found.layout == "COCO" else 1000
        self.ids = {name.casefold(): number for number, name in self.classes.items()}
        self.detect, self.detections = load_detector(detector, announce), dict[tuple[str, str], list[Record]]()

    def _record(self, detection: Sequence) -> Record:
        if len(detection) not in (5, 6) or (len(detection) == 5 and len(self.classes) != 1):
            raise ModelError(
                "a detector must give left, top, right, bottom, score and, among several classes, the class"
            )
        left, top, right, bottom = (float(edge) / self.enlarge for edge in detection[:4])
        label = detection[5] if len(detection) == 6 else next(iter(self.classes))
        number = self.ids.get(label.casefold(), -1) if isinstance(label, str) else int(label)
        return {"category_id": number, "bbox": [left, top, right - left, bottom - top], "score": float(detection[4])}

    def _truth(self, sample: Sample) -> list[Record]:
        return msgspec.to_builtins(self.photos[sample.name].boxes)

    def _score_result(self, sample: Sample, name: str, pixels: np.ndarray) -> tuple[Values, np.ndarray]:
        if (size := self.photos[sample.name].size) not in (None, pixels.shape[:2]):
            raise SourceError(
                "it is {1}x{0} when upright, but was labelled at {3}x{2}".format(*pixels.shape[:2], *size or ())
            )
        self.detections[name, sample.name] = detections = list(map(self._record, self.detect(self._enlarged(pixels))))
        shown = pixels.copy()
        for boxes, colour in ((self._truth(sample), (0, 255, 0)), (detections, (255, 0, 255))):
            for box in (box for box in boxes if box.get("score", 1) >= _DRAW_THRESHOLD):
                cv2.rectangle(shown, np.rint(box["bbox"]).astype(int).tolist(), colour, 1 + max(shown.shape) // 1000)
        return average_precision([self._truth(sample)], [detections], self.max_detections), shown

    def _overall(self, name: str, samples: Sequence[Sample], group: str | None) -> Values:
        return average_precision(
            list(map(self._truth, samples)),
            [self.detections[name, sample.name] for sample in samples],
            self.max_detections,
        )


class Segmentation(Downstream):
    """Mean IoU on the classes of Cityscapes or ACDC."""

    metrics = _metrics(miou="mIoU")

    def __init__(self, data: Path, split: str, segmenter: Choice, enlarge: float, announce: Announce) -> None:
        super().__init__(enlarge)
        self.layout, photos = find_regions(data, split)
        self.photos, self.segment = {each.name: each for each in photos}, load_segmenter(segmenter, announce)
        self.samples = [
            Sample(each.name, Path(each.name).with_suffix("").as_posix(), (each.path,), {}, each.group)
            for each in photos
        ]
        self.totals: dict[tuple[str, str | None], MeanIou] = defaultdict(lambda: MeanIou(len(CLASSES), IGNORED))

    def _score_result(self, sample: Sample, name: str, pixels: np.ndarray) -> tuple[Values, np.ndarray]:
        if (truth := self.photos[sample.name].read_labels()).shape != pixels.shape[:2]:
            raise SourceError("it is {1}x{0}, but its labels are {3}x{2}".format(*pixels.shape[:2], *truth.shape))
        if (found := np.asarray(self.segment(self._enlarged(pixels)))).ndim != 2 or found.dtype.kind not in "iu":
            raise ModelError(f"a segmenter must give one whole number for each pixel, not {found.dtype} {found.shape}")
        found = cv2.resize(
            found.astype(np.int64).clip(-1, 255).astype(np.int16),
            truth.shape[::-1],
            interpolation=cv2.INTER_NEAREST_EXACT,
        )
        own = MeanIou(len(CLASSES), IGNORED)
        for total in (own, self.totals[name, None], self.totals[name, sample.group]):
            total.add(found, truth)
        colours = cv2.applyColorMap((found * 47 % 256).astype(np.uint8), cv2.COLORMAP_HSV)
        return own.values(), cv2.addWeighted(pixels, 0.7, colours, 0.3, 0)

    def _overall(self, name: str, samples: Sequence[Sample], group: str | None) -> Values:
        return self.totals[name, group].values()
