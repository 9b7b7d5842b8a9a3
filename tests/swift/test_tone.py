"""Properties of the tone formula, for any controls that a meter or a user can set."""

from functools import partial

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from midtone.swift import tone
from midtone.swift.controls import Controls
from midtone.swift.illumination import coefficients, guide_of, illumination
from midtone.swift.tables import ToneTables
from midtone.swift.tuning import SIDE

LEVELS = np.linspace(0, 1, 256, dtype=np.float32)
floats = partial(st.floats, allow_subnormal=False)  # training switches those off for its process
SLIDER = floats(-1, 1)
CONTROLS = st.builds(
    Controls,
    exposure=floats(-5, 8),
    highlights=SLIDER,
    shadows=floats(-1, 1.5),
    whites=floats(0, 3),
    blacks=floats(-1, 0),
    contrast=SLIDER,
    saturation=SLIDER,
)
PIXELS = np.random.default_rng(0).random((3, SIDE, SIDE), np.float32) * np.linspace(0, 1, SIDE, dtype=np.float32)


def hue(channels):
    red, green, blue = channels
    return (red - (green + blue) / 2) + 1j * 0.75**0.5 * (green - blue)


def test_controls_of_zero_change_nothing():
    assert np.allclose(tone.relight(PIXELS, PIXELS[0], [Controls()]), PIXELS, atol=1e-4)


@given(CONTROLS)
def test_the_curve_rises_from_black_and_never_passes_white(controls):
    table = tone.curve(LEVELS, LEVELS[::8, None], controls)
    assert (np.diff(table) > -1e-6).all()
    assert table.max() <= 1
    assert table[:, 0].max() < 0.5 / 255


@given(CONTROLS)
def test_shade_never_ends_brighter_than_light(controls):
    gain = tone.local_gain(LEVELS, Controls(controls.exposure, shadows=controls.shadows))
    assert (np.diff(gain * tone.decode(LEVELS)) > -1e-6).all()


@given(CONTROLS)
def test_a_pixel_keeps_its_hue_and_stays_in_range(controls):
    result = np.stack(tone.relight(PIXELS, PIXELS.mean(0), [controls]))
    coloured = (np.abs(hue(result)) > 0.01) & (np.abs(hue(PIXELS)) > 0.01)
    assert (np.abs(np.angle(hue(result)[coloured] / hue(PIXELS)[coloured], deg=True)) < 0.1).all()
    assert -1e-3 < result.min() <= result.max() < 1.001


@given(CONTROLS, st.sampled_from([Controls(), Controls(exposure=-1.0, shadows=0.5, warmth=0.7, saturation=0.5)]))
def test_the_tables_give_what_the_formula_gives(controls, manual):
    maps, places = coefficients(guide := guide_of(PIXELS)), (np.arange(SIDE, dtype=np.float32) + 0.5) / SIDE
    wanted, found = np.stack(tone.relight(PIXELS, illumination(guide, maps), [controls, manual])), PIXELS.copy()
    ToneTables([controls, manual]).relight(found, maps, places, places)
    assert np.abs(found - wanted).mean() < 0.3 / 255
