"""Each toolkit's way from its file and a BGR picture to a result.

A reference gives its feeds to `run`, which returns the model's outputs. It returns the parts of the
result that the toolkit's package can decode.
"""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType, SimpleNamespace
from typing import Any, Callable, Dict, List, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray
from stand_ins import load

Array = NDArray[Any]
Fields = Dict[str, Any]
Run = Callable[..., List[Array]]
T = TypeVar("T")


def build(module: ModuleType, steps: list[Fields]) -> list[Any]:
    """Makes the operators of steps such as {type: NAME, ...} or {NAME: {...}}."""
    pairs = [(s.pop("type"), s) if "type" in s else s.popitem() for s in steps]
    return [getattr(module, name)(**(settings or {})) for name, settings in pairs]


def chain(operators: list[Any], value: T) -> T:
    for operator in operators:
        value = operator(value)
    return value


def rgb(picture: Array) -> Array:
    return picture[..., ::-1].copy()


def paddleclas(file: Fields, picture: Array, run: Run, model: str) -> Fields:
    module = load("paddleclas.deploy.python.preprocess")
    operators = module.create_operators(file["PreProcess"]["transform_ops"])
    (scores,) = run(image=chain(operators, rgb(picture)))
    post = load("paddleclas.deploy.python.postprocess").build_postprocess(file["PostProcess"])
    (result,) = post(scores)
    return {"id": result["class_ids"], "label": result["label_names"], "score": result["scores"]}


def paddleocr(file: Fields, picture: Array, run: Run, model: str) -> Fields:
    steps = file["PreProcess"]["transform_ops"][1:]  # The first decodes the file.
    module = "operators" if model == "text_boxes" else "rec_img_aug"
    data = chain(build(load(f"paddleocr.ppocr.data.imaug.{module}"), steps), {"image": picture})
    (output,) = run(image=data["image"])
    if model == "text_boxes":
        post = load("paddleocr.ppocr.postprocess.db_postprocess").DBPostProcess(
            **file["PostProcess"]
        )
        return {"corners": post({"maps": output}, [data["shape"]])[0]["points"]}
    decoder = load("paddleocr.ppocr.postprocess.rec_postprocess").CTCLabelDecode
    with TemporaryDirectory() as folder:
        alphabet = Path(folder, "alphabet.txt")
        alphabet.write_text("\n".join(file["PostProcess"]["character_dict"]), encoding="utf-8")
        ((text, score),) = decoder(str(alphabet), use_space_char=True)(output)
    return {"text": text, "score": score}


def paddledet(file: Fields, picture: Array, run: Run, model: str) -> Fields:
    steps = file["Preprocess"]
    stride = steps.pop()["stride"] if steps[-1]["type"] == "PadStride" else 0
    operators = build(load("ppdet.data.transform.operators"), [{"Decode": None}, *steps])
    sample: Fields = chain(operators, {"image": cv2.imencode(".bmp", picture)[1].tobytes()})
    (sample,) = load("ppdet.data.transform.batch_operators").PadBatch(stride)([sample])
    # The script for exports, which is not in the package, gives im_shape in whole pixels.
    run(
        image=sample["image"],
        scale_factor=sample["scale_factor"],
        im_shape=sample["im_shape"].round(),
    )
    return {}


def paddleseg(file: Fields, picture: Array, run: Run, model: str) -> Fields:
    module, infer = load("paddleseg.transforms.transforms"), load("paddleseg.core.infer")
    compose = module.Compose(build(module, file["Deploy"]["transforms"]))
    data = compose({"img": picture.astype(np.float32)})  # as it does after reading a file
    (ids,) = run(image=data["img"])

    def interpolate(x: Array, size: list[int], mode: str) -> Array:
        resized: Array = cv2.resize(x[0, 0], size[::-1], interpolation=cv2.INTER_NEAREST)
        return resized[None, None]

    vars(infer)["F"] = SimpleNamespace(interpolate=interpolate)
    return {"ids": infer.reverse_transform(ids[None], data["trans_info"])[0, 0]}


def paddlex1(file: Fields, picture: Array, run: Run, model: str) -> Fields:
    module, kind = load("paddlex.cv.transforms"), file["_Attributes"]["model_type"]
    compose = module.build_transforms(kind, file["Transforms"], file.get("TransformsMode") != "BGR")
    module.arrange_transforms(kind, file["Model"], compose, mode="test")
    image, *rest = compose(picture)
    names = {"yolo1": ["im_size"], "rcnn1": ["im_info", "im_shape"]}.get(model, [])
    outputs = run(image=image, **dict(zip(names, rest)))
    if model != "mask":
        return {}
    # It names the nearest neighbour where OpenCV expects a destination, and so blends the ids.
    deeplab = load("paddlex.cv.models.deeplabv3p")
    vars(deeplab)["cv2"] = SimpleNamespace(**vars(cv2))
    deeplab.cv2.resize = lambda x, size, mode: cv2.resize(x, size, interpolation=mode)
    return {"ids": deeplab.DeepLabv3p._postprocess([outputs[0], [image]], rest)[0]["label_map"]}


def paddlex2(file: Fields, picture: Array, run: Run, model: str) -> Fields:
    module = load("paddlex.cv.transforms")
    compose = module.build_transforms(file["Transforms"])
    pads = file["Model"] in ("FasterRCNN", "PicoDet")
    (sample,) = module._BatchPadding(32 if pads else -1)([compose({"image": picture})])
    sides = {name: sample[name] for name in ("scale_factor", "im_shape") if model == "boxes"}
    outputs = run(image=sample["image"].transpose(2, 0, 1), **sides)
    if model != "mask":
        return {}
    segmenter = load("paddlex.cv.models.segmenter").BaseSegmenter
    steps = segmenter.get_transforms_shape_info([picture.shape[:2]], compose.transforms)
    scores = outputs[0].astype(np.float32)  # They are not compared.
    return {"ids": segmenter._infer_postprocess(None, outputs[0], scores, steps)[0][0]}


def paddlex3(file: Fields, picture: Array, run: Run, model: str) -> Fields:
    package, name = {
        "classes": ("image_classification", "Clas"),
        "boxes": ("object_detection", "Det"),
        "mask": ("semantic_segmentation", "Seg"),
        "text_boxes": ("text_detection", "TextDet"),
        "text": ("text_recognition", "TextRec"),
    }[model]
    names = ["im_shape", "image", "scale_factor"] if model == "boxes" else ["image"]
    module = load(f"paddlex.inference.models.{package}.predictor")
    predictor = getattr(module, f"{name}RunnerPredictor")(
        config=file,
        model_name=file["Global"]["model_name"],
        runner=lambda x: run(**{name: batch[0] for name, batch in zip(names, x)}),
        batch_sampler=SimpleNamespace(batch_size=1),
    )
    batch = type("Batch", (list,), {"instances": [picture], "input_paths": [], "page_indexes": []})
    found = {
        key: values[0]
        for key, values in predictor.process(batch([picture])).items()
        if values is not None and len(values)
    }
    if model == "classes":
        return {"id": found["class_ids"], "label": found["label_names"], "score": found["scores"]}
    if model == "boxes":
        keys = {"id": "cls_id", "label": "label", "score": "score", "box": "coordinate"}
        return {ours: [box[theirs] for box in found["boxes"]] for ours, theirs in keys.items()}
    if model == "mask":
        return {"ids": found["pred"][0]}
    if model == "text":
        return {"text": found["rec_text"], "score": found["rec_score"]}
    return {"corners": found["dt_polys"]}


REFERENCES = {
    "paddleclas==2.6.0": paddleclas,
    "paddleocr==2.10.0": paddleocr,
    "paddledet==2.6.0": paddledet,
    "paddleseg==2.8.0": paddleseg,
    "paddlex==1.3.11": paddlex1,
    "paddlex==2.1.0": paddlex2,
    "paddlex==3.8.0": paddlex3,
}
