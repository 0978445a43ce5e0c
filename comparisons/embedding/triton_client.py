"""Calls `skiff serve` with Triton's own client: triton_client.py SKIFF."""

from __future__ import annotations

import base64
import itertools
import json
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tritonclient.http as triton
from prometheus_client.parser import text_string_to_metric_families
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

ROOT = Path(__file__).resolve().parents[2]
TYPES = ["bool", "uint8", "int32", "int64", "float16", "float32", "float64"]


def program() -> str:
    """For each type, its input comes back transposed. "sums" adds up the sequences of float32."""

    def op(kind: str, x: str, out: str, attribute: str) -> str:
        return f"""ops {{ type: "{kind}" inputs {{ parameter: "X" arguments: "{x}" }}
            outputs {{ parameter: "Out" arguments: "{out}" }} attrs {{ {attribute} }} }}"""

    parts = [op("sequence_pool", "float32", "sums", 'name: "pooltype" type: STRING s: "SUM"')]
    for name in TYPES:
        tensor = f"tensor {{ data_type: {np_to_triton_dtype(np.dtype(name))} dims: [-1, 3] }}"
        parts += [
            f'vars {{ name: "{name}" type {{ type: LOD_TENSOR lod_tensor {{ {tensor} }} }} }}',
            op("transpose2", name, f"{name}.T", 'name: "axis" type: INTS ints: [1, 0]'),
        ]
    return "blocks { idx: 0 parent_idx: -1 " + "\n".join(parts) + "}"


def check_inference(
    client: triton.InferenceServerClient, binary_in: bool, binary_out: bool
) -> None:
    random = np.random.default_rng(0)
    arrays = {name: random.uniform(0, 200, [5, 3]).astype(name) for name in TYPES}
    arrays["bool"] = arrays["uint8"] > 100
    arrays["int64"] += 2**62  # which a double would round
    for name in ["float16", "float32", "float64"]:
        arrays[name][0] = [np.inf, -np.inf, np.nan]
    inputs = {}
    for name, array in arrays.items():
        inputs[name] = triton.InferInput(name, array.shape, np_to_triton_dtype(array.dtype))
        inputs[name].set_data_from_numpy(array, binary_in)
    inputs["float32"]._parameters["lod"] = "2,3"
    names = ["sums", *(f"{name}.T" for name in reversed(TYPES))]
    outputs = [triton.InferRequestedOutput(name, binary_out) for name in names]

    for wanted in (outputs, None):
        result = client.infer("demo", [*inputs.values()], outputs=wanted, request_id="r1")
        assert result.get_response()["id"] == "r1"
        for name, array in arrays.items():
            np.testing.assert_array_equal(result.as_numpy(f"{name}.T"), array.T, strict=True)
        sums = np.add.reduceat(arrays["float32"], [0, 2])
        np.testing.assert_allclose(result.as_numpy("sums"), sums, rtol=1e-6)


def check(address: str) -> None:
    client = triton.InferenceServerClient(address)
    assert client.is_server_live() and client.is_server_ready()
    assert client.is_model_ready("demo") and client.is_model_ready("demo", "1")
    assert not client.is_model_ready("other")
    assert client.get_server_metadata()["name"] == "skiff"
    declared = client.get_model_metadata("demo")["inputs"]
    assert declared[1] == {"name": "uint8", "datatype": "UINT8", "shape": [-1, 3]}

    for binary_in, binary_out in itertools.product([False, True], repeat=2):
        check_inference(client, binary_in, binary_out)
    try:
        client.infer("demo", [])
        raise AssertionError("a request with no inputs was answered")
    except InferenceServerException as refusal:
        assert refusal.status() == "400" and "is missing" in refusal.message()

    config = client.get_model_config("demo")
    assert config["max_batch_size"] == 0
    assert config["input"][1] == {"name": "uint8", "data_type": "TYPE_UINT8", "dims": [-1, 3]}
    assert client.get_model_repository_index()[0]["name"] == "demo"
    for statistics in client.get_inference_statistics(), client.get_inference_statistics("demo"):
        phases = statistics["model_stats"][0]["inference_stats"]
        assert (phases["success"]["count"], phases["fail"]["count"]) == (8, 1)

    with urllib.request.urlopen(f"http://{address}/metrics") as page:
        families = {f.name: f.samples for f in text_string_to_metric_families(page.read().decode())}
    counts = {sample.labels["code"]: sample.value for sample in families["skiff_requests"]}
    assert (counts["200"], counts["400"], counts["503"]) == (8, 1, 0)


ANY_RANK = """blocks { idx: 0 parent_idx: -1
    vars { name: "x" type { type: LOD_TENSOR lod_tensor { tensor { data_type: FP64 } } } }
    ops { type: "abs" inputs { parameter: "X" arguments: "x" }
          outputs { parameter: "Out" arguments: "y" } } }"""


def check_any_rank(address: str) -> None:
    client = triton.InferenceServerClient(address)
    assert client.get_model_metadata("demo")["inputs"][0]["shape"] == [-1]

    def post(body: bytes, headers: dict[str, str]) -> np.ndarray[Any, Any]:
        request = urllib.request.Request(f"http://{address}/v2/models/demo/infer", body, headers)
        with urllib.request.urlopen(request) as answer:
            length = answer.headers["Inference-Header-Content-Length"]
            result = client.parse_response_body(answer.read(), header_length=length and int(length))
        return np.asarray(result.as_numpy("y"))

    raw = post(np.array([-1.5, 2]).tobytes(), {"Inference-Header-Content-Length": "0"})
    np.testing.assert_array_equal(raw, [1.5, 2])
    x = {"name": "x", "datatype": "FP64", "shape": [1, 2], "data": [-(10**20), -np.inf]}
    np.testing.assert_array_equal(post(json.dumps({"inputs": [x]}).encode(), {}), [[1e20, np.inf]])


def check_ocr(address: str) -> None:
    client = triton.InferenceServerClient(address)
    assert client.get_model_metadata("demo")["inputs"][0]["datatype"] == "BYTES"
    page = (ROOT / "examples/page.png").read_bytes()
    for element, binary in ((page, True), (base64.b64encode(page), False)):
        picture = triton.InferInput("picture", [1], "BYTES")
        picture.set_data_from_numpy(np.array([element], object), binary)
        result = client.infer("demo", [picture])
        assert result.as_numpy("text").tolist()[:2] == [b"Harbour Office", b"Invoice 20481"]
        assert result.as_numpy("box").shape == (7, 4, 2)


def serve(model: str, call: Callable[[str], None]) -> None:
    command = [sys.argv[1], "serve", model, "--name=demo", "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            call(server.stdout.readline().split("/")[2])
        finally:
            server.terminate()
    assert server.returncode == 0


def main() -> None:
    for text, call in ((program(), check), (ANY_RANK, check_any_rank)):
        with tempfile.TemporaryDirectory() as folder:
            (Path(folder) / "demo.pbtxt").write_text(text)
            serve(folder, call)
    models = ROOT / "build/test-models"
    serve(f"ocr:{models}/ppocr_v4_det,{models}/ppocr_v4_rec", check_ocr)
    print("Triton's client agrees with the server.")


if __name__ == "__main__":
    main()
