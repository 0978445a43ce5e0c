"""Downloads the models that PaddlePaddle publishes on Hugging Face.

Nothing else in skiff uses the network.
"""

import os
import sys
from pathlib import Path

from skiff.errors import InvalidValueError, MissingModelError

PREFIX = "hf:"
DEFAULT_DET = "hf:PP-OCRv5_mobile_det"
DEFAULT_REC = "hf:PP-OCRv5_mobile_rec"

# An export has one of these programs.
_PROGRAMS = ("inference.json", "inference.pdmodel")
_OTHER_FILES = ("inference.yml", "inference.pdiparams")
_WITHOUT_HUB = (
    "Or name the folder of an exported model, as in: skiff ocr PICTURE --det=FOLDER --rec=FOLDER"
)


def resolve(model: str | os.PathLike[str]) -> Path:
    """Returns the folder of "hf:NAME" or "hf:OWNER/NAME", and any other path as it is."""
    if not isinstance(model, str) or not model.startswith(PREFIX) or Path(model).exists():
        return Path(model)
    name = model.removeprefix(PREFIX)
    return _fetch(name if "/" in name else f"PaddlePaddle/{name}")


def _fetch(repository: str) -> Path:
    try:
        import huggingface_hub as hf
    except ImportError:
        raise MissingModelError(
            f"to download {repository}, run: pip install 'skiff-runtime[hub]'\n{_WITHOUT_HUB}"
        ) from None

    def cached(file: str) -> Path | None:
        path = hf.try_to_load_from_cache(repository, file)
        return Path(path) if isinstance(path, str) else None

    def download(file: str) -> Path:
        # The user's token is not sent, since the models are public.
        return Path(hf.hf_hub_download(repository, file, token=False))

    try:
        program = next(filter(None, map(cached, _PROGRAMS)), None)
    except ValueError as error:
        raise InvalidValueError(f'"{repository}" is not the name of a repository') from error
    if program and all(map(cached, _OTHER_FILES)):
        return program.parent

    source = f"{hf.constants.ENDPOINT}/{repository}"
    print(f"skiff: downloading {source} into {hf.constants.HF_HUB_CACHE}", file=sys.stderr)
    try:
        for file in _OTHER_FILES:
            download(file)
        try:
            return download(_PROGRAMS[0]).parent
        except hf.errors.EntryNotFoundError:
            return download(_PROGRAMS[1]).parent
    except Exception as error:  # The client passes on those of its HTTP library, which varies.
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise MissingModelError(
            f"cannot download {source}: {cause}\nTry again with a network. {_WITHOUT_HUB}"
        ) from error
