"""How brightly each pixel is lit: brightness with its texture smoothed away and its edges kept."""

from midtone.swift import tone, tuning
from midtone.swift.backend import NUMPY, Array, Backend


def small_copy(planes: Array, backend: Backend = NUMPY) -> Array:
    """sRGB planes (3, H, W) as (3, SIDE, SIDE), whatever their shape."""
    return backend.xp.stack([backend.resized(plane, tuning.SIDE, tuning.SIDE) for plane in planes]).clip(0, 1)


def log_brightness(grey: Array, high: Array, backend: Backend = NUMPY) -> Array:
    """Of luma and the strongest channel. It lies halfway between them, so a vivid colour is not taken for shade."""
    return backend.xp.log(0.5 * (grey + high) + tuning.TOE)


def guide_of(channels: Array, backend: Backend = NUMPY) -> Array:
    return log_brightness(tone.luma(*channels), tone.extremes(*channels)[1], backend)


def _guided_filter(guide: Array, source: Array, radius: int, flat: float, backend: Backend) -> tuple[Array, Array]:
    """The slope and the offset of He, Sun and Tang (2013)."""

    def box(values: Array) -> Array:
        return backend.box(values, 2 * radius + 1)

    mean = box(guide)
    variance = (box(guide * guide) - mean * mean).clip(min=0)
    source_mean = mean if source is guide else box(source)
    slope = (variance if source is guide else box(guide * source) - mean * source_mean) / (variance + flat)
    return box(slope), box(source_mean - slope * mean)


def coefficients(guide: Array, backend: Backend = NUMPY) -> Array:
    """From the small copy's log brightness, a slope and an offset (2, SIDE, SIDE) that serve at any size."""
    smooth = guide
    for radius, flat in tuning.SMOOTHING:
        slope, offset = _guided_filter(smooth, smooth, radius, flat, backend)
        smooth = slope * smooth + offset
    return backend.xp.stack(_guided_filter(guide, smooth, *tuning.UPSAMPLING, backend))


def illumination(guide: Array, maps: Array, backend: Backend = NUMPY) -> Array:
    """From 0 to 1, for pixels of this log brightness, with the coefficients interpolated at their places."""
    slope, offset = maps
    return (backend.xp.exp(slope * guide + offset) - tuning.TOE).clip(0, 1)
