"""Figures that follow sliders in JupyterLab, and are still pictures everywhere else."""

from collections.abc import Callable
from typing import Any

from matplotlib.figure import Figure

from adaloc.errors import InputError
from adaloc.plots.style import png

WIDGET = "application/vnd.jupyter.widget-view+json"


def sliders(draw: Callable[..., Figure], **ranges: tuple[float, float, float, float]) -> None:
    """Show `draw(**values)` under a slider for each name, given as (start, least, most, step)."""
    import ipywidgets
    from IPython.display import display

    controls = {
        name: (ipywidgets.IntSlider if isinstance(step, int) else ipywidgets.FloatSlider)(
            start, min=least, max=most, step=step, description=name, continuous_update=False,
            style={"description_width": "7em"}, layout={"width": "34em"},
        )
        for name, (start, least, most, step) in ranges.items()
    }  # fmt: skip
    picture, message = ipywidgets.Image(layout={"max_width": "50em"}), ipywidgets.Label()

    def redraw(_: Any = None) -> None:
        try:
            picture.value, message.value = (
                png(draw(**{name: control.value for name, control in controls.items()})),
                "",
            )
        except InputError as error:
            message.value = str(error)

    for control in controls.values():
        control.observe(redraw, "value")
    redraw()
    bundle = ipywidgets.VBox([*controls.values(), message, picture])._repr_mimebundle_()
    still = {"text/plain": f"Sliders for {', '.join(ranges)}", "image/png": bytes(picture.value)}
    display(still | {WIDGET: bundle[WIDGET]}, raw=True)
