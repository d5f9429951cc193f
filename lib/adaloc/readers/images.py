"""Walls traced from a picture of a floor plan."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely
from PIL import Image, ImageOps
from scipy import ndimage
from skimage.filters import threshold_otsu

from adaloc.errors import InputError
from adaloc.readers.tracing import centre_lines

MAX_PIXELS = 50_000_000
FRAME = 2  # pixels at the edge, where a plotted plan has its axes
MARK = 0.02  # a mark on its own that is smaller than this share of the image is a tick, letter or speck


def trace_image(path: Path, extent: Sequence[float]) -> np.ndarray:
    """The walls' centre lines, for an image whose edges lie at `extent` (left, right, bottom, top)."""
    ink = _without_marks(_ink(path))
    left, right, bottom, top = extent
    scale = np.array([(right - left) / ink.shape[1], (bottom - top) / ink.shape[0]])
    return shapely.transform(centre_lines(ink), lambda pixel: (pixel + 0.5) * scale + (left, top))


def _ink(path: Path) -> np.ndarray:
    try:
        with Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            picture = ImageOps.exif_transpose(image).convert("RGBA")
    except Image.DecompressionBombError:
        raise InputError(f"{path.name} has more than {MAX_PIXELS:,} pixels. Scale it down.") from None
    except OSError as error:
        raise InputError(f"{path.name} cannot be read as an image: {error}") from None
    grey = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("L")
    if grey.getextrema()[0] == grey.getextrema()[1]:
        raise InputError(f"{path.name} is blank: expected walls that stand out from the background.")
    dark = np.asarray(grey) <= threshold_otsu(hist=np.array(grey.histogram()))
    return dark if dark.mean() < 0.5 else ~dark  # CAD programs draw light on dark


def _without_marks(ink: np.ndarray) -> np.ndarray:
    inner = np.pad(ink[FRAME:-FRAME, FRAME:-FRAME], FRAME)
    marks, _ = ndimage.label(inner, np.ones((3, 3)))
    sizes = [max(side.stop - side.start for side in box) for box in ndimage.find_objects(marks)]
    return (np.array([0, *sizes]) > MARK * max(ink.shape))[marks]
