"""Images, from files or from memory, as upright 8-bit pixels."""

import io
import os
from contextlib import suppress
from importlib import import_module
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import Image

from foveal.errors import FovealError, import_extra
from foveal.io.files import PathLike, UnreadableFile, is_video, unreadable
from foveal.io.jpeg import decode_jpeg, read_jpeg_header
from foveal.io.pixels import has_proportions, plain_array, plain_image, turn, turn_size
from foveal.numerics.stages import stage

MAX_PIXELS = 250_000_000

_ORIENTATION_TAG = 0x0112
_PLUGINS = ("Png", "Jpeg", "Bmp", "Ppm", "Gif", "WebP", "Tiff", "Avif")
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")


@stage("picture")
class Picture(NamedTuple):
    """Upright uint8 pixels, (H, W, 3) RGB or (H, W) grey, and the (width, height) of the full image."""

    pixels: np.ndarray
    size: tuple[int, int]


class Masked(NamedTuple):
    """An image file, and the mask file that blacks out its background."""

    image: PathLike
    mask: PathLike


class Packed:
    """A frame that has no file, kept in a tenth of the memory as a JPEG of high quality."""

    def __init__(self, pixels: np.ndarray) -> None:
        Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=95, subsampling=0)
        self._content = file.getvalue()

    def picture(self) -> Picture:
        image = open_image(io.BytesIO(self._content))
        return Picture(np.asarray(image), image.size)


class Geometry(NamedTuple):
    """An image file's upright (width, height), and the EXIF orientation that makes it so."""

    size: tuple[int, int]
    orientation: int


ImageLike = PathLike | Image.Image | np.ndarray | Picture | Masked | Packed


def read_image(
    image: ImageLike, *, at_least: int | None = None, channel_order: str = "rgb", mask: PathLike | None = None
) -> Picture:
    """Read a path, a Pillow image or a pixel array. The pixels may be read-only, or the caller's own.

    With `at_least`, a JPEG is decoded at a reduced size whose sides are no shorter than that.
    `channel_order` describes arrays only. Transparent pixels, and those outside `mask`, become black.
    """
    if isinstance(image, Masked):
        image, mask = image
    orientation = 1
    if isinstance(image, Picture):
        picture = image
    elif isinstance(image, Packed):
        picture = image.picture()
    elif isinstance(image, str | os.PathLike):
        decoded, (size, orientation) = _decode_file(image, at_least)
        picture = Picture(np.asarray(decoded), size)
    else:
        pixels = _in_memory(image, channel_order)
        picture = Picture(pixels, (pixels.shape[1], pixels.shape[0]))
    return picture if mask is None else _apply_mask(picture, mask, orientation)


def image_size(path: PathLike) -> tuple[int, int]:
    """The upright (width, height), from the header alone."""
    return image_geometry(path).size


def image_geometry(path: PathLike) -> Geometry:
    try:
        with open(path, "rb") as file:  # noqa: PTH123
            if header := read_jpeg_header(file):
                return _geometry(header.size, _exif_orientation(header.exif))
            return _geometry_of(open_image(file))
    except Exception as error:
        raise unreadable(path, error) from error


def read_mask(path: PathLike) -> np.ndarray:
    """True on the object: where the mask is opaque if it has transparent parts, or else not black."""
    try:
        with open(path, "rb") as file:  # noqa: PTH123
            image = open_image(file)
            lossy = image.format in ("JPEG", "MPO")
            image = upright(image)
            if image.has_transparency_data:
                alpha = np.asarray(image.convert("RGBA").getchannel("A"))
                if not alpha.all():
                    return alpha > 0
            values = np.asarray(
                image if len(image.getbands()) == 1 and image.mode != "P" else plain_image(image)
            )
    except Exception as error:
        raise unreadable(path, error) from error
    if values.ndim == 3:
        values = np.maximum(np.maximum(values[..., 0], values[..., 1]), values[..., 2])
    return values > (values.max() // 2 if lossy else 0)


def open_image(file: BinaryIO) -> Image.Image:
    """Open a file by its content.

    Unlike `Image.open`, this tries photo formats only (some others start programs), and applies
    Foveal's pixel limit without a change to Pillow's own, which belongs to the host program.
    """
    file.seek(0)
    prefix = file.read(64)
    file.seek(0)
    if prefix[4:8] == b"ftyp" and prefix[8:12] in _HEIF_BRANDS and b"avif" not in prefix:
        return _within_limit(import_extra("pillow_heif", "heic", "a HEIC photo").HeifImageFile(file))
    for plugin in _PLUGINS:
        with suppress(ImportError):
            import_module(f"PIL.{plugin}ImagePlugin")
        factory, accept = Image.OPEN.get(plugin.upper(), (None, None))
        if factory and accept and accept(prefix) is True:
            try:
                return _within_limit(factory(file, ""))
            except Image.DecompressionBombError as error:
                raise FovealError("it is over Pillow's pixel limit for its format. Scale it down.") from error
    if not prefix:
        raise FovealError("it is empty. Replace or remove it.")
    if is_video(str(getattr(file, "name", ""))):
        raise FovealError("it is a video, and a single image is needed here.")
    raise FovealError(
        "it is not a JPEG, PNG, WebP, TIFF, HEIC, AVIF, BMP, GIF or PNM image. Convert or remove it."
    )


def upright(image: Image.Image) -> Image.Image:
    """Decode an image and apply its orientation tag."""
    orientation = _load(image)
    return turn(image, orientation)


def check_pixels(size: tuple[int, int]) -> None:
    if size[0] * size[1] > MAX_PIXELS:
        raise FovealError(
            f"at {size[0]}×{size[1]} it is over the limit of {MAX_PIXELS // 10**6} megapixels. Scale it down."
        )


def _decode_file(path: PathLike, at_least: int | None) -> tuple[Image.Image, Geometry]:
    # Decoders raise nearly every kind of exception on a damaged file.
    try:
        with open(path, "rb") as file:  # noqa: PTH123
            if header := read_jpeg_header(file):
                geometry = _geometry(header.size, _exif_orientation(header.exif))
                return turn(decode_jpeg(file, header, at_least), geometry.orientation), geometry
            image = open_image(file)
            geometry = _geometry_of(image)
            if at_least and image.format in ("JPEG", "MPO"):
                image.draft(None, (at_least, at_least))
            return _plain_and_upright(image), geometry
    except Exception as error:
        raise unreadable(path, error) from error


def _in_memory(image: object, channel_order: str) -> np.ndarray:
    if isinstance(image, np.ndarray):
        return plain_array(image, channel_order)
    if isinstance(image, Image.Image):
        try:
            pixels = np.asarray(_plain_and_upright(image))
        except Exception as error:
            raise unreadable(getattr(image, "filename", "") or "the Pillow image", error) from error
        return plain_array(pixels)
    if hasattr(image, "__array__"):
        return plain_array(np.asarray(image), channel_order)
    remedy = " OpenCV returns None for a file or frame that it could not read." if image is None else ""
    raise FovealError(
        f"An image is a path, a Pillow image or a pixel array, not {type(image).__name__}.{remedy}"
    )


def _plain_and_upright(image: Image.Image) -> Image.Image:
    orientation = _load(image)
    return turn(plain_image(image), orientation)


def _load(image: Image.Image) -> int:
    """Decode, and return the turn still to make. Only a tag in the header counts, as for `image_size`."""
    orientation = 1 if image.format == "TIFF" else _orientation(image)  # a TIFF turns itself
    image.load()
    return orientation


def _within_limit(image: Image.Image) -> Image.Image:
    check_pixels(image.size)
    return image


def _geometry(stored_size: tuple[int, int], orientation: int) -> Geometry:
    check_pixels(stored_size)
    return Geometry(turn_size(stored_size, orientation), orientation)


def _geometry_of(image: Image.Image) -> Geometry:
    # The TIFF and HEIF readers report the upright size themselves.
    if image.format == "TIFF":
        return Geometry(image.size, _orientation(image))
    if image.format == "HEIF":
        return Geometry(image.size, image.info.get("original_orientation") or 1)
    return _geometry(image.size, _orientation(image))


def _orientation(image: Image.Image) -> int:
    if image.format == "TIFF":
        return _valid_orientation(image.getexif().get(_ORIENTATION_TAG))
    # Not `getexif`, which decodes a whole PNG to look for a tag.
    return _exif_orientation(image.info.get("exif"))


def _exif_orientation(data: bytes | None) -> int:
    if data:
        with suppress(Exception):  # damaged metadata does not spoil the pixels
            exif = Image.Exif()
            exif.load(data)
            return _valid_orientation(exif.get(_ORIENTATION_TAG))
    return 1


def _valid_orientation(tag: object) -> int:
    return tag if isinstance(tag, int) and 1 <= tag <= 8 else 1


def fit_overlay(overlay: Image.Image, geometry: Geometry) -> Image.Image:
    """Turn a mask or label map that was drawn on the stored pixels; refuse one of another shape."""
    for orientation in (1, geometry.orientation):
        if has_proportions(turn_size(overlay.size, orientation), geometry.size):
            return turn(overlay, orientation)
    raise FovealError(
        "it is {}×{}, but its image is {}×{}. Check that they belong together.".format(
            *overlay.size, *geometry.size
        )
    )


def _apply_mask(picture: Picture, path: PathLike, orientation: int) -> Picture:
    mask = Image.fromarray(read_mask(path).view(np.uint8) * np.uint8(255))
    try:
        mask = fit_overlay(mask, Geometry(picture.size, orientation))
    except FovealError as error:
        raise UnreadableFile(path, str(error)) from error
    image = Image.fromarray(picture.pixels)
    masked = Image.new(image.mode, image.size)
    masked.paste(image, mask=mask.resize(image.size, Image.Resampling.BOX))
    return Picture(np.asarray(masked), picture.size)
