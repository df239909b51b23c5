"""Self-contained HTML pages and SVG figures, rendered from templates."""

import base64
import io
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from homeact.io.atomic import write_text

MAX_IMAGE_SIZE = 320


def render_template(file_name: str, **values: Any) -> str:
    """Render the template `file_name` with `values`, which are escaped."""
    return _get_environment().get_template(file_name).render(**values)


def write_page(path: Path, template_name: str, **values: Any) -> None:
    """Render the template `template_name` with `values`, which are escaped, to the file `path`."""
    write_text(path, render_template(f"{template_name}.html", **values))


def embed_image(rgb: np.ndarray) -> str:
    """Return a JPEG thumbnail of the (height, width, 3) uint8 image `rgb`, as a data URI."""
    image = Image.fromarray(rgb)
    image.thumbnail((MAX_IMAGE_SIZE, MAX_IMAGE_SIZE))
    image.save(buffer := io.BytesIO(), "jpeg", quality=80)
    return _make_data_uri("jpeg", buffer.getvalue())


def embed_svg(svg: str) -> str:
    """Return the document `svg` as a data URI."""
    return _make_data_uri("svg+xml", svg.encode())


def format_percent(fraction: float | None) -> str:
    """Return `fraction` as a percentage, or a dash if it is None."""
    return "–" if fraction is None else f"{100 * fraction:.1f}%"


def format_number(number: float | None, decimals: int = 3) -> str:
    """Return `number` with `decimals` decimal places, or a dash if it is None."""
    return "–" if number is None else f"{number:.{decimals}f}"


@cache
def _get_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("homeact.reporting"), autoescape=True, undefined=StrictUndefined
    )
    environment.filters.update(percent=format_percent, number=format_number)
    return environment


def _make_data_uri(image_format: str, content: bytes) -> str:
    return f"data:image/{image_format};base64,{base64.b64encode(content).decode()}"
