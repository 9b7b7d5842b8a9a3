"""The sheet, through the command."""

import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image
from scenes import dark, good, save, shown, with_alpha

from midtone.research.inspection.panels import PANELS, choose

ALWAYS = {"histograms", "pyramid", "spectrum", "swap", "scale", "compensation", "hsv", "profile"}


def texts(path):
    return [element.text for element in ElementTree.parse(path).iterfind(".//{*}text")]


@pytest.mark.parametrize(("network", "own"), [("swift", "curves"), ("fourllie", "stages"), ("hdfformer", "levels")])
def test_by_default_every_panel_that_applies_is_chosen(network, own):
    assert set(choose((), network, has_reference=False)) == {*ALWAYS, own}
    assert set(choose((), network, has_reference=True)) == {*ALWAYS, own, "mapping"}


def test_the_help_names_every_panel(command, capsys):
    with pytest.raises(SystemExit):
        command("inspect", "--help")
    output = capsys.readouterr().out
    assert all(name in output for name in PANELS)


def test_the_whole_sheet_is_drawn_without_pytorch(tmp_path):
    save(tmp_path / "a.jpg"), save(tmp_path / "b.png", good())
    code = "import sys; sys.modules['torch'] = None; from midtone.cli.main import main; main()"
    arguments = ["inspect", "a.jpg", "--reference", "b.png", "-o", "sheet.svg"]
    subprocess.run([sys.executable, "-c", code, *arguments], cwd=tmp_path, check=True)
    titles = {"a.jpg", "Reference", "Gain (stops)", "Pyramid", "Amplitudes swapped", "RGB mapping", "HSV view"}
    assert titles <= set(texts(tmp_path / "sheet.svg"))


def test_without_matplotlib_one_line_gives_the_install_command(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    status, _, error = command("inspect", save(Path("a.jpg")), "-o", "sheet.png")
    assert (status, error.count("\n"), os.listdir()) == (1, 1, ["a.jpg"])
    assert 'pip install ".[plots]"' in error


def test_show_picks_panels_in_its_order(command):
    command("inspect", save(Path("a.jpg")), "-o", "sheet.svg", "--show", "profile", "hsv", "profile")
    titles = [text for text in texts("sheet.svg") if text in ("Intensity profile", "HSV view", "Before and after")]
    assert titles == ["Intensity profile", "HSV view"]


@pytest.mark.parametrize(("name", "magic"), [("s.png", b"\x89PNG"), ("s.JPG", b"\xff\xd8"), ("s.pdf", b"%PDF")])
def test_the_name_decides_the_format(command, name, magic):
    assert command("inspect", save(Path("a.jpg")), "-o", name, "--show", "hsv")[0] == 0
    assert Path(name).read_bytes().startswith(magic)


def test_the_photos_own_colours_reach_the_sheet(command):
    command(
        "inspect",
        save(Path("a.png"), np.full((40, 60, 3), (70, 30, 10), np.uint8)),
        "-o",
        "s.png",
        "--show",
        "histograms",
    )
    assert (shown("s.png") == (70, 30, 10)).all(2).mean() > 0.15


def test_a_large_sideways_photo_is_upright_and_the_sheet_says_that_it_was_reduced(command):
    exif = Image.Exif()
    exif[0x0112] = 6
    save(Path("a.jpg"), dark(step=1)[:100].repeat(4, 0).repeat(4, 1), exif=exif)
    command("inspect", "a.jpg", "-o", "s.svg", "--show", "hsv")
    assert any("400x2400, inspected on a copy reduced to 170x1024" in text for text in texts("s.svg"))


@pytest.mark.parametrize(
    "pixels",
    [np.zeros((1, 1), np.uint8), np.full((3, 90, 3), 255, np.uint8), with_alpha(dark(step=8))],
    ids=["one black pixel", "a white strip", "transparent"],
)
@pytest.mark.filterwarnings("error")
def test_odd_photos_get_a_whole_sheet(command, pixels):
    assert command("inspect", save(Path("a.png"), pixels), "-o", "s.svg")[0] == 0
    assert "Intensity profile" in texts("s.svg")


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX")
@pytest.mark.parametrize(
    ("name", "title"), [("$\\no{$ <b>&.png", "$\\no{$ <b>&.png"), ("a\x1b\n.png", "a\\x1b\\n.png")]
)
def test_a_name_stays_text(command, name, title):
    command("inspect", save(Path(name)), "-o", "s.svg", "--show", "hsv")
    assert title in texts("s.svg")


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("missing.jpg -o s.png", 1, "missing.jpg"),
        ("a.png -o s.gif", 2, ".png, .jpg"),
        ("a.png -o s.png --show nothing", 2, "the panels are"),
        ("a.png -o s.png --show mapping", 2, "needs --reference"),
        ("a.png -o s.png --show stages", 2, "--model fourllie"),
        ("a.png -o s.png --strength 9", 2, "strength"),
        ("a.png -o s.png --model nothing", 2, "no model"),
        ("a.png -o s.png --reference square.png", 1, "it is 50x50 and the photo is 300x200"),
        ("a.png -o square.png", 1, "--overwrite"),
        ("a.png -o a.png --overwrite", 1, "its own source"),
        ("a.png -o square.png --reference square.png --overwrite", 1, "its own source"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(command, arguments, status, cause):
    files = {path: path.read_bytes() for path in (save(Path("a.png")), save(Path("square.png"), good()[:50, :50]))}
    found, _, error = command("inspect", *arguments.split())
    assert (found, error.count("\n")) == (status, 1)
    assert cause in error
    assert {path: path.read_bytes() for path in Path().iterdir()} == files


def test_an_earlier_sheet_is_replaced_only_by_a_whole_one(command, monkeypatch):
    def interrupted(figure, file, **options):
        file.write(b"half")
        raise KeyboardInterrupt

    Path("s.png").write_bytes(b"earlier")
    arguments = "inspect", save(Path("a.png")), "-o", "s.png", "--overwrite", "--show", "hsv"
    with monkeypatch.context() as patch:
        patch.setattr(Figure, "savefig", interrupted)
        command(*arguments)
    assert (sorted(os.listdir()), Path("s.png").read_bytes()) == (["a.png", "s.png"], b"earlier")
    command(*arguments)
    assert shown("s.png").shape[1] == 1750
