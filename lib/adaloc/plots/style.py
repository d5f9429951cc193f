"""One look for every figure, with one colour-blind-safe colour for each model; and figures under sliders."""

import warnings
from collections.abc import Callable
from functools import wraps
from io import BytesIO
from pathlib import Path
from typing import Any, ParamSpec

import matplotlib
import numpy as np
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names

from adaloc.errors import InputError

Arguments = ParamSpec("Arguments")

PALETTE = sns.color_palette("colorblind")
BLUE, ORANGE, GREEN, RED, PURPLE, BROWN, PINK, GREY, YELLOW, SKY = PALETTE
MODEL_COLOURS = {
    "DNN": BLUE, "CNN": ORANGE, "SVM": GREEN, "k-NN (k=2)": RED, "k-NN (k=3)": PURPLE, "k-NN (k=5)": BROWN,
    "DNN (reg)": SKY, "1NN": RED, "W3NN": PURPLE, "NN → NN → 1NN": BLUE, "NN → NN → W3NN": SKY,
    "DT → DT → W3NN": GREEN, "Localizer": "black",
    "tuned k-NN": GREEN, "cascade": SKY, "oracle k-NN": GREY,
}  # fmt: skip
# For letters that DejaVu lacks, such as Chinese ones: the usual fonts of Linux, Windows and macOS.
_FALLBACK_FONTS = {
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "WenQuanYi Zen Hei",
    "Microsoft YaHei",
    "Arial Unicode MS",
}
_SETTINGS: Any = {
    **sns.axes_style("ticks"),
    "font.family": ["DejaVu Sans", *sorted(_FALLBACK_FONTS.intersection(get_font_names()))],
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "text.parse_math": False,  # a $ in a site's name stays a $
}


def styled(draw: Callable[Arguments, Figure]) -> Callable[Arguments, Figure]:
    """Draw in the project's style, and leave the caller's Matplotlib settings alone."""

    @wraps(draw)
    def in_style(*arguments: Arguments.args, **options: Arguments.kwargs) -> Figure:
        with matplotlib.rc_context(_SETTINGS):
            return draw(*arguments, **options)

    return in_style


def png(figure: Figure, dpi: float = 100) -> bytes:
    image = BytesIO()
    figure.savefig(image, format="png", dpi=dpi, metadata={"Software": None})
    return image.getvalue()


def save_vector(figure: Figure, *paths: Path) -> None:
    """Save as PDF or SVG. Fonts are embedded as TrueType, since publishers refuse Matplotlib's Type 3."""
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        for path in paths:
            figure.savefig(path)


class _Shown(Figure):
    """A notebook shows this figure without pyplot, which would keep every figure alive."""

    def _repr_png_(self) -> bytes:
        return png(self)

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
            super().savefig(*arguments, **options)


def panels(
    title: str, rows: int = 1, columns: int = 1, size: tuple[float, float] = (8, 3.6), **shared: Any
) -> tuple[Figure, np.ndarray]:
    """A titled figure of this size in inches, and its axes in reading order."""
    figure = _Shown(figsize=size, layout="constrained")
    figure.suptitle(title, fontsize=11, wrap=True)
    return figure, figure.subplots(rows, columns, squeeze=False, **shared).ravel()


def colours(models: Any) -> dict[str, Any]:
    """Each model's own colour; spare ones for models that have none."""
    models = list(dict.fromkeys(models))
    spare = [
        colour for colour in PALETTE if colour not in [MODEL_COLOURS.get(model) for model in models]
    ] or [GREY]
    return {
        model: MODEL_COLOURS.get(model, spare[number % len(spare)]) for number, model in enumerate(models)
    }


def shared_legend(figure: Figure, axes: Any, title: str | None = None) -> None:
    """One legend beside the panels, in place of theirs."""
    entries: dict[str, Any] = {}
    for panel in axes:
        handles, labels = panel.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
        if panel.get_legend():
            panel.get_legend().remove()
    figure.legend(entries.values(), entries.keys(), loc="outside right center", title=title)


def sliders(draw: Callable[..., Figure], **ranges: tuple[float, float, float, float]) -> None:
    """Show `draw(**values)` under a slider for each name, given as (start, least, most, step).

    The picture is an ordinary output, not a widget, so a saved notebook still shows it without a kernel.
    """
    import ipywidgets
    from IPython.display import Image, display

    controls = {}
    for name, (start, least, most, step) in ranges.items():
        slider = ipywidgets.IntSlider if isinstance(step, int) else ipywidgets.FloatSlider
        controls[name] = slider(
            start, min=least, max=most, step=step, description=name, continuous_update=False
        )
        controls[name].style.description_width, controls[name].layout.width = "7em", "34em"

    def picture() -> Image | str:
        try:
            return Image(png(draw(**{name: control.value for name, control in controls.items()})))
        except InputError as error:
            return str(error)

    widget = ipywidgets.VBox(list(controls.values()))._repr_mimebundle_()
    display(widget | {"text/plain": f"Sliders for {', '.join(ranges)}"}, raw=True)
    shown = display(picture(), display_id=True)
    for control in controls.values():
        control.observe(lambda _: shown.update(picture()), "value")
