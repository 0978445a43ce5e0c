"""The first command of a newcomer, against a stand-in for Hugging Face on the loopback."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

PAGE = str(Path(__file__).parents[2] / "examples/page.png")
DETECTOR = """
PreProcess:
  transform_ops:
  - DecodeImage: {img_mode: BGR}
  - DetResizeForTest: {resize_long: 960}
  - NormalizeImage: {scale: 1./255., mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
PostProcess: {name: DBPostProcess, unclip_ratio: 1.5}
"""
RECOGNISER = """
PreProcess:
  transform_ops: [DecodeImage: {img_mode: BGR}, RecResizeImg: {image_shape: [3, 48, 320]}]
PostProcess:
  name: CTCLabelDecode
  character_dict: """


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self)
        repository, _, rest = self.path.removeprefix("/PaddlePaddle/").partition("/resolve/")
        body = self.server.files.get((repository, rest.partition("/")[2]))
        self.send_response(404 if body is None else 200)
        self.send_header("Content-Length", str(len(body or b"")))
        self.send_header("ETag", hashlib.sha256(body or b"").hexdigest())
        self.send_header("X-Repo-Commit", "1" * 40)
        self.end_headers()
        return body or b""

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(real_models):
    """It has PP-OCRv4 under the names of PP-OCRv5."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    alphabet = (real_models / "ppocr_v4_rec/ppocr_keys_v1.txt").read_text().rstrip("\n").split("\n")
    configs = {"det": DETECTOR, "rec": RECOGNISER + json.dumps(alphabet, ensure_ascii=False)}
    server.files, server.requests = {}, []
    for part, config in configs.items():
        name, folder = f"PP-OCRv5_mobile_{part}", real_models / f"ppocr_v4_{part}"
        server.files[name, "inference.yml"] = config.encode()
        for file in ("inference.pdmodel", "inference.pdiparams"):
            server.files[name, file] = (folder / file).read_bytes()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def run(hub, tmp_path):
    environment = {k: v for k, v in os.environ.items() if not k.upper().endswith("_PROXY")}
    environment |= {
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
        "HF_HOME": str(tmp_path),
        "HF_HUB_CACHE": str(tmp_path / "hub"),
        "HF_HUB_OFFLINE": "0",
        "HF_TOKEN": "hf_secret",
    }

    def call(*words):
        command = [sys.executable, *words]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    return call


def test_downloads_once_and_says_so(hub, run):
    first = run("-m", "skiff", "ocr", PAGE)
    assert first.stdout.startswith("Harbour Office\nInvoice 20481\n"), first.stderr
    for part in ("det", "rec"):
        assert f"PaddlePaddle/PP-OCRv5_mobile_{part} into " in first.stderr
    assert not any("Authorization" in request.headers for request in hub.requests)

    hub.requests.clear()
    again = run("-c", f"import skiff; print(end=skiff.page_text(skiff.Ocr().read({PAGE!r})))")
    assert (again.stdout, again.stderr) == (first.stdout, "")
    assert "text" in run("-m", "skiff", "predict", "hf:PP-OCRv5_mobile_det", PAGE).stdout
    assert not hub.requests


def test_goes_on_from_a_download_that_broke_off(hub, run):
    weights = hub.files.pop(("PP-OCRv5_mobile_rec", "inference.pdiparams"))
    failed = run("-m", "skiff", "ocr", PAGE)
    assert failed.returncode == 1
    assert "--det=FOLDER --rec=FOLDER" in failed.stderr
    assert "Traceback" not in failed.stderr
    hub.files["PP-OCRv5_mobile_rec", "inference.pdiparams"] = weights
    assert run("-m", "skiff", "ocr", PAGE).stdout.startswith("Harbour Office")


def test_says_how_to_name_a_folder_without_a_network_or_the_extra(hub, run):
    hub.shutdown()
    hub.server_close()
    assert "--det=FOLDER" in run("-m", "skiff", "ocr", PAGE).stderr
    source = "import sys, skiff; sys.modules['huggingface_hub'] = None; skiff.Ocr()"
    assert "pip install 'skiff-runtime[hub]'" in run("-c", source).stderr


def test_named_folders_and_mistakes_ask_for_nothing(hub, run, real_models):
    det, rec = (f"--{part}={real_models}/ppocr_v4_{part}" for part in ("det", "rec"))
    assert run("-m", "skiff", "ocr", PAGE, det, rec).returncode == 0
    assert "--det and --rec are needed" in run("-m", "skiff", "ocr", PAGE, det).stderr
    assert "gone.png" in run("-m", "skiff", "ocr", "gone.png").stderr
    assert run("-m", "skiff", "ocr", PAGE, "--help").returncode == 0
    assert not hub.requests
