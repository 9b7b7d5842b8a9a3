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
from midtone.research.evaluation.cases import Case
from midtone.research.evaluation.measures import Against, Metric
from midtone.research.evaluation.methods import Contender
from midtone.research.evaluation.recognisers import Choice, load_detector, load_segmenter
from midtone.research.evaluation.report import Report
from midtone.research.evaluation.scores import ImageScore, Scores, Values
from midtone.research.metrics.downloads import Announce
from midtone.research.metrics.recognition import MeanIou, Record, average_precision

_SHOWN = 0.3  # the score from which a box is drawn


def _metrics(**labels: str) -> list[Metric]:
    return [Metric(name, label, Against.LABELS, decimals=3) for name, label in labels.items()]


class Downstream(ABC):
    """These scores are of a whole set, and not means of each photo's."""

    layout: str
    cases: list[Case]
    metrics: list[Metric]

    def __init__(self, enlarge: float) -> None:
        extras.require("downstream", "scoring a detector or a segmenter")
        self.enlarge = enlarge

    @abstractmethod
    def _judge(self, case: Case, name: str, pixels: np.ndarray) -> tuple[Values, np.ndarray]:
        """Remember what was found for this contender, and return the photo's own scores and a picture of the finds."""

    @abstractmethod
    def _overall(self, name: str, cases: Sequence[Case], group: str | None) -> Values: ...

    def _enlarged(self, pixels: np.ndarray) -> np.ndarray:
        """A copy, on which the user's function may draw."""
        return cv2.resize(pixels, None, fx=self.enlarge, fy=self.enlarge)

    def score(self, case: Case, contenders: Sequence[Contender], report: Report | None) -> list[ImageScore]:
        source = read_rgb(case.sources[0], as_stored=True)
        results = [each.answer(case, [source]) for each in contenders]
        judged = [self._judge(case, each.name, result) for each, result in zip(contenders, results, strict=True)]
        if report:
            report.add(case.name, [(each.name, shown) for each, (_, shown) in zip(contenders, judged, strict=True)])
        return [ImageScore(case.name, case.group, values, {}) for values, _ in judged]

    def totalled(self, scores: Scores) -> Scores:
        done = {image.name for image in scores.images}
        cases = [case for case in self.cases if case.name in done]
        groups = [None, *dict.fromkeys(case.group for case in cases if case.group)]
        return replace(scores, overall={group: self._overall(scores.name, cases, group) for group in groups})


class Detection(Downstream):
    metrics = _metrics(ap50="AP at IoU 0.5", ap="AP")

    def __init__(self, data: Path, split: str, detector: Choice, enlarge: float, announce: Announce) -> None:
        super().__init__(enlarge)
        found = find_boxes(data, split)
        self.layout, self.classes, self.photos = found.layout, found.classes, {each.name: each for each in found.photos}
        self.cases = [
            Case(each.name, Path(each.name).with_suffix("").as_posix(), (each.path,), {}) for each in found.photos
        ]
        self.most = 100 if found.layout == "COCO" else 1000
        self.ids = {name.casefold(): number for number, name in self.classes.items()}
        self.detect, self.finds = load_detector(detector, announce), dict[tuple[str, str], list[Record]]()

    def _record(self, find: Sequence) -> Record:
        if len(find) not in (5, 6) or (len(find) == 5 and len(self.classes) != 1):
            raise ModelError(
                "a detector must give left, top, right, bottom, score and, among several classes, the class"
            )
        left, top, right, bottom = (float(edge) / self.enlarge for edge in find[:4])
        label = find[5] if len(find) == 6 else next(iter(self.classes))
        number = self.ids.get(label.casefold(), -1) if isinstance(label, str) else int(label)
        return {"category_id": number, "bbox": [left, top, right - left, bottom - top], "score": float(find[4])}

    def _truth(self, case: Case) -> list[Record]:
        return msgspec.to_builtins(self.photos[case.name].boxes)

    def _judge(self, case: Case, name: str, pixels: np.ndarray) -> tuple[Values, np.ndarray]:
        if (size := self.photos[case.name].size) not in (None, pixels.shape[:2]):
            raise SourceError(
                "it is {1}x{0} when upright, but was labelled at {3}x{2}".format(*pixels.shape[:2], *size or ())
            )
        self.finds[name, case.name] = finds = list(map(self._record, self.detect(self._enlarged(pixels))))
        shown = pixels.copy()
        for boxes, colour in ((self._truth(case), (0, 255, 0)), (finds, (255, 0, 255))):
            for box in (box for box in boxes if box.get("score", 1) >= _SHOWN):
                cv2.rectangle(shown, np.rint(box["bbox"]).astype(int).tolist(), colour, 1 + max(shown.shape) // 1000)
        return average_precision([self._truth(case)], [finds], self.most), shown

    def _overall(self, name: str, cases: Sequence[Case], group: str | None) -> Values:
        return average_precision(
            list(map(self._truth, cases)), [self.finds[name, case.name] for case in cases], self.most
        )


class Segmentation(Downstream):
    metrics = _metrics(miou="mIoU")

    def __init__(self, data: Path, split: str, segmenter: Choice, enlarge: float, announce: Announce) -> None:
        super().__init__(enlarge)
        self.layout, photos = find_regions(data, split)
        self.photos, self.segment = {each.name: each for each in photos}, load_segmenter(segmenter, announce)
        self.cases = [
            Case(each.name, Path(each.name).with_suffix("").as_posix(), (each.path,), {}, each.group) for each in photos
        ]
        self.totals: dict[tuple[str, str | None], MeanIou] = defaultdict(lambda: MeanIou(len(CLASSES), IGNORED))

    def _judge(self, case: Case, name: str, pixels: np.ndarray) -> tuple[Values, np.ndarray]:
        if (truth := self.photos[case.name].read_labels()).shape != pixels.shape[:2]:
            raise SourceError("it is {1}x{0}, but its labels are {3}x{2}".format(*pixels.shape[:2], *truth.shape))
        if (found := np.asarray(self.segment(self._enlarged(pixels)))).ndim != 2 or found.dtype.kind not in "iu":
            raise ModelError(f"a segmenter must give one whole number for each pixel, not {found.dtype} {found.shape}")
        found = cv2.resize(
            found.astype(np.int64).clip(-1, 255).astype(np.int16),
            truth.shape[::-1],
            interpolation=cv2.INTER_NEAREST_EXACT,
        )
        own = MeanIou(len(CLASSES), IGNORED)
        for total in (own, self.totals[name, None], self.totals[name, case.group]):
            total.add(found, truth)
        colours = cv2.applyColorMap((found * 47 % 256).astype(np.uint8), cv2.COLORMAP_HSV)
        return own.values(), cv2.addWeighted(pixels, 0.7, colours, 0.3, 0)

    def _overall(self, name: str, cases: Sequence[Case], group: str | None) -> Values:
        return self.totals[name, group].values()
