"""`midtone fix` with `--dry-run` and `--like`."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from clips import save_clip
from scenes import dark, good, noisy, save


def results(command, *arguments):
    return {Path(each["source"]).name: each for each in json.loads(command("fix", "--json", *arguments)[1])["results"]}


def test_a_dry_run_writes_nothing_and_foretells_the_real_one(command):
    save(Path("in/large.jpg"), noisy(cv2.resize(dark(step=1), (2000, 1333))), quality=92)
    save(Path("in/small.png")), save(Path("in/black.png"), 0 * dark()), Path("in/bad.jpg").write_text("no")
    before = sorted(Path().rglob("*"))
    dry = results(command, "in", "-o", "out/new", "--dry-run")
    assert sorted(Path().rglob("*")) == before
    real = results(command, "in", "-o", "out/new", "--denoise", 0)
    for name, result in real.items():
        assert dry[name]["status"] == result["status"].replace("fixed", "planned")
        assert dry[name]["destination"] == result["destination"]
        assert dry[name].get("would_change", False) == (result["status"] == "fixed")
        assert dry[name]["controls"] == (result["controls"] and pytest.approx(result["controls"], abs=0.06))


def test_a_dry_run_counts_what_is_clipped_before_and_after(command):
    pixels = good().clip(20, 200)
    pixels[50:150][np.random.default_rng(0).random((100, 300)) < 0.5] = 255  # which a reduced copy would blur away
    pixels[160:180, :150] = 0
    save(Path("a.png"), pixels)
    clipping = results(command, "a.png", "--dry-run", "--strength", 0, "--exposure", -3)["a.png"]["clipping"]
    assert clipping == pytest.approx(
        {"source_highlights": 0.25, "source_shadows": 0.05, "highlights": 0, "shadows": 0.05}, abs=0.03
    )


def test_the_table_has_a_row_for_each_file_and_says_what_would_be_skipped_or_refused(command):
    save(Path("a.jpg")), save(Path("b\x1b.jpg")), save_clip(Path("c.mp4"))
    command("fix", "a.jpg")
    status, table, log = command("fix", ".", "--dry-run")
    headings, *rows = (line.split() for line in table.splitlines())
    assert (status, headings[:2], "2 to fix, 1 done already" in log) == (0, ["changes", "exposure"], True)
    assert [(row[0], float(row[1]) > 0, row[-1].lstrip("./")) for row in rows] == [
        ("yes", True, name) for name in ("(skipped)", "b\\x1b.jpg", "c.mp4")
    ]
    refused = results(command, "a.jpg", "--dry-run", "--warmth", 0.5)["a.jpg"]
    assert (refused["status"], "--overwrite" in refused["error"]) == ("failed", True)
    assert refused["controls"]["warmth"] == pytest.approx(0.5, abs=0.2)


def test_a_result_is_done_only_for_the_same_photo_to_match(command):
    save(Path("a.jpg")), save(Path("one.png"), good()), save(Path("renamed.png"), good())
    save(Path("two.png"), np.flipud(good()))
    statuses = [
        results(command, "a.jpg", "--like", f"{name}.png")["a.jpg"]["status"] for name in ("one", "renamed", "two")
    ]
    assert statuses == ["fixed", "skipped", "failed"]


def test_a_batch_does_not_start_without_its_photo_to_match(command):
    save(Path("a.jpg"))
    status, _, log = command("fix", "a.jpg", "--like", "none.jpg")
    assert (status, "the photo to match, none.jpg" in log, Path("a-fixed.jpg").exists()) == (1, True, False)
    assert command("fix", "a.jpg", "--like", "a.jpg", "--sequence")[0] == 2
