"""Runs the examples in the README and the docs, each page in a folder of made-up files."""

import re
import shlex
import shutil
import subprocess
from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path

import dngs
import pytest
from brackets import bracket
from clips import save_clip
from labelled import save_faces, save_streets
from PIL import Image
from scenes import dark, good, save

import midtone
from midtone.cli.main import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These need a network, a cluster, a GPU's time or other people's files. Their options are still checked.
ELSEWHERE = re.compile(r"s3://|--ray|facebook/|\.pth|lpips|night-photos|midtone (serve|train|ablate)|--model mine")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [part for line in lines for part in line.split(" && ") if part.startswith(("midtone ", "curl "))]


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder, small = tmp_path_factory.mktemp("samples"), dark(step=4)
    for name, frame in zip(("dark", "middle", "bright"), bracket(step=4), strict=True):
        for place in ("", "card/", "brackets/scene/"):
            save(folder / f"{place}{name}.jpg", frame)
    for name in ("photo.jpg", "photos/a.png", "LOL/low/a.png", "timelapse/1.jpg", "timelapse/2.jpg", "theirs/a.png"):
        save(folder / name, small)
    for name in ("good.jpg", "good-photos/a.png", "LOL/high/a.png", "their-fusions/scene.png"):
        save(folder / name, good(step=4))
    midtone.fix_file(folder / "photo.jpg", folder / "photo.heic", strength=0)
    midtone.fix_file(folder / "photo.jpg", folder / "trip/day/a.HEIC", strength=0)
    dngs.write(folder / "photo.dng", dngs.landscape())
    save_clip(folder / "camcorder.ts").rename(folder / "00001.MTS")
    save_clip(folder / "clip.mp4"), save_faces(folder / "darkface", 1), save_streets(folder / "acdc", "ACDC", 1)
    (folder / "mine.py").write_text("from labelled import detect_one as detect, segment")
    shutil.copytree(ROOT / "examples", folder / "examples")
    return folder


@pytest.mark.parametrize(
    "page", [page for page in PAGES if commands(page) or blocks(page, "python")], ids=lambda page: page.stem
)
def test_the_examples_work(page, samples, command, tmp_path, request):
    shutil.copytree(samples, tmp_path, dirs_exist_ok=True)
    for line in commands(page):
        if line.startswith("curl"):
            line = line.replace("http://127.0.0.1:8765/", request.getfixturevalue("server").link)
            subprocess.run([*shlex.split(line), "--fail", "--noproxy", "*"], check=True)
            continue
        _, name, *arguments = shlex.split(line, comments=True)
        if ELSEWHERE.search(line):
            import_module(f"midtone.cli.{name}").describe(parser := ArgumentParser())
            parser.parse_intermixed_args(arguments)
        else:
            status, _, log = command(name, *arguments)
            assert status == 0, f"{line}\n{log}"
    names = {
        "midtone": midtone,
        "pixels": dark(step=4),
        "image": Image.fromarray(dark(step=4)),
        "frames": bracket(step=4),
    }
    for code in blocks(page, "python"):
        exec(code, names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_is_in_the_docs(name):
    import_module(f"midtone.cli.{name}").describe(parser := ArgumentParser(add_help=False))
    manual = "".join(page.read_text() for page in PAGES)
    options = [action.option_strings for action in parser._actions if action.option_strings]
    assert [spellings for spellings in options if not any(each in manual for each in spellings)] == []
