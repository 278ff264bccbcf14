"""Page images as a vision model gets them. They are resized here, so that every runtime sees the same pixels."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from PIL import Image

from ps_tools.errors import PaperError
from ps_tools.papers.image_sizes import MAX_ASPECT, MAX_PIXELS, PAGE_POINTS, PANEL_SIZE, PATCH

_PUBLISHED_DPI = 150


class Picture(NamedTuple):
    """An image file, and the size in pixels at which the model sees it."""

    path: str
    width: int
    height: int
    shrunk: tuple[int, int] | None = None
    """An intermediate size to resize to first."""


@dataclass(frozen=True)
class ImageTokens:
    """The tokens that stand for an image."""

    before: Sequence[int]
    token: int
    after: Sequence[int]
    count: int | None = None
    """The tokens per image, for a model that shrinks every image to one size. Otherwise each patch is a token."""

    def ids(self, picture: Picture) -> list[int]:
        count = self.count or picture.width * picture.height // PATCH**2
        return [*self.before, *[self.token] * count, *self.after]


@contextmanager
def opened(path: str) -> Iterator[Image.Image]:
    """Open a PNG, JPEG or WebP image. Raise `PaperError` if it is missing, damaged or too large."""
    try:
        with Image.open(path, formats=["PNG", "JPEG", "WEBP"]) as image:
            if image.width * image.height > (Image.MAX_IMAGE_PIXELS or math.inf):
                raise ValueError(f"it is {image.width} by {image.height} pixels")
            yield image
    except FileNotFoundError:
        raise PaperError("missing_image", f"the image {path} is missing", "make it again with ps-render") from None
    except (OSError, ValueError, SyntaxError, OverflowError, Image.DecompressionBombError) as error:
        raise PaperError(
            "bad_image", f"the image {path} cannot be read ({error})", "make it again with ps-render"
        ) from None


def measure(path: str, view: str) -> Picture:
    """Return an image's size for the model: the nearest in whole patches, within the view's limit.

    Images from ps-render already have that size.
    """
    with opened(path) as image:
        sides = _page_sides(*image.size)
    return Picture(path, *_in_patches(sides, math.prod(PANEL_SIZE) if view == "panel" else MAX_PIXELS))


def measure_as_published(path: str) -> Picture:
    """Return a page's size for the published checkpoints: drawn at 150 dpi, shrunk, and rounded to whole patches."""
    with opened(path) as image:
        points = image.info.get(PAGE_POINTS)
        drawn = (
            [math.ceil(float(side) * _PUBLISHED_DPI / 72 - 0.001) for side in points.split()] if points else image.size
        )
        width, height = _page_sides(*drawn)
    shrink = min(1.0, math.sqrt(MAX_PIXELS / (width * height)))
    shrunk = int(width * shrink), int(height * shrink)
    # ps-render's own pages are already that small, and a second resampling would only blur them.
    return Picture(path, *_in_patches(shrunk, MAX_PIXELS), None if points else shrunk)


def _page_sides(*sides: int) -> tuple[int, int]:
    width, height = sides
    if not 0 < max(sides) <= 2 * MAX_ASPECT * min(sides):
        raise ValueError(f"{width} by {height} pixels is no page")
    return width, height


def _in_patches(sides: tuple[int, int], limit: int) -> tuple[int, int]:
    width, height = (max(1, round(side / PATCH)) * PATCH for side in sides)
    if width * height > limit:
        shrink = math.sqrt(math.prod(sides) / limit)
        width, height = (max(1, math.floor(side / shrink / PATCH)) * PATCH for side in sides)
    return width, height


def load(picture: Picture) -> Image.Image:
    """Load a picture as RGB on white, at the size that the model sees."""
    with opened(picture.path) as image:
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        shrunk = image.convert("RGB").resize(picture.shrunk or image.size, Image.Resampling.BICUBIC)
        return shrunk.resize((picture.width, picture.height), Image.Resampling.BICUBIC)
