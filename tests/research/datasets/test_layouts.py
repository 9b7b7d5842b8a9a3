from pathlib import Path

import pytest
from scenes import DATA, needs_data

from midtone import MidtoneError
from midtone.research.datasets.layouts import find


@pytest.fixture
def tree(tmp_path):
    """Makes empty files, since finding reads only names."""

    def make(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()
        return tmp_path

    return make


def pairs(root, split):
    found = find(root, split).pairs
    return [tuple(path.relative_to(root).as_posix() for path in (pair.source, pair.reference)) for pair in found]


@pytest.mark.parametrize("sides", ["input target", "low high", "Low Normal", "low normal", "INPUT GT"])
@pytest.mark.parametrize("split", ["train", "test"])
def test_paired_folders_match_by_name_whatever_the_case_and_extension(tree, sides, split):
    low, high = sides.split()
    wanted = [(f"{low}/2.JPG", f"{high}/2.png"), (f"{low}/10.jpg", f"{high}/10.tif")]
    root = tree(*wanted[0], *wanted[1], f"{low}/2.xmp", f"{low}/._2.JPG", f"{high}/Thumbs.db", f"{low}/@eaDir/2.jpg")
    assert pairs(root, split) == wanted


def test_several_inputs_of_one_target_are_one_scene(tree):
    root = tree("input/a~0.png", "input/a~1.png", "input/b~x.png", "target/a.png", "target/b~x.png")
    assert [pair.scene for pair in find(root, "train").pairs] == ["a", "a", "b~x"]


def test_sub_folders_of_a_side_may_repeat_a_name(tree):
    wanted = [("input/may/1.png", "target/may/1.png"), ("input/sep/1.png", "target/sep/1.png")]
    root = tree(*wanted[0], *wanted[1])
    assert pairs(root, "train") == wanted
    assert [pair.scene for pair in find(root, "train").pairs] == ["may/1", "sep/1"]


PUBLISHED = {
    "LOL-v1": [("our485/low/2.png", "our485/high/2.png"), ("eval15/low/1.png", "eval15/high/1.png")],
    "LOL-v2": [
        ("Real_captured/Train/Low/low00001.png", "Real_captured/Train/Normal/normal00001.png"),
        ("Real_captured/Test/Low/low00690.png", "Real_captured/Test/Normal/normal00690.png"),
    ],
    "LSRW": [
        ("Training data/Huawei/low/1.jpg", "Training data/Huawei/high/1.jpg"),
        ("Eval/Eval/Huawei/low/2037.jpg", "Eval/Eval/Huawei/high/2037.jpg"),
    ],
    "MSEC": [
        ("training/INPUT_IMAGES/a1-x_01_N1.5.JPG", "training/GT_IMAGES/a1-x_01.jpg"),
        ("testing/INPUT_IMAGES/a2-y_0.JPG", "testing/expert_c_testing_set/a2-y.jpg"),
    ],
    "LCDP": [("input/a1.png", "gt/a1.png"), ("test-input/a2.png", "test-gt/a2.png")],
    "SICE": [("train/over/1.jpg", "train/gt/1.jpg"), ("test/over/2.jpg", "test/gt/2.jpg")],
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_published_layout_keeps_its_splits_apart(tree, name):
    train, test = PUBLISHED[name]
    root = tree(*train, *test, *["valid-input/a3.png", "valid-gt/a3.png"] * (name == "LCDP"))
    assert pairs(root, "train") == [train]
    assert pairs(root, "test") == [test]


def test_a_lone_split_serves_for_both(tree):
    root = tree("test/low/1.png", "test/high/1.png")
    assert pairs(root, "train") == pairs(root, "test") == [("test/low/1.png", "test/high/1.png")]


def test_a_train_split_without_references_is_not_replaced_by_the_test_pairs(tree):
    root = tree("train/a.png", "test/low/1.png", "test/high/1.png")
    found = find(root, "train")
    assert (found.pairs, found.photos) == ((), (root / "train/a.png",))


def test_an_empty_train_split_is_not_replaced_by_the_test_pairs(tree):
    with pytest.raises(MidtoneError, match="no pictures to train on"):
        find(tree("train/still-packed.zip", "test/low/1.png", "test/high/1.png"), "train")


def test_a_lone_side_is_an_error_and_not_a_folder_of_good_photos(tree):
    root = tree("train/low/1.png", "train/hihg/1.png", "test/low/2.png", "test/high/2.png")
    with pytest.raises(MidtoneError, match="low has no folder of references beside it"):
        find(root, "train")


def test_sets_side_by_side_become_groups_with_their_own_scenes(tree):
    root = tree(*(f"Eval/{camera}/{side}/1.jpg" for camera in ("Huawei", "Nikon") for side in ("low", "high")))
    found = find(root, "test").pairs
    assert [(pair.group, pair.scene) for pair in found] == [("Huawei", "Huawei/1"), ("Nikon", "Nikon/1")]


def test_msec_has_five_experts_and_two_groups(tree):
    inputs = (f"testing/INPUT_IMAGES/a1-x_{stops}.JPG" for stops in ("0", "N1", "N1.5", "P1", "P1.5"))
    found = find(tree(*inputs, *(f"testing/expert_{who}_testing_set/a1-x.jpg" for who in "abcde")), "test")
    assert found.layout == "MSEC"
    assert sorted(pair.group for pair in found.pairs) == ["over"] * 3 + ["under"] * 2
    assert all(list(pair.references) == list("abcde") for pair in found.pairs)
    assert {pair.reference.parent.name for pair in found.pairs} == {"expert_c_testing_set"}


def test_fivek_follows_its_lists_and_takes_the_srgb_rendition(tree):
    folders = ("input/JPG/480p", "input/PNG/480p_16bits_XYZ_WB", "expertC/JPG/480p")
    root = tree(*(f"{folder}/a000{number}.jpg" for folder in folders for number in (1, 2, 3)))
    for name, text in {"train_input": "a0001\n", "train_label": "a0002\n", "test": "a0003\r\n"}.items():
        (root / f"{name}.txt").write_text(text)
    assert [Path(source).stem for source, _ in pairs(root, "train")] == ["a0001", "a0002"]
    assert pairs(root, "test") == [("input/JPG/480p/a0003.jpg", "expertC/JPG/480p/a0003.jpg")]


def test_sice_sequences_train_on_every_frame_and_test_on_two(tree):
    names = [f"Dataset_Part{part}/7/{frame}.JPG" for part in (1, 2) for frame in range(1, 12)]
    root = tree(*names, "Dataset_Part1/Label/7.JPG", "Dataset_Part2/Label/7.PNG", "Dataset_Part2/Lowlight_img/7.JPG")
    assert [source for source, _ in pairs(root, "train")] == names[:11]
    test = find(root, "test")
    assert [(pair.source.stem, pair.group) for pair in test.pairs] == [("2", "under"), ("10", "over")]
    assert [(len(each.frames), each.reference) for each in test.brackets] == [(11, root / "Dataset_Part2/Label/7.PNG")]


def test_under_and_over_are_groups_and_also_a_bracket(tree):
    root = tree("under/1.png", "over/1.png", "label/1.png")
    found = find(root, "test")
    assert [pair.group for pair in found.pairs] == ["under", "over"]
    assert found.brackets[0].frames == (root / "under/1.png", root / "over/1.png")


def test_an_under_folder_beside_the_input_adds_no_pairs(tree):
    assert pairs(tree("input/1.png", "under/1.png", "target/1.png"), "test") == [("input/1.png", "target/1.png")]


def test_sub_folders_of_a_few_frames_are_brackets(tree):
    root = tree("hall/1.jpg", "hall/2.jpg", "hall/gt.png", "yard/a.jpg", "yard/b.jpg")
    found = [(each.scene, len(each.frames), each.reference) for each in find(root, "train").brackets]
    assert found == [("hall", 2, root / "hall/gt.png"), ("yard", 2, None)]


@pytest.mark.parametrize("names", [["a.jpg", "b.jpg"], ["a.jpg", "more/b.jpg"], [f"album/{n}.jpg" for n in range(40)]])
def test_anything_else_is_photos(tree, names):
    root = tree(*names, "notes.txt")
    (root / "loop").symlink_to(root)
    assert find(root, "train").photos == tuple(root / name for name in names)


def test_unmatched_files_of_both_sides_are_named(tree):
    root = tree("low/1.png", "low/only-low.png", "high/1.png", "high/only-high.png")
    with pytest.raises(MidtoneError, match=r"no reference for .*only-low\.png; no input for .*only-high\.png"):
        find(root, "train")


def test_two_references_of_one_name_are_refused(tree):
    with pytest.raises(MidtoneError, match="both the reference"):
        find(tree("low/1.png", "high/1.png", "high/1.jpg"), "train")


@pytest.mark.parametrize(
    ("name", "cause"), [("", "no pictures"), ("gone", "no such folder"), ("a.txt", "not a folder")]
)
def test_no_data_is_one_clear_line(tree, name, cause):
    with pytest.raises(MidtoneError, match=cause):
        find(tree("a.txt") / name, "test")


@needs_data
def test_the_public_sets_are_found():
    counts = {name: len(find(DATA / "pairs" / name, "test").pairs) for name in ("lol-v1", "sice-dark", "sice-over")}
    assert counts == {"lol-v1": 15, "sice-dark": 50, "sice-over": 16}
    assert len(find(DATA / "brackets", "test").brackets) == 4
