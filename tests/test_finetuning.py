"""The examples start here from tiny networks with random weights, so that nothing is fetched."""

import finetune_detector
import finetune_segmenter
import torch
import transformers
from labelled import save_coco, save_streets

import midtone


def started(folder, network, processor):
    network.save_pretrained(folder), processor.save_pretrained(folder)
    return ["--start", str(folder), "-o", str(folder.with_name("tuned"))]


def test_a_detector_learns_from_corrected_photos_and_can_be_scored(tmp_path):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    network = transformers.YolosForObjectDetection(
        transformers.YolosConfig(**sizes, image_size=[64, 96], num_detection_tokens=4)
    )
    start = started(
        tmp_path / "start", network, transformers.YolosImageProcessor(size={"shortest_edge": 64, "longest_edge": 96})
    )
    finetune_detector.main(
        [str(data := save_coco(tmp_path / "coco", 2)), *start, "--steps", "150", "--batch", "2", "--rate", "2e-3"]
    )
    assert midtone.evaluate(data, "machine", detector=tmp_path / "tuned").mean["ap50"] > 0.4


def test_a_segmenter_learns_from_corrected_photos_and_can_be_scored(tmp_path):
    torch.manual_seed(0)
    sizes = {"hidden_sizes": [8] * 4, "depths": [1] * 4, "num_attention_heads": [1] * 4, "decoder_hidden_size": 32}
    network = transformers.SegformerForSemanticSegmentation(transformers.SegformerConfig(**sizes))
    start = started(tmp_path / "start", network, transformers.SegformerImageProcessor(size={"height": 64, "width": 96}))
    finetune_segmenter.main(
        [
            str(data := save_streets(tmp_path / "acdc", "ACDC")),
            *start,
            "--steps",
            "60",
            "--batch",
            "2",
            "--rate",
            "1e-2",
        ]
    )
    fixed, untouched = midtone.evaluate(data, "machine", segmenter=tmp_path / "tuned").scores
    assert fixed.mean["miou"] > max(0.7, untouched.mean["miou"])
