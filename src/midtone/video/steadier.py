"""Decides each frame's correction from the past alone, so that it serves a live stream too."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from midtone.image import thumbnails
from midtone.image.borders import picture_window
from midtone.image.ranges import Planes, Window
from midtone.image.raster import Raster, to_model
from midtone.image.statistics import survey
from midtone.image.threads import once
from midtone.models.interface import Look, Model
from midtone.photo.correction import Correction, decide
from midtone.photo.options import Adjustments
from midtone.swift.controls import Controls
from midtone.video.light import Light, share_of

_CALM_PAUSE, _URGENT_PAUSE = 0.5, 0.15  # seconds between two of the model's opinions
_CALM_LAG, _URGENT_LAG = 1.5, 0.22
_NUDGE = 0.03
_OPINIONS = 13  # in steady light the look follows their median, so what is gone within three seconds moves nothing


def _inside(window: Window, shape: tuple[int, ...], places: Planes, axis: int) -> Planes:
    """Places in 0..1 of the frame, as places in the picture that lies inside any black bars."""
    return (places * shape[axis] - window[axis].start) / (window[axis].stop - window[axis].start)


def _leverage(look: Look, few: Planes) -> float:
    """The log gain that moves the result as much as a log level of the light does. Steep curves make it large."""
    now, dimmed = look.preview(few).mean(), look.preview(few * np.exp(-_NUDGE, dtype=np.float32)).mean()
    return min(float((now - dimmed + 1e-5) / (now - look.brightened(-_NUDGE).preview(few).mean() + 1e-5)), 4)


class Steadier:
    def __init__(self, model: Model, adjustments: Adjustments, most_flicker: float, always: bool = False) -> None:
        """Flicker up to `most_flicker`, a log level, is evened out: where gain would magnify it, or `always`."""
        self.model, self.adjustments, self.most_flicker, self.always = model, adjustments, most_flicker, always
        self.light, self._waited = Light(), 0.0
        self._opinions: deque[np.ndarray] = deque(maxlen=_OPINIONS)

    def _ask(self, reduced: Raster) -> None:
        window = picture_window(reduced) or (slice(0, reduced.height), slice(0, reduced.width))
        seen = survey(reduced.crop(window))
        fresh = decide([seen], self.model, self.adjustments)
        numbers = fresh.automatic.numbers()
        if len(numbers) and fresh.adjusted(Adjustments()).if_visible([seen]).is_idle:
            numbers = fresh.automatic.scaled(0).numbers()
        leverage = (
            _leverage(fresh.automatic.with_numbers(numbers), seen.thumbnail[:, 2::4, 2::4]) if len(numbers) else 0
        )
        neutral = fresh.neutral() if self.adjustments.white_balance == "auto" else Controls()
        opinion, self._waited = (
            np.append(numbers, (leverage, fresh.headroom, neutral.warmth, neutral.tint)).astype(np.float32),
            0.0,
        )
        grey = fresh.grey and (self.light.cut or self._latest.grey)
        self._latest: Correction = replace(fresh, signal=1, grey=grey)
        if self.light.cut:
            self._window = window
            self._now, self._place = opinion, partial(_inside, window, reduced.pixels.shape)
        self._opinions.extend([opinion] * (_OPINIONS if self.light.cut or self.light.urgency > 0.3 else 1))
        self._usual = np.median(self._opinions, axis=0)

    def next(self, glimpse: Planes, reduced: Callable[[], Raster], seconds: float) -> Correction:
        """For the frame that follows the last by `seconds`. `reduced` is called only if the model is to see it."""
        light = self.light
        light.see(glimpse, seconds := max(seconds, 1e-3))
        self._waited += seconds
        if light.cut:
            self._ask(reduced())
        elif not light.fading:
            urgency = light.urgency
            if self._waited >= (_URGENT_PAUSE if urgency > 0.3 else _CALM_PAUSE):
                self._ask(reduced())
            share = share_of(seconds, 1 / (1 / _CALM_LAG + urgency / _URGENT_LAG))
            self._now = self._now + share * (self._usual - self._now)
            light.settle(share_of(seconds, 1 / (0.2 / _CALM_LAG + 0.5 * urgency / _URGENT_LAG)))
        look, (leverage, headroom, warmth, tint) = (
            self._latest.automatic.with_numbers(self._now[:-4]),
            self._now[-4:].tolist(),
        )
        trim = -leverage * float(np.clip(light.flicker, -self.most_flicker, self.most_flicker))
        look = look.brightened(trim * (1 if self.always else look.noise))
        window = self._window

        def sample() -> Planes:
            frame = reduced().crop(window)
            return to_model(thumbnails.sample(frame)[0], frame.space, headroom)[0]

        neutral = partial(Controls, warmth=warmth, tint=tint)
        return replace(
            self._latest, automatic=look, neutral=neutral, headroom=headroom, sample=once(sample), place=self._place
        )
