import json
from pathlib import Path

import imagecodecs
import labelled
import numpy as np
import pytest
from labelled import CAR, detect, detect_one, save_coco, save_faces, save_streets, segment
from onnx import TensorProto, helper, numpy_helper
from scenes import DATA, dark, needs_data, save

import midtone
from midtone.errors import ModelError, SourceError, UsageError
from midtone.research.datasets.boxes import find_boxes
from midtone.research.metrics.recognition import MeanIou, average_precision


def test_average_precision_is_the_area_under_the_curve():
    truths = [[{"category_id": 1, "bbox": [x, 0, 10, 10]} for x in (0, 20)]]
    finds = [
        [{"category_id": 1, "bbox": [x, 0, 10, 10], "score": score} for x, score in ((0, 0.9), (50, 0.8), (22, 0.7))]
    ]
    # Precision is 1 up to half the recall and 2/3 beyond it, while an IoU of 2/3 is enough: at four thresholds of ten.
    first, both = 51 / 101, (51 + 50 * 2 / 3) / 101
    assert average_precision(truths, finds, 100) == pytest.approx({"ap50": both, "ap": 0.4 * both + 0.6 * first})
    assert (average_precision(truths, [[]], 100)["ap"], average_precision([[]], finds, 100)) == (0, {})


def test_mean_iou_is_of_all_pixels_together_and_spares_the_ignored_and_the_absent():
    total = MeanIou(19, 255)
    total.add(np.array([[0, 0, 1, 5]]), np.array([[0, 1, 1, 255]]))
    total.add(np.array([[0, -1]]), np.array([[0, 0]]))
    assert total.values() == pytest.approx({"miou": (2 / 4 + 1 / 2) / 2})


@pytest.mark.parametrize(("make", "detector"), [(save_faces, detect_one), (save_coco, detect)])
@pytest.mark.parametrize("enlarge", [1, 2])
def test_a_detector_is_scored_on_the_photos_as_they_are_and_after_each_model(tmp_path, make, detector, enlarge):
    scores = midtone.evaluate(
        make(tmp_path), ["machine", "swift-bold"], task="detect", detector=detector, enlarge=enlarge
    ).scores
    assert {each.name: each.mean["ap50"] for each in scores} == pytest.approx(
        {"machine": 1, "swift-bold": 1, "input": 0}
    )


@pytest.mark.parametrize("layout", ["ACDC", "Cityscapes"])
def test_a_segmenter_is_scored_on_darkened_photos(tmp_path, layout):
    evaluation = midtone.evaluate(save_streets(tmp_path, layout), "machine", segmenter=segment)
    fixed, untouched = evaluation.scores
    assert (evaluation.layout, list(fixed.groups)) == (layout, ["fog", "night"] * (layout == "ACDC"))
    assert fixed.mean["miou"] > 0.98 > 0.5 > untouched.mean["miou"]


def test_the_command_takes_a_function_and_writes_every_output(command, tmp_path):
    save_coco(tmp_path / "coco")
    options = "--detector", f"{labelled.__file__}:detect", "--model", "machine", "--csv", "a.csv", "--report", "report"
    status, out, _ = command("evaluate", "coco/annotations/instances_val2017.json", *options, "--json")
    assert (status, json.loads(out)["models"]["input"]["mean"]) == (0, {"ap50": 0, "ap": 0})
    assert (len(Path("a.csv").read_text().splitlines()), len(list(Path("report").glob("*.jpg")))) == (9, 8)


def test_a_detector_sees_the_stored_values_whatever_the_profile(tmp_path):
    seen, photo = [], labelled.street(0)[0]
    save(save_faces(tmp_path, 1) / "images/0.png", photo, icc_profile=imagecodecs.cms_profile("adobergb"))
    midtone.evaluate(tmp_path, "machine", detector=lambda pixels: seen.append(pixels) or [])
    assert np.array_equal(seen, [midtone.fix(photo, model="machine"), photo])


def test_labels_saved_on_windows_give_the_same_scores(tmp_path):
    wanted = midtone.evaluate(save_faces(tmp_path), "machine", detector=detect_one).mean
    for path in list((tmp_path / "labels").iterdir()):
        path.with_suffix(".TXT").write_bytes(
            b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n").replace(b" ", b"\t")
        )
        path.unlink()
    assert midtone.evaluate(tmp_path, "machine", detector=detect_one).mean == wanted


@pytest.mark.parametrize(
    ("spoil", "options", "error", "message"),
    [
        (None, {"task": "detect", "detector": None}, UsageError, "go together"),
        (None, {"detector": "labelled:missing"}, ModelError, "cannot load labelled:missing"),
        (None, {"detector": "other.onnx"}, ModelError, "must be YuNet"),
        (None, {"detector": lambda pixels: [(1, 2, 3)]}, ModelError, "must give left, top"),
        (lambda folder: (folder / "labels/1.txt").unlink(), {}, SourceError, "no labels for 1.png"),
        (lambda folder: (folder / "labels/1.txt").write_text("2\n1 2 3 4"), {}, SourceError, "1.txt must hold"),
        (None, {"detector": None, "segmenter": lambda pixels: CAR}, SourceError, "no photos named"),
    ],
)
def test_bad_input_is_named(tmp_path, spoil, options, error, message):
    save_faces(tmp_path)
    if spoil:
        spoil(tmp_path)
    with pytest.raises(error, match=message):
        midtone.evaluate(tmp_path, **{"detector": detect_one} | options)


def save_red_square_detector(path):
    """An ONNX file with YuNet's inputs and outputs, which finds bright red squares on its grid of 32 pixels."""
    nodes, weights, outputs = [], [], []
    for stride in (8, 16, 32):
        pooled = f"pooled_{stride}"
        nodes.append(
            helper.make_node("AveragePool", ["input"], [pooled], kernel_shape=[stride] * 2, strides=[stride] * 2)
        )
        for head, bias in {"cls": [0], "obj": [1], "bbox": [0.5, 0.5, 0, 0], "kps": [0] * 10}.items():
            name, weight = f"{head}_{stride}", np.zeros((len(bias), 3, 1, 1))
            if name == "cls_32":
                weight[0, :, 0, 0], bias = (-0.05, 0, 0.05), [-2]  # YuNet reads blue, green, red
            values = {"weight": np.float32(weight), "bias": np.float32(bias), "shape": np.array([1, -1, len(bias)])}
            weights += [numpy_helper.from_array(value, f"{name}_{key}") for key, value in values.items()]
            nodes += [
                helper.make_node(
                    "Conv", [pooled, f"{name}_weight", f"{name}_bias"], [f"{name}_a"], kernel_shape=[1, 1]
                ),
                helper.make_node("Transpose", [f"{name}_a"], [f"{name}_b"], perm=[0, 2, 3, 1]),
                helper.make_node("Reshape", [f"{name}_b", f"{name}_shape"], [name]),
            ]
            outputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, f"cells_{stride}", len(bias)]))
    image = helper.make_tensor_value_info("input", TensorProto.FLOAT, [1, 3, "height", "width"])
    graph = helper.make_graph(nodes, "squares", [image], outputs, weights)
    path.write_bytes(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]).SerializeToString())
    return path


def test_a_detector_in_yunets_format_finds_a_dark_object_only_after_the_model_for_machines(tmp_path):
    photo = np.full((150, 200, 3), 4, np.uint8)
    photo[32:64, 96:128, 0] = 20
    save(tmp_path / "image/a.png", photo)
    (tmp_path / "label").mkdir(), (tmp_path / "label/a.txt").write_text("1 96 32 128 64")
    detector = save_red_square_detector(tmp_path / "squares.onnx")
    fixed, untouched = midtone.evaluate(tmp_path, "machine", detector=detector).scores
    assert (fixed.mean["ap"], untouched.mean["ap"]) == pytest.approx((1, 0))


@needs_data
def test_yunet_finds_a_face_in_the_dark_only_after_the_model_for_machines(tmp_path):
    save(tmp_path / "image/a.png", dark("astronaut", 2, -12.5))
    (tmp_path / "label").mkdir(), (tmp_path / "label/a.txt").write_text("1 88 32 136 90")
    fixed, untouched = midtone.evaluate(tmp_path, "machine", detector=DATA / "oracles/yunet_n_dynamic.onnx").scores
    assert fixed.mean["ap50"] > 0.9 > untouched.mean["ap50"]


@pytest.mark.parametrize("spelt", [int, float, str])
def test_coco_numbers_are_read_however_an_exporter_spelt_them(tmp_path, spelt):
    save(tmp_path / "a.png")
    labels = {
        "images": [{"id": 7, "file_name": "a.png", "height": spelt(200), "width": spelt(300)}],
        "annotations": [{"image_id": spelt(7), "category_id": spelt(2), "bbox": list(map(spelt, (1, 2, 30, 40)))}],
        "categories": [{"id": spelt(2), "name": " cup "}],
    }
    (tmp_path / "labels.json").write_text(json.dumps(labels))
    found = find_boxes(tmp_path, "test")
    [photo] = found.photos
    assert (found.classes, photo.size) == ({2: "cup"}, (200, 300))
    assert [(box.category_id, box.bbox) for box in photo.boxes] == [(2, (1, 2, 30, 40))]
