import csv
import json
import re
import subprocess
import sys

import numpy as np
import pytest
import torch
from scenes import DATA, dark, good, needs_data, noisy, save
from scipy.io import savemat

import midtone
from midtone.research.metrics.fidelity import psnr, ssim
from midtone.research.metrics.fusion import mef_ssim

GOOD, DARK = good(step=4), dark(step=4)


@pytest.fixture
def data(tmp_path):
    """Two pairs, and another tool's results of which `b` is the worse."""
    for name, sigma in {"a": 2, "b": 20}.items():
        save(tmp_path / f"data/input/{name}.png", DARK)
        save(tmp_path / f"data/target/{name}.png", GOOD)
        save(tmp_path / f"other/{name}.bmp", noisy(GOOD, sigma))
    return tmp_path / "data"


@pytest.fixture
def parameters(tmp_path):
    savemat(tmp_path / "niqe.mat", {"mu_prisparam": np.ones(36), "cov_prisparam": np.eye(36)})
    return tmp_path / "niqe.mat"


def test_json_holds_the_mean_and_each_picture(command, data):
    status, printed, _ = command("evaluate", data, "--json")
    fixed = midtone.fix(DARK)
    values = {"psnr": psnr(fixed, GOOD), "ssim": ssim(fixed, GOOD)}
    assert status == 0
    assert json.loads(printed) == {"mean": values, "images": [{"name": f"{name}.png", **values} for name in "ab"]}


def test_models_results_and_the_input_are_scored_side_by_side(command, data):
    line = ["evaluate", data, "--model", "swift", "--model", "swift", "--results", "other", "--baseline"]
    models = json.loads(command(*line, "--json")[1])["models"]
    assert list(models) == ["swift", "swift (2)", "other", "input"]
    assert models["other"]["images"][1]["psnr"] == psnr(noisy(GOOD, 20), GOOD)
    assert re.search(rf"input +all +{psnr(DARK, GOOD):.2f}", command(*line)[1])


def test_the_library_takes_a_loaded_model(data):
    assert midtone.evaluate(data, model=midtone.load_model("swift")).mean == midtone.evaluate(data).mean


def test_the_results_of_fix_are_found_beside_their_inputs(command, data):
    save(data.parent / "mixed/a.png", DARK)
    save(data.parent / "mixed/b.png", DARK)
    command("fix", "mixed")
    assert midtone.evaluate(data, results="mixed").mean == pytest.approx(midtone.evaluate(data).mean, abs=0.01)


def test_missing_and_resized_results_are_named_before_scoring(command, data):
    save(data.parent / "other/a.bmp", good())
    assert re.search(r"a\.bmp is 300x200 but .*a\.png is 150x100", command("evaluate", data, "--results", "other")[2])
    (data.parent / "other/b.bmp").unlink()
    assert command("evaluate", data, "--results", "other") == (1, "", "midtone: other has no result for b.png\n")


def test_msec_is_scored_for_each_expert_and_on_average(command, tmp_path):
    experts = {who: noisy(GOOD, 10 * at) for at, who in enumerate("abcde", 1)}
    for who, reference in experts.items():
        save(tmp_path / f"msec/testing/expert_{who}_testing_set/a1.png", reference)
    save(tmp_path / "msec/testing/INPUT_IMAGES/a1_N1.5.png", DARK)
    save(tmp_path / "other/a1_N1.5.png", GOOD)
    scores = json.loads(command("evaluate", "msec", "--results", "other", "--json")[1])
    expected = {who: psnr(GOOD, reference) for who, reference in experts.items()}
    assert {who: values["psnr"] for who, values in scores["experts"].items()} == expected
    assert scores["mean"]["psnr"] == pytest.approx(np.mean(list(expected.values())))


def test_sice_is_scored_as_under_over_and_average(command, tmp_path):
    for name, pixels in {
        "sice/under": DARK,
        "sice/over": GOOD,
        "sice/gt": GOOD,
        "x/under": DARK,
        "x/over": GOOD,
    }.items():
        save(tmp_path / name / "1.png", pixels)
    rows = [line.split()[1:3] for line in command("evaluate", "sice", "--results", "x")[1].splitlines()[1:]]
    under = psnr(DARK, GOOD)
    assert rows == [["under", f"{under:.2f}"], ["over", "60.00"], ["average", f"{under / 2 + 30:.2f}"]]


def test_plain_photos_get_niqe_or_are_compared_with_themselves(tmp_path, parameters):
    save(tmp_path / "photos/a.png", good())
    assert list(midtone.evaluate(tmp_path / "photos", niqe_parameters=parameters).mean) == ["niqe"]
    assert midtone.evaluate(tmp_path / "photos", against_input=True).mean["psnr"] == psnr(midtone.fix(good()), good())


def test_fused_brackets_get_mef_ssim(command, tmp_path):
    save(tmp_path / "brackets/hall v1.2/1.png", DARK)
    save(tmp_path / "brackets/hall v1.2/2.png", GOOD)
    save(tmp_path / "fused/hall v1.2.png", noisy(GOOD))
    assert midtone.evaluate("brackets", results="fused").mean == {"mef-ssim": mef_ssim(noisy(GOOD), [DARK, GOOD])}


@pytest.mark.parametrize(("brackets", "results"), [("source", "fused"), ("input", "output")])
def test_waterloos_and_mefbs_brackets_are_found_beside_other_methods_results(tmp_path, brackets, results):
    save(tmp_path / brackets / "hall/hall_A.png", DARK), save(tmp_path / brackets / "hall/hall_b.tif", GOOD)
    save(tmp_path / brackets / "hall/stray.png", GOOD[::2]), save(tmp_path / results / "hall_theirs.png", GOOD)
    wanted = mef_ssim(midtone.fuse([DARK, GOOD], align=False, deghost=False), [DARK, GOOD])
    assert midtone.evaluate(tmp_path).mean["mef-ssim"] == pytest.approx(wanted, abs=1e-4)


def test_gt_mean_raises_the_score_and_is_labelled_everywhere(command, data, tmp_path):
    line = ["evaluate", data, "--results", data / "input", "--gt-mean"]
    table = command(*line, "--csv", "scores.csv", "--report", "report")[1]
    for text in (table, (tmp_path / "scores.csv").read_text(), (tmp_path / "report/index.html").read_text()):
        assert "PSNR (GT-mean)" in text
    scores = json.loads(command(*line, "--json")[1])
    assert scores["gt_mean"] is True
    assert scores["mean"]["psnr"] > psnr(DARK, GOOD) + 10


def test_the_report_shows_the_worst_first_with_its_pictures(command, data, tmp_path):
    command("evaluate", data, "--results", "other", "--report", "report")
    page = (tmp_path / "report/index.html").read_text()
    assert re.findall("<h2>(.*?)</h2>", page) == ["b.png", "a.png"]
    assert [(tmp_path / "report" / name).is_file() for name in re.findall('src="(.*?)"', page)] == [True] * 6


def test_names_stay_text_in_csv_and_html(command, tmp_path):
    name = '=1+<img src=x onerror="a">,.png'
    save(tmp_path / "<b>" / name, GOOD)
    command("evaluate", "<b>", "--results", "<b>", "--against-input", "--csv", "a.csv", "--report", "report")
    assert list(csv.reader((tmp_path / "a.csv").read_text().splitlines()))[1][:2] == ["<b>", f"'{name}"]
    assert not re.search("<b>|<img src=x", (tmp_path / "report/index.html").read_text())


@pytest.mark.parametrize(("option", "file"), [("--csv", "out"), ("--report", "out/index.html")])
def test_nothing_is_replaced_without_overwrite(command, data, tmp_path, option, file):
    line = ["evaluate", data, "--results", "other", option, "out"]
    command(*line)
    (tmp_path / file).write_text("mine")
    assert "--overwrite" in command(*line)[2]
    assert (tmp_path / file).read_text() == "mine"
    assert command(*line, "--overwrite")[0] == 0
    assert "PSNR" in (tmp_path / file).read_text()


def test_a_picture_that_fails_is_named_and_counts_for_nobody(command, data, tmp_path):
    result = save(tmp_path / "other/b.png", GOOD)
    result.write_bytes(result.read_bytes()[:2000])
    status, printed, said = command("evaluate", data, "--results", "other", "--baseline", "--json")
    scores = json.loads(printed)
    assert (status, list(scores["failed"])) == (1, ["b.png"])
    assert "cut short" in said
    assert [len(each["images"]) for each in scores["models"].values()] == [1, 1]


def test_a_run_that_scores_nothing_leaves_nothing(command, data, tmp_path, parameters):
    before = set(tmp_path.iterdir())
    status, _, said = command(
        "evaluate", data, "--metrics=niqe", "--niqe-parameters", parameters, "--csv=a", "--report=b"
    )
    assert (status, set(tmp_path.iterdir())) == (1, before)
    assert "NIQE needs two patches" in said


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("data --metrics psnr,brisque", "no metric is called brisque"),
        ("data --metrics mef-ssim", "brackets"),
        ("data --task paint", "no task is called paint"),
        ("data --against-input", "plain folder"),
        ("data --model nothing", "no model"),
        ("other --metrics psnr", "--against-input"),
        ("other --gt-mean", "need references"),
    ],
)
def test_wrong_usage_gets_one_line(command, data, line, cause):
    status, printed, said = command("evaluate", *line.split())
    assert (status, printed, said.count("\n")) == (2, "", 1)
    assert cause in said


def test_scoring_swift_imports_no_pytorch(data):
    script = f"import sys, midtone; midtone.evaluate({str(data)!r}); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_pth_file_scores_as_the_model_whose_weights_it_holds(data, tmp_path):
    torch.save(midtone.load_module("fourllie-lol").state_dict(), tmp_path / "weights.pth")
    checkpoint, bundled, untouched = midtone.evaluate(
        data, [tmp_path / "weights.pth", "fourllie-lol"], baseline=True
    ).scores
    assert checkpoint.mean == bundled.mean
    assert checkpoint.mean["psnr"] > untouched.mean["psnr"] + 3


@needs_data
def test_the_authors_fourllie_scores_its_known_figures_on_lol_v1():
    mean = midtone.evaluate(DATA / "pairs/lol-v1", model=DATA / "oracles/fourllie/lol2-real.pth").mean
    assert mean == {"psnr": pytest.approx(20.03, abs=0.02), "ssim": pytest.approx(0.820, abs=0.001)}
