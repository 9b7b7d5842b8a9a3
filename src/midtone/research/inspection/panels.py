"""The panels of the sheet: what each shows, and when it applies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from midtone.errors import UsageError
from midtone.image.ranges import Planes, luma
from midtone.research.inspection import measures, spectra
from midtone.research.inspection.plots import Cell, Histogram, Map, Panel, Photo, Profile, ToneCurves
from midtone.research.inspection.probes import probe
from midtone.research.inspection.subject import Subject

_PYRAMID_LEVELS = 4  # as in HDFformer


def _reach(values: Planes, least: float) -> float:
    """The end of a scale that a few stray pixels do not stretch, and that does not blow up rounding."""
    return max(least, float(np.percentile(np.abs(values), 99.5)))


def _signed_map(title: str, values: Planes, least: float, marks: dict[str, tuple[float, float]]) -> Map:
    """Blue below zero and red above; or, where all has one sign, the whole palette over the range that occurs."""
    low, high = np.percentile(values, (0.5, 99.5))
    if low * high > 0:
        slack = max(0, least - (high - low)) / 2
        return Map(title, values, (low - slack, high + slack), "viridis", marks)
    reach = _reach(values, least=least)
    return Map(title, values, (-reach, reach), "RdBu_r", marks)


def _size(planes: Planes) -> str:
    return f"{planes.shape[2]}x{planes.shape[1]}"


def _histograms(subject: Subject) -> Panel:
    pictures = subject.pictures.items()
    return Panel(
        "Before and after",
        "Each picture over the share of its pixels at each level of red, green and blue.",
        tuple(Photo(name, planes) for name, planes in pictures),
        tuple(Histogram(f"mean luma {255 * luma(each).mean():.0f}", measures.histograms(each)) for _, each in pictures),
    )


def _spectrum(subject: Subject) -> Panel:
    amplitudes, phases = [], []
    for name, planes in (("before", subject.before), ("after", subject.after)):
        amplitude, phase = spectra.centred(planes)
        amplitudes.append(Map(f"Amplitude {name} (log10)", np.log10(amplitude + 1e-9), (-6, -2)))
        phases.append(Map(f"Phase {name} (radians)", phase, (-np.pi, np.pi), "twilight", average=False))
    caption = "The Fourier transform of the luma, with the lowest frequency in the middle."
    return Panel("Amplitude and phase", caption, (*amplitudes, *phases))


def _swap(subject: Subject) -> Panel:
    name, target = subject.target
    photo_phase, target_phase = spectra.swap_amplitudes(subject.before, target)
    cells = (
        Photo(f"Photo's phase, {name}'s amplitude", photo_phase),
        Photo(f"{name.capitalize()}'s phase, photo's amplitude", target_phase),
    )
    return Panel("Amplitudes swapped", "Lightness goes with the amplitude, and structure stays with the phase.", cells)


def _scale(subject: Subject) -> Panel:
    name, target = subject.target
    factor = spectra.matching_factor(subject.before, target)
    cells = (Photo(f"Amplitude x {k:.2f}", spectra.scale_amplitude(subject.before, k)) for k in (factor**0.5, factor))
    return Panel(
        "Amplitude scaled", f"One constant for all frequencies: halfway to the {name}'s mean, and to it.", tuple(cells)
    )


def _pyramid(subject: Subject) -> Panel:
    base, *bands = measures.laplacian_pyramid(subject.before, _PYRAMID_LEVELS)
    details = []
    for band in bands:
        boost = max(1, round(0.5 / _reach(band, least=2 / 255)))
        details.append(Photo(f"Detail at {_size(band)}, times {boost}", (0.5 + boost * band).clip(0, 1)))
    caption = "The photo's Laplacian pyramid, with each level's detail strengthened and drawn around grey."
    return Panel("Pyramid", caption, (Photo(f"Base at {_size(base)}", base), *details))


def _curves(subject: Subject) -> Panel:
    found = probe(subject.model, subject.before, subject.strength)
    curves = dict(zip("ABC", found.curves, strict=True))
    marks = {mark: (curve.row, curve.column) for mark, curve in curves.items()}
    graphs = (
        ToneCurves(f"{mark}: the {curve.name} area", 255 * curve.output, ("grey in", "out"), shaded=curve.used)
        for mark, curve in curves.items()
    )
    caption = "What Swift does before it removes noise. The band on each graph spans the levels that occur in its area."
    gain = _signed_map("Gain (stops)", found.gain, least=0.5, marks=marks)
    return Panel("Swift's gain map and curves", caption, (gain, *graphs))


def _stages(subject: Subject) -> Panel:
    from midtone.research.inspection.intermediates import fourllie_maps

    maps = fourllie_maps(subject.model_source, subject.before)
    cells: list[Cell] = []
    if maps.gain is not None:
        low, high = np.percentile(maps.gain, (0.5, 99.5))
        cells.append(Map("Amplitude map (factor)", maps.gain, (low, high), "viridis"))
    cells.append(Photo("After the frequency stage", maps.relit))
    if maps.snr is not None:
        # It is scaled by its one highest pixel, so on a linear scale nearly all of it is black.
        cells.append(Map("SNR map (log10)", np.log10(maps.snr + 1e-6), (-3, -0.5), "cividis"))
    caption = (
        "At strength 1. The amplitude map scales each frequency, the lowest in the middle. "
        "The spatial stage then works locally where the SNR is high, and globally where it is low."
    )
    return Panel("FourLLIE's stages", caption, (*cells, Photo("After the spatial stage", maps.output)))


def _levels(subject: Subject) -> Panel:
    from midtone.research.inspection.intermediates import hdfformer_levels

    cells = tuple(Photo(_size(level), level) for level in hdfformer_levels(subject.model_source, subject.before))
    return Panel("HDFformer's levels", "The picture as each level's restorer leaves it, at strength 1.", cells)


def _compensation(subject: Subject) -> Panel:
    gaps = {"Result against photo": measures.compensation(subject.after, subject.before)}
    if subject.reference is not None:
        gaps["Result against reference"] = measures.compensation(subject.after, subject.reference)
    cells = [
        Map(f"{name}: mean {255 * gap.mean():.1f}", 255 * gap, (0, _reach(255 * gap, least=8)), "inferno")
        for name, gap in gaps.items()
    ]
    if subject.reference is None:
        change = 255 * (luma(subject.after) - luma(subject.before))
        cells.append(_signed_map("Change in luma, with its sign", change, least=8, marks={}))
    return Panel("Compensation", "The absolute difference, in 8-bit levels.", tuple(cells))


def _mapping(subject: Subject) -> Panel:
    cells = []
    for name, planes in (("Before", subject.before), ("After", subject.after)):
        mean, deviation = measures.mapping_curves(planes, subject.target[1])
        cells.append(ToneCurves(name, mean, (name.lower(), "reference"), deviation))
    return Panel(
        "RGB mapping", "The reference's mean and deviation at each level. The diagonal is a match.", tuple(cells)
    )


def _hsv(subject: Subject) -> Panel:
    cells = tuple(Photo(name, measures.hsv(planes)) for name, planes in subject.pictures.items())
    return Panel("HSV view", "Hue, saturation and value, drawn as red, green and blue.", cells)


def _profile(subject: Subject) -> Panel:
    row = subject.before.shape[1] // 2
    lines = {name: 255 * luma(planes[:, row]) for name, planes in subject.pictures.items()}
    cells = Photo("After", subject.after, marked_row=row), Profile(f"Row {row}", lines)
    return Panel("Intensity profile", "The luma along the middle row.", cells)


@dataclass(frozen=True)
class Kind:
    make: Callable[[Subject], Panel]
    network: str | None = None
    needs_reference: bool = False


KINDS = {
    "histograms": Kind(_histograms),
    "curves": Kind(_curves, network="swift"),
    "stages": Kind(_stages, network="fourllie"),
    "levels": Kind(_levels, network="hdfformer"),
    "pyramid": Kind(_pyramid),
    "spectrum": Kind(_spectrum),
    "swap": Kind(_swap),
    "scale": Kind(_scale),
    "compensation": Kind(_compensation),
    "mapping": Kind(_mapping, needs_reference=True),
    "hsv": Kind(_hsv),
    "profile": Kind(_profile),
}


def _obstacle(name: str, network: str, has_reference: bool) -> str | None:
    if (kind := KINDS.get(name)) is None:
        return f"no panel is called {name}; the panels are {', '.join(KINDS)}"
    if kind.network not in (None, network):
        return f"the {name} panel shows the inside of {kind.network}, not of {network}: use --model {kind.network}"
    return f"the {name} panel needs --reference" if kind.needs_reference and not has_reference else None


def choose(asked: Sequence[str], network: str, has_reference: bool) -> list[str]:
    """The panels that were asked for, in that order, or else all that apply."""
    for name in asked:
        if obstacle := _obstacle(name, network, has_reference):
            raise UsageError(obstacle)
    return list(dict.fromkeys(asked)) or [name for name in KINDS if not _obstacle(name, network, has_reference)]
