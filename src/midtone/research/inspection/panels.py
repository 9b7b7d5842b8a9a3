"""The panels of the sheet: what each shows, and when it applies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from midtone.errors import UsageError
from midtone.image.ranges import Planes, luma
from midtone.models.card import GRID, SWIFT
from midtone.models.catalogue import DEFAULT
from midtone.research.inspection import measures, spectra
from midtone.research.inspection.inputs import Inputs
from midtone.research.inspection.plots import Bars, Heatmap, Histogram, Panel, Photo, Plot, Profile, ToneCurves
from midtone.research.inspection.probes import metering, probe

_PYRAMID_LEVELS = 4  # as in HDFformer


def _robust_limit(values: Planes, minimum: float) -> float:
    """The limit of a colour scale: a high percentile, so outliers do not stretch it, and at least `minimum`."""
    return max(minimum, float(np.percentile(np.abs(values), 99.5)))


def _signed_map(title: str, values: Planes, minimum: float, marks: dict[str, tuple[float, float]]) -> Heatmap:
    """A diverging map (blue below zero, red above), or a sequential one if all values have the same sign."""
    low, high = np.percentile(values, (0.5, 99.5))
    if low * high > 0:
        slack = max(0, minimum - (high - low)) / 2
        return Heatmap(title, values, (low - slack, high + slack), "viridis", marks)
    limit = _robust_limit(values, minimum=minimum)
    return Heatmap(title, values, (-limit, limit), "RdBu_r", marks)


def _size(planes: Planes) -> str:
    return f"{planes.shape[2]}x{planes.shape[1]}"


def _histograms(inputs: Inputs) -> Panel:
    pictures = inputs.pictures.items()
    return Panel(
        "Before and after",
        "Each picture over the share of its pixels at each level of red, green and blue.",
        tuple(Photo(name, planes) for name, planes in pictures),
        tuple(Histogram(f"mean luma {255 * luma(each).mean():.0f}", measures.histograms(each)) for _, each in pictures),
    )


def _spectrum(inputs: Inputs) -> Panel:
    amplitudes, phases = [], []
    for name, planes in (("before", inputs.before), ("after", inputs.after)):
        amplitude, phase = spectra.centred(planes)
        amplitudes.append(Heatmap(f"Amplitude {name} (log10)", np.log10(amplitude + 1e-9), (-6, -2)))
        phases.append(Heatmap(f"Phase {name} (radians)", phase, (-np.pi, np.pi), "twilight", average=False))
    caption = "The Fourier transform of the luma, with the lowest frequency in the middle."
    return Panel("Amplitude and phase", caption, (*amplitudes, *phases))


def _swap(inputs: Inputs) -> Panel:
    name, target = inputs.target
    photo_phase, target_phase = spectra.swap_amplitudes(inputs.before, target)
    plots = (
        Photo(f"Photo's phase, {name}'s amplitude", photo_phase),
        Photo(f"{name.capitalize()}'s phase, photo's amplitude", target_phase),
    )
    return Panel("Amplitudes swapped", "Lightness goes with the amplitude, and structure stays with the phase.", plots)


def _scale(inputs: Inputs) -> Panel:
    name, target = inputs.target
    factor = spectra.matching_factor(inputs.before, target)
    plots = (Photo(f"Amplitude x {k:.2f}", spectra.scale_amplitude(inputs.before, k)) for k in (factor**0.5, factor))
    return Panel(
        "Amplitude scaled", f"One constant for all frequencies: halfway to the {name}'s mean, and to it.", tuple(plots)
    )


def _pyramid(inputs: Inputs) -> Panel:
    base, *bands = measures.laplacian_pyramid(inputs.before, _PYRAMID_LEVELS)
    details = []
    for band in bands:
        boost = max(1, round(0.5 / _robust_limit(band, minimum=2 / 255)))
        details.append(Photo(f"Detail at {_size(band)}, times {boost}", (0.5 + boost * band).clip(0, 1)))
    caption = "The photo's Laplacian pyramid, with each level's detail strengthened and drawn around grey."
    return Panel("Pyramid", caption, (Photo(f"Base at {_size(base)}", base), *details))


def _curves(inputs: Inputs) -> Panel:
    found = probe(inputs.model, inputs.before, inputs.strength)
    curves = dict(zip("ABC", found.curves, strict=True))
    marks = {mark: (curve.row, curve.column) for mark, curve in curves.items()}
    graphs = (
        ToneCurves(f"{mark}: the {curve.name} area", 255 * curve.output, ("grey in", "out"), shaded=curve.used)
        for mark, curve in curves.items()
    )
    caption = "What the model does before it removes noise. The band on each graph spans the levels in its area."
    gain = _signed_map("Gain (stops)", found.gain, minimum=0.5, marks=marks)
    return Panel("Gain map and curves", caption, (gain, *graphs))


def _light(inputs: Inputs) -> Panel:
    light, controls = metering(inputs.model, inputs.before, inputs.strength)
    caption = "How brightly Swift finds each pixel lit, and the controls that its meter sets."
    plots = Heatmap("Illumination (level)", 255 * light, (0, 255), "gray"), Bars("Controls", controls)
    return Panel("Illumination and controls", caption, plots)


def _stages(inputs: Inputs) -> Panel:
    from midtone.research.inspection.intermediates import fourllie_maps

    maps = fourllie_maps(inputs.model_source, inputs.before)
    plots: list[Plot] = []
    if maps.gain is not None:
        low, high = np.percentile(maps.gain, (0.5, 99.5))
        plots.append(Heatmap("Amplitude map (factor)", maps.gain, (low, high), "viridis"))
    plots.append(Photo("After the frequency stage", maps.relit))
    if maps.snr is not None:
        # It is scaled by its one highest pixel, so on a linear scale nearly all of it is black.
        plots.append(Heatmap("SNR map (log10)", np.log10(maps.snr + 1e-6), (-3, -0.5), "cividis"))
    caption = (
        "At strength 1. The amplitude map scales each frequency, the lowest in the middle. "
        "The spatial stage then works locally where the SNR is high, and globally where it is low."
    )
    return Panel("FourLLIE's stages", caption, (*plots, Photo("After the spatial stage", maps.output)))


def _levels(inputs: Inputs) -> Panel:
    from midtone.research.inspection.intermediates import hdfformer_levels

    plots = tuple(Photo(_size(level), level) for level in hdfformer_levels(inputs.model_source, inputs.before))
    return Panel("HDFformer's levels", "The picture as each level's restorer leaves it, at strength 1.", plots)


def _compensation(inputs: Inputs) -> Panel:
    gaps = {"Result against photo": measures.compensation(inputs.after, inputs.before)}
    if inputs.reference is not None:
        gaps["Result against reference"] = measures.compensation(inputs.after, inputs.reference)
    plots = [
        Heatmap(f"{name}: mean {255 * gap.mean():.1f}", 255 * gap, (0, _robust_limit(255 * gap, minimum=8)), "inferno")
        for name, gap in gaps.items()
    ]
    if inputs.reference is None:
        change = 255 * (luma(inputs.after) - luma(inputs.before))
        plots.append(_signed_map("Change in luma, with its sign", change, minimum=8, marks={}))
    return Panel("Compensation", "The absolute difference, in 8-bit levels.", tuple(plots))


def _mapping(inputs: Inputs) -> Panel:
    plots = []
    for name, planes in (("Before", inputs.before), ("After", inputs.after)):
        mean, deviation = measures.mapping_curves(planes, inputs.target[1])
        plots.append(ToneCurves(name, mean, (name.lower(), "reference"), deviation))
    return Panel(
        "RGB mapping", "The reference's mean and deviation at each level. The diagonal is a match.", tuple(plots)
    )


def _hsv(inputs: Inputs) -> Panel:
    plots = tuple(Photo(name, measures.hsv(planes)) for name, planes in inputs.pictures.items())
    return Panel("HSV view", "Hue, saturation and value, drawn as red, green and blue.", plots)


def _profile(inputs: Inputs) -> Panel:
    row = inputs.before.shape[1] // 2
    lines = {name: 255 * luma(planes[:, row]) for name, planes in inputs.pictures.items()}
    plots = Photo("After", inputs.after, marked_row=row), Profile(f"Row {row}", lines)
    return Panel("Intensity profile", "The luma along the middle row.", plots)


@dataclass(frozen=True)
class PanelType:
    """How to make a panel, and what it needs: certain networks, or a reference."""

    make: Callable[[Inputs], Panel]
    networks: tuple[str, ...] = ()
    needs_reference: bool = False


PANELS = {
    "histograms": PanelType(_histograms),
    "light": PanelType(_light, (SWIFT,)),
    "curves": PanelType(_curves, (SWIFT, GRID)),
    "stages": PanelType(_stages, ("fourllie",)),
    "levels": PanelType(_levels, ("hdfformer",)),
    "pyramid": PanelType(_pyramid),
    "spectrum": PanelType(_spectrum),
    "swap": PanelType(_swap),
    "scale": PanelType(_scale),
    "compensation": PanelType(_compensation),
    "mapping": PanelType(_mapping, needs_reference=True),
    "hsv": PanelType(_hsv),
    "profile": PanelType(_profile),
}


def _why_unavailable(name: str, network: str, has_reference: bool) -> str | None:
    if (panel := PANELS.get(name)) is None:
        return f"no panel is called {name}; the panels are {', '.join(PANELS)}"
    if panel.networks and network not in panel.networks:
        model = DEFAULT if SWIFT in panel.networks else panel.networks[0]
        return f"the {name} panel shows the inside of {model}, not of this model: use --model {model}"
    return f"the {name} panel needs --reference" if panel.needs_reference and not has_reference else None


def choose(asked: Sequence[str], network: str, has_reference: bool) -> list[str]:
    """The panels that were asked for, in that order, or else all that apply."""
    for name in asked:
        if reason := _why_unavailable(name, network, has_reference):
            raise UsageError(reason)
    return list(dict.fromkeys(asked)) or [name for name in PANELS if not _why_unavailable(name, network, has_reference)]
