"""Fine-tunes a small segmenter on corrected photos, as HDFformer's authors do with PSPNet."""

from collections.abc import Sequence

from finetuning import finetune, options
from transformers import AutoImageProcessor, AutoModelForSemanticSegmentation, BatchFeature

import midtone
from midtone.research.datasets.reading import read_rgb
from midtone.research.datasets.regions import CLASSES, SegmentedPhoto, find_regions


def main(arguments: Sequence[str] | None = None) -> list[float]:
    given = options(__doc__, "nvidia/segformer-b0-finetuned-cityscapes-512-1024", arguments)
    (_, photos), correct = find_regions(given.data, "train"), midtone.Transform(given.model)
    names = dict(enumerate(CLASSES.values()))
    processor = AutoImageProcessor.from_pretrained(given.start, do_reduce_labels=False)
    network = AutoModelForSemanticSegmentation.from_pretrained(
        given.start, id2label=names, ignore_mismatched_sizes=True
    )

    def prepare(photos: list[SegmentedPhoto]) -> BatchFeature:
        pictures = [correct(read_rgb(photo.path, as_stored=True)) for photo in photos]
        return processor(pictures, segmentation_maps=[photo.read_labels() for photo in photos], return_tensors="pt")

    losses = finetune(network, photos, prepare, given)
    processor.save_pretrained(given.output)
    return losses


if __name__ == "__main__":
    main()
