import runpy
from pathlib import Path

import numpy as np
import pytest
from scenes import good, save, shown

from midtone.research.datasets.layouts import find


@pytest.fixture(scope="module")
def tsne():
    return runpy.run_path(str(Path(__file__).parents[1] / "examples" / "fourllie_tsne.py"))


@pytest.fixture
def pairs(tmp_path):
    corners = np.random.default_rng(0).integers(0, 40, (12, 2))
    for index, (top, left) in enumerate(corners):
        scene = good(step=3)[top : top + 90, left : left + 120]
        save(tmp_path / "pairs" / "high" / f"{index}.png", scene)
        save(tmp_path / "pairs" / "low" / f"{index}.png", scene // 6)
    return tmp_path / "pairs"


def test_in_the_tsne_a_picture_lands_with_those_whose_amplitude_it_has(tsne, pairs):
    points = dict(zip(tsne["GROUPS"], tsne["embed"](find(pairs, "train").pairs), strict=True))

    def side(name):
        distances = {each: np.linalg.norm(points[name] - points[each]) for each in ("low light", "normal light")}
        return min(distances, key=distances.get)

    assert side("low amplitude, normal phase") == "low light"
    assert side("normal amplitude, low phase") == side("enlarged low amplitude, low phase") == "normal light"


def test_the_tsne_script_draws_its_figure_and_does_not_replace_it(tsne, pairs, tmp_path):
    arguments = [str(pairs), "-o", str(tmp_path / "tsne.png"), "--pairs", "4"]
    tsne["main"](arguments)
    assert np.ptp(shown(tmp_path / "tsne.png"), axis=2).max() > 100
    with pytest.raises(SystemExit, match="exists already"):
        tsne["main"](arguments)


def test_the_tsne_script_says_when_photos_have_no_references(tsne, pairs, tmp_path):
    with pytest.raises(SystemExit, match="with their references"):
        tsne["main"]([str(pairs / "low"), "-o", str(tmp_path / "tsne.png")])
