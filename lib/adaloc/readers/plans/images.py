"""Walls traced from a picture of a floor plan."""

from pathlib import Path

import numpy as np
import shapely
from PIL import Image, ImageOps
from scipy import ndimage
from skimage.exposure import rescale_intensity
from skimage.filters import threshold_otsu

from adaloc.errors import InputError
from adaloc.readers.plans.tracing import centre_lines

IMAGES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".webp")
MAX_PIXELS = 50_000_000
FRAME = 2  # pixels at the edge, where a plotted plan has its axes
LINED = 0.25  # share of an edge that an axis or a wall covers, and ticks do not
MARK = 0.02  # a mark on its own that is smaller than this share of the image is a tick, letter or speck


def trace_image(path: Path, extent: np.ndarray) -> np.ndarray:
    """The walls' centre lines, for an image whose edges lie at `extent` (left, right, bottom, top)."""
    ink = _ink(path)
    inside = _lines(np.pad(ink[FRAME:-FRAME, FRAME:-FRAME], FRAME))
    walls = inside[~_is_tick(inside, ink.shape)]
    if _is_cropped(ink, walls):
        walls = _lines(ink)
    left, right, bottom, top = extent
    scale = np.array([(right - left) / ink.shape[1], (bottom - top) / ink.shape[0]])
    return shapely.transform(walls, lambda pixel: (pixel + 0.5) * scale + (left, top))


def _ink(path: Path) -> np.ndarray:
    try:
        with Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            picture = ImageOps.exif_transpose(image)
    except Image.DecompressionBombError:
        raise InputError(f"{path.name} has more than {MAX_PIXELS:,} pixels. Scale it down.") from None
    except OSError as error:
        raise InputError(f"{path.name} cannot be read as an image: {error}") from None
    if picture.mode.startswith(("I", "F")):  # over 8 bits, which Pillow would clip
        picture = Image.fromarray(rescale_intensity(np.asarray(picture), out_range=np.uint8))
    paper = Image.new("RGBA", picture.size, "white")
    grey = Image.alpha_composite(paper, picture.convert("RGBA")).convert("L")
    if grey.getextrema()[0] == grey.getextrema()[1]:
        raise InputError(f"{path.name} is blank: expected walls that stand out from the background.")
    dark = np.asarray(grey) <= threshold_otsu(hist=np.array(grey.histogram()))
    return dark if dark.mean() < 0.5 else ~dark  # CAD programs draw light on dark


def _lines(ink: np.ndarray) -> np.ndarray:
    marks, _ = ndimage.label(ink, np.ones((3, 3)))
    sizes = [max(side.stop - side.start for side in box) for box in ndimage.find_objects(marks)]
    return centre_lines((np.array([0, *sizes]) > MARK * max(ink.shape))[marks])


def _is_cropped(ink: np.ndarray, walls: np.ndarray) -> bool:
    """Whether the lines along the image's edges are its outer walls: axes stand clear of what they frame."""
    height, width = ink.shape
    if not len(walls):
        return True
    left, top, right, bottom = shapely.total_bounds(walls)
    gaps = np.array([left, top, width - right, height - bottom])
    edges = ink[:, :FRAME].T, ink[:FRAME], ink[:, -FRAME:].T, ink[-FRAME:]
    is_lined = np.array([edge.any(axis=0).mean() > LINED for edge in edges])
    return bool((is_lined & (gaps < FRAME + MARK / 2 * max(ink.shape))).any())


def _is_tick(lines: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A tick that runs into the building: a short line straight in from the image's edge."""
    boxes = shapely.bounds(lines)
    low, high, size = boxes[:, :2], boxes[:, 2:], MARK * max(shape)
    from_edge = np.minimum(low, np.array(shape[::-1]) - high) < size / 8
    inwards = high - low > 4 * (high - low)[:, ::-1]
    return (from_edge & inwards).any(axis=1) & (shapely.length(lines) < size)
