"""Imports a few modules of a toolkit, with stand-ins for the rest of it and for Paddle.

Importing a whole toolkit needs its many dependencies, and may download models.
"""

from __future__ import annotations

import importlib
import re
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Iterator

REPLACED = r"(paddle(clas|ocr|seg|x)?|ppdet|bidi|scipy|tqdm)(\..*)?"

# The modules that really run.
REAL = r"""
    paddleclas\.deploy\.python\.(pre|post)process
  | paddleocr\.ppocr\.(data\.imaug\.(operators|rec_img_aug) | postprocess\.(db|rec)_postprocess)
  | ppdet\.data\.transform\.(batch_)?operators
  | paddleseg\.(transforms\.(transforms|functional) | core\.infer)
  | paddlex\.cv\.transforms(\.(ops|functions|(batch_)?operators|(cls|det|seg)_transforms))?
  | paddlex\.cv\.models\.(deeplabv3p|segmenter)
  | paddlex\.utils\.func_register
  | paddlex\.inference\.common\.reader(\.image_reader)?
  | paddlex\.inference\.models\.(common(\.vision(\.\w+)?)? | \w+\.(predictor|processors))
"""


class AnyName(type):
    def __getattr__(cls, name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(name)
        return StandIn

    def __iter__(cls) -> Iterator[object]:
        return iter(())

    def __call__(cls, *args: object, **kwargs: object) -> object:
        if cls is not StandIn:
            return super().__call__(*args, **kwargs)
        return args[0] if len(args) == 1 and callable(args[0]) else StandIn


class StandIn(metaclass=AnyName):
    """Serves as a decorator that changes nothing, or as a base class that keeps its arguments."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        vars(self).update(kwargs)


class StandInModule(ModuleType):
    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        full_name = f"{self.__name__}.{name}"
        return load(full_name) if re.fullmatch(REAL, full_name, re.VERBOSE) else StandIn


class Finder(MetaPathFinder, Loader):
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if re.fullmatch(REAL, name, re.VERBOSE):
            stem = self.folder.joinpath(*name.split("."))
            file = stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py")
            return spec_from_file_location(name, file)
        return ModuleSpec(name, self, is_package=True) if re.fullmatch(REPLACED, name) else None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return StandInModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


def use_toolkit(folder: Path) -> None:
    sys.meta_path.insert(0, Finder(folder))


def load(name: str) -> ModuleType:
    return importlib.import_module(name)
