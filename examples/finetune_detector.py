"""Fine-tunes a small detector on corrected photos, as HDFformer's authors do with S3FD."""

from collections.abc import Sequence

from finetuning import finetune, options
from transformers import AutoImageProcessor, AutoModelForObjectDetection, BatchFeature

import midtone
from midtone.research.datasets.boxes import BoxedPhoto, find_boxes
from midtone.research.datasets.reading import read_rgb


def main(arguments: Sequence[str] | None = None) -> list[float]:
    given = options(__doc__, "hustvl/yolos-tiny", arguments)
    data, correct = find_boxes(given.data, "train"), midtone.Transform(given.model)
    class_indices, names = {number: k for k, number in enumerate(data.classes)}, dict(enumerate(data.classes.values()))
    processor = AutoImageProcessor.from_pretrained(given.start)
    network = AutoModelForObjectDetection.from_pretrained(given.start, id2label=names, ignore_mismatched_sizes=True)

    def labels(photo: BoxedPhoto) -> dict:
        boxes = [
            {
                "category_id": class_indices[box.category_id],
                "bbox": box.bbox,
                "area": box.area or 0,
                "iscrowd": box.iscrowd,
            }
            for box in photo.boxes
        ]
        return {"image_id": 0, "annotations": boxes}

    def prepare(photos: list[BoxedPhoto]) -> BatchFeature:
        pictures = [correct(read_rgb(photo.path, as_stored=True)) for photo in photos]
        return processor(pictures, annotations=list(map(labels, photos)), return_tensors="pt")

    losses = finetune(network, data.photos, prepare, given)
    processor.save_pretrained(given.output)
    return losses


if __name__ == "__main__":
    main()
