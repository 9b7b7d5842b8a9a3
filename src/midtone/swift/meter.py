"""Swift's meter: a small network that sets the controls from the statistics of a picture's light.

A few bounds do the work of many special cases: brightening is limited by the highlights, darkening by how pale the
picture is, black beside a light stays black, and colour and contrast move only as far as the light does. The network
chooses within them.
"""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from midtone.image.ranges import ramp
from midtone.swift import tone, tuning
from midtone.swift.controls import Controls
from midtone.swift.statistics import LEVELS, NAMES, named


def _keeping_black(statistics: Tensor, controls: Controls[Tensor]) -> Tensor:
    """The `blacks` under which black stays black, in a picture that has some beside a well-lit subject."""
    black, most = (level + 0 * controls.exposure for level in tuning.BLACK_STAYS)
    excess = tone.local_gain(0.8 * black, controls) * tone.decode(black) / tone.decode(most) - 1
    has_black = 1 - ramp(named(statistics, "peak 0.5"), tuning.BLACK_STAYS[0], 2 * tuning.BLACK_STAYS[0])
    applies = has_black * ramp(named(statistics, "peak 99.9"), *tuning.LIT_SUBJECT)
    return -applies * black * ((excess.relu() + 1e-4).sqrt() - 0.01).relu() / tuning.VEIL


class Meter(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        inputs = len(NAMES) + len(LEVELS)
        self.layers = nn.Sequential(
            nn.Linear(inputs, width), nn.GELU(), nn.Linear(width, width), nn.GELU(), nn.Linear(width, 10)
        )
        nn.init.constant_(self.layers[-1].get_parameter("bias"), 0.1)

    def forward(self, statistics: Tensor, jitter: float = 0.0) -> Controls[Tensor]:
        """From statistics (B, len(NAMES)) to controls, each (B, 1). `jitter` is noise on the inputs, for training."""
        levels, ratios = statistics[:, : len(LEVELS)], statistics[:, len(LEVELS) :]
        features = torch.cat([(levels + 0.004).log() / 2 + 0.7, 3 * levels - 1.2, 2 * ratios.clamp(-2, 2)], 1)
        outputs = self.layers(features + jitter * torch.randn_like(features) if jitter else features)
        *moves, highlights, whites, glare, floor, haze, contrast, saturation = outputs.split(1, 1)
        # A rectifier makes "no change" exact. It leaks in training, so that a control that is off can come back.
        up, down, shadows = (F.leaky_relu(move, 0.01 * self.training) for move in moves)
        room = tuning.OVERSHOOT - (tone.decode(named(statistics, "metered 98")) + 1e-5).log2()
        brightening = room.clamp(max=tuning.MOST_EXPOSURE) * up.tanh()
        subject, frame = named(statistics, "metered 25"), named(statistics, "peak 70")
        room = tuning.MOST_DARKENING * ramp(subject, *tuning.PALE_SUBJECT) * ramp(frame, *tuning.PALE_FRAME)
        darkening, shadows = room * (down / 3).tanh(), shadows.tanh()
        lift, change = (brightening / 2 + 2 * shadows).tanh(), (brightening + darkening + 2 * shadows).tanh()
        darkest = named(statistics, "peak 0.5")
        veil = 3 * glare.sigmoid() * darkest.clamp(max=0.1) + 0.06 * (floor - 2).sigmoid()
        highlights = -highlights.sigmoid() * (brightening / 1.5).tanh()
        nothing = 0 * lift  # the colour of the light is kept
        controls = Controls(
            exposure=brightening - darkening,
            highlights=highlights,
            shadows=shadows,
            whites=darkening * (0.78 + 0.22 * whites.sigmoid()) - 2 * highlights,
            blacks=-(lift.relu() * veil + darkening.relu().tanh() * haze.sigmoid() * darkest.clamp(max=tuning.VEIL))
            / tuning.VEIL,
            contrast=change * (0.2 + 0.45 * (contrast - 0.5).tanh()),
            saturation=change * (0.1 + 0.3 * (saturation - 0.4).tanh()),
            warmth=nothing,
            tint=nothing,
        )
        return replace(controls, blacks=controls.blacks.minimum(_keeping_black(statistics, controls)))
