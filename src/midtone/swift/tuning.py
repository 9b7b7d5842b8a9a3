"""Every tuned number of Swift. Levels are sRGB values from 0 to 1; light is linear, with white at 1."""

# Analysis
SIDE = 192
"""Pixels a side of the square copy on which the light is measured."""
TOE = 0.03
"""The level added before a logarithm, so that noise at black is not taken for an edge."""
SMOOTHING = (2, 0.12), (4, 0.08), (10, 0.05)
"""Each guided filter's radius in pixels of the copy, and the variance of log level that it treats as texture."""
UPSAMPLING = 2, 0.02
"""The same for the filter whose coefficients carry the illumination to full size."""
FACE_SCORES = 0.5, 0.75
"""Between these scores of the detector a face fades in, so that the result never jumps."""
FACE_SIDES = 7, 14
"""The same for its size, in pixels of the copy: a face in a crowd does not set the exposure."""

# Tone
KNEE = 0.4
"""The light above which highlights roll off towards white."""
SHADOW_PIVOT, SHADOW_SHARE = 0.4, 0.85
"""`shadows` at 1 moves the shade this share of the way, in stops, towards this light."""
DEEPEST = 0.0035
"""The light below which that lift stops growing."""
HIGHLIGHT_PIVOT, HIGHLIGHT_SHARE = 0.25, 0.75
"""`highlights` at -1 moves what is lit this share of the way, in stops, towards this light."""
VEIL = 0.3
"""The level that `blacks` at -1 treats as veiling glare."""
CONTRAST_PIVOT, CONTRAST_SLOPE = 0.45, 1.6
"""The level that `contrast` leaves in place, and the slope there at 1."""
COLOURLESS = 0.035
"""With `shadows` at 1, colour is halved where the illumination has about this level."""
RICHNESS = 0.5
"""At 1 a colour keeps the ratios of its channels under the shoulder; at 0 it pales there, as on film."""
WARMTH_STOPS, TINT_STOPS = 0.8, 0.7
"""`warmth` at 1 raises red and lowers blue by this much light; `tint` at 1 lowers green by this much."""

# White balance
LIKELY_WARMTH, LIKELY_TINT = 0.45, 0.13
"""In log level: a surface of this colour is half as likely to be a white one under coloured light."""
DOUBT = 0.06
"""The correction is halved where only this share of the picture could be white."""

# The meter's bounds
MOST_EXPOSURE, MOST_DARKENING = 8.0, 4.5
"""In stops."""
OVERSHOOT = 2.5
"""Stops by which exposure may push the brightest lit area past white, for `highlights` to bring back."""
PALE_SUBJECT, PALE_FRAME = (0.22, 0.55), (0.68, 0.92)
"""Darkening fades in as the subject's lower quartile, and the frame's brightest 30 %, rise through these levels."""
BLACK_STAYS, LIT_SUBJECT = (3 / 255, 7.5 / 255), (0.65, 0.82)
"""The first level rises no further than the second, as the brightest 0.1 % of a picture rises through the last two."""

# Denoising
EXPOSED_GAINS = 1.12, 1.9
"""Between these gains on the level, the denoising fades in: the first exposes no noise, and the second all of it."""
