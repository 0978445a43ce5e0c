"""From a picture to text, classes, boxes or a mask.

A picture is a file's path, the bytes of such a file, a Pillow image in the mode RGB, or an array of
uint8 [height, width, 3] in RGB order. OpenCV's arrays are BGR, so pass `image[..., ::-1]`.
A model is a folder, or "hf:NAME" for one that PaddlePaddle publishes on Hugging Face.
"""

import os
from collections.abc import Iterable
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skiff import _core, hub
from skiff._core import Preprocessing
from skiff.errors import InvalidTypeError, InvalidValueError
from skiff.results import Line, Result

__all__ = ["Ocr", "Predictor", "Preprocessing", "draw", "page_text", "read_picture"]

FilePath = str | os.PathLike[str]
Picture = FilePath | bytes | ArrayLike


def read_picture(
    source: FilePath | bytes, *, max_pixels: int = _core.MAX_PIXELS
) -> NDArray[np.uint8]:
    """Decodes a file or its bytes into an upright RGB array, with transparent parts on white."""
    return _core.read_picture(source, max_pixels)


def _pixels(picture: Picture) -> NDArray[Any]:
    if isinstance(picture, str | os.PathLike):
        return read_picture(picture)
    if isinstance(picture, bytes | bytearray | memoryview):
        return read_picture(bytes(picture))
    if not hasattr(picture, "getexif"):
        return np.asarray(picture)
    from PIL import Image, ImageOps

    image = cast(Image.Image, picture)
    if image.mode != "RGB":  # Other modes of three channels would pass for it.
        raise InvalidTypeError(f'the image has the mode {image.mode}; pass image.convert("RGB")')
    return np.asarray(ImageOps.exif_transpose(image))


class Ocr:
    """Reads text with PP-OCR's models. Any number of threads may use it at once.

    Args:
        det, rec: the detector and the recogniser. If neither is named, PP-OCRv5's mobile models
            are downloaded, which needs the extra `hub`.
        cls: a classifier of the direction of lines. Upside-down pages work without one.
        alphabet: a text file with one character on each line, if none is beside the recogniser.
        min_score: a line with a lower score is dropped.
        scale: at which the detector sees a picture. 0 chooses one from the size of its text.
        threads, precision, place: as for `Model`.
    """

    def __init__(
        self,
        det: FilePath | None = None,
        rec: FilePath | None = None,
        cls: FilePath | None = None,
        *,
        alphabet: FilePath | None = None,
        min_score: float = 0.5,
        scale: float = 0,
        threads: int = 0,
        precision: str = "float32",
        place: str = "cpu",
    ) -> None:
        if det is None and rec is None and cls is None:
            det, rec = hub.DEFAULT_DET, hub.DEFAULT_REC
        if det is None or rec is None:
            raise InvalidValueError(
                f'name both det and rec, as folders or as "{hub.DEFAULT_DET}" and '
                f'"{hub.DEFAULT_REC}", or name no model at all'
            )
        models = hub.resolve(det), hub.resolve(rec), None if cls is None else hub.resolve(cls)
        self._ocr = _core.Ocr(*models, alphabet, min_score, scale, threads, precision, place)

    def read(self, picture: Picture, *, timeout: float | None = None) -> list[Line]:
        """Returns the lines in reading order. The timeout is as for `Model.run`."""
        lines: list[Line] = self._ocr.read(_pixels(picture), timeout)
        return lines


class Predictor:
    """An exported model with its toolkit's preprocessing. Any number of threads may use it at once.

    Args:
        model: with inference.yml, infer_cfg.yml, deploy.yaml or model.yml beside it.
        config: such a file elsewhere.
        preprocessing: for a model that has none.
        labels: a text file with one label, or one character of an alphabet, on each line.
        top_k: the number of classes, in place of the toolkit's.
        threshold: the score that a box or a class must exceed, in place of the toolkit's.
        threads, precision, place: as for `Model`.
    """

    def __init__(
        self,
        model: FilePath,
        *,
        config: FilePath | None = None,
        preprocessing: Preprocessing | None = None,
        labels: FilePath | None = None,
        top_k: int | None = None,
        threshold: float | None = None,
        threads: int = 0,
        precision: str = "float32",
        place: str = "cpu",
    ) -> None:
        self._predictor = _core.Predictor(
            hub.resolve(model),
            *(config, preprocessing, labels, top_k, threshold, threads, precision, place),
        )

    @property
    def task(self) -> str:
        """One of "classes", "boxes", "mask", "text" and "text_boxes"."""
        return self._predictor.task

    @property
    def labels(self) -> list[str]:
        """By id, or for a recogniser, its characters. It may be empty."""
        return self._predictor.labels

    def prepare(self, picture: Picture) -> dict[str, NDArray[Any]]:
        """Returns the arrays that the model gets for this picture, as `Model.run` takes them."""
        return self._predictor.prepare(_pixels(picture))

    def predict(self, picture: Picture, *, timeout: float | None = None) -> Result:
        """Returns a list of `Class` or `Box`, best first, a `Mask` or a `Text`."""
        result: Result = self._predictor.predict(_pixels(picture), timeout)
        return result


def draw(picture: Picture, result: Result) -> NDArray[np.uint8]:
    """Returns a copy of the picture with the result on it."""
    return _core.draw(_pixels(picture), result)


def page_text(lines: Iterable[Line]) -> str:
    """Returns each row with a line break, and with a tab between the lines of a row."""
    return _core.page_text(lines)
