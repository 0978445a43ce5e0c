"""A few steps on PP-OCR's real models. tests/cli/train_pictures_test.cc covers the rest."""

import pytest
import skiff
from PIL import Image, ImageDraw, ImageFont


def write_line(file, text, ink="black"):
    line = Image.new("RGB", (160, 40), "white")
    ImageDraw.Draw(line).text((6, 4), text, ink, ImageFont.truetype("DejaVuSans.ttf", 26))
    file.parent.mkdir(parents=True, exist_ok=True)
    line.save(file)


@pytest.fixture
def inks(tmp_path):
    for ink in ("blue", "green", "red"):
        for i in range(12):
            write_line(tmp_path / f"inks/{ink}/{i}.png", f"No. {i * 731}", ink)
    return tmp_path / "inks"


def test_a_classifier_learns_new_classes(real_models, inks, tmp_path):
    said, out = [], tmp_path / "out"
    model = real_models / "ppocr_v2_cls"
    result = skiff.fine_tune(model, inks, out, log=said.append)
    assert (result.metric, result.best.score, result.improved) == ("accuracy", 1, True)
    assert "192 by 48 pixels in BGR order" in " ".join(said)
    write_line(tmp_path / "new.png", "No. 999", "green")
    assert skiff.Predictor(out).predict(tmp_path / "new.png")[0].label == "green"


def test_an_exception_ends_the_run_with_a_checkpoint(real_models, inks, tmp_path):
    def interrupt(text):
        if text.startswith("epoch 1"):
            raise KeyboardInterrupt

    arguments = real_models / "ppocr_v2_cls", inks, tmp_path / "out"
    with pytest.raises(KeyboardInterrupt):
        skiff.fine_tune(*arguments, epochs=2, log=interrupt)
    with pytest.raises(ValueError, match="continue it with the argument resume"):
        skiff.fine_tune(*arguments, epochs=2)
    with pytest.raises(ValueError, match="batches of 16, .* but this one has .* batches of 2"):
        skiff.fine_tune(*arguments, epochs=2, batch_size=2, resume=True)
    said = []
    assert len(skiff.fine_tune(*arguments, epochs=2, resume=True, log=said.append).validations) == 3
    assert [text[:7] for text in said if text.startswith("epoch")] == ["epoch 2"]


def test_a_recogniser_with_fewer_characters_still_reads_pages(real_models, tmp_path):
    texts = ["20481", "4750"]
    for text in texts:
        write_line(tmp_path / f"{text}.png", text)
    rows = tmp_path / "rows.txt"
    rows.write_text("".join(f"{text}.png\t{text}\r\n" for text in texts), encoding="utf-16")
    (tmp_path / "digits.txt").write_text("\n".join("9876543210"))
    model, out = real_models / "ppocr_v4_rec", tmp_path / "out"
    result = skiff.fine_tune(model, rows, out, val=rows, labels=tmp_path / "digits.txt", epochs=1)
    assert result.before.score == 1
    ocr = skiff.Ocr(real_models / "ppocr_v4_det", out)
    assert [line.text for line in ocr.read(tmp_path / "20481.png")] == ["20481"]
