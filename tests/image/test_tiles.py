import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from midtone import limits
from midtone.image import tiles


@given(st.integers(1, 30000), st.integers(1, 16000), st.sampled_from([0, 56]), st.integers(1, 64))
def test_tiles_cover_the_picture_once_and_stay_within_the_memory_limit(height, width, margin, workers):
    plan = tiles.plan(height, width, margin, workers)
    for spans, side in (([row[0].core[0] for row in plan], height), ([tile.core[1] for tile in plan[0]], width)):
        assert [span.start for span in spans] == [0, *(span.stop for span in spans[:-1])]
        assert spans[-1].stop == side
        assert len(spans) == 1 or min(span.stop - span.start for span in spans) >= max(margin, 1)
    largest = np.clip(limits.TILE_PIXELS // workers, limits.MIN_TILE_PIXELS, limits.MAX_TILE_PIXELS)
    for rows, columns in (tile.padded for row in plan for tile in row):
        assert not margin or rows.start % 8 == columns.start % 8 == 0
        assert (rows.stop - rows.start) * (columns.stop - columns.start) <= 1.15 * largest


def test_a_middling_photo_is_shared_among_the_cores():
    assert sum(map(len, tiles.plan(800, 1200, 56, workers=4))) == 4


def test_editing_in_place_never_reads_what_it_has_written(monkeypatch):
    monkeypatch.setattr(limits, "TILE_PIXELS", 1)
    monkeypatch.setattr(limits, "MIN_TILE_PIXELS", 4000)
    pixels = np.random.default_rng(0).integers(0, 256, (300, 340, 3), np.uint8)
    expected, plan, shares = cv2.blur(pixels, (17, 17)), tiles.plan(300, 340, 8), []
    tiles.edit_in_place(pixels, plan, lambda tile: cv2.blur(pixels[tile.padded], (17, 17))[tile.inner], shares.append)
    assert len(plan) > 2
    assert len(plan[0]) > 2
    assert np.array_equal(pixels, expected)
    assert np.isclose(sum(shares), 1)
