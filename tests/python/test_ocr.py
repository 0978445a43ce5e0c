"""PP-OCRv4's real models, on pages that are rendered from the expected text."""

import io
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import skiff
from PIL import Image, ImageDraw, ImageFont, ImageOps

LINES = ["Departures from the north pier", "Ticket 4821 is valid until noon", "Bicycles go free"]


@pytest.fixture(scope="module")
def folders(real_models):
    return [real_models / name for name in ("ppocr_v4_det", "ppocr_v4_rec", "ppocr_v2_cls")]


@pytest.fixture(scope="module")
def ocr(folders):
    return skiff.Ocr(*folders[:2])


def render(size, texts, pixels=24, font="DejaVuSans.ttf"):
    """`texts` has each text with its left and top."""
    page = Image.new("RGB", size, "white")
    for text, corner in texts:
        ImageDraw.Draw(page).text(corner, text, "black", ImageFont.truetype(font, pixels))
    return page


def paragraph(pixels=24):
    texts = [(text, (pixels, pixels + 1.6 * pixels * i)) for i, text in enumerate(LINES)]
    return render((19 * pixels, 7 * pixels), texts, pixels)


def assert_reads(lines, expected):
    """This recogniser, which is trained mostly on Chinese, drops some spaces."""
    assert [line.text.replace(" ", "") for line in lines] == [e.replace(" ", "") for e in expected]


@pytest.mark.parametrize("degrees", [0, 2, -7, 25, 90, 135, 180, 184, 270])
@pytest.mark.parametrize("models", [2, 3])
def test_reads_at_any_angle(folders, degrees, models):
    page = paragraph().rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor="white")
    lines = skiff.Ocr(*folders[:models]).read(page)
    assert_reads(lines, LINES)
    (x0, y0), (x1, y1), *_ = lines[0].box
    assert abs((np.degrees(np.arctan2(y0 - y1, x1 - x0)) - degrees + 180) % 360 - 180) < 2


@pytest.mark.parametrize("pixels", [9, 200])
def test_reads_small_and_large_text(ocr, pixels):
    assert_reads(ocr.read(paragraph(pixels)), LINES)


def test_boxes_of_a_large_scan_are_in_its_own_pixels(ocr):
    corners = [(100, 100), (1500, 2500), (2700, 4900)]
    lines = ocr.read(render((3600, 5100), zip(LINES, corners, strict=True), 50))
    assert_reads(lines, LINES)
    np.testing.assert_allclose([line.box[0] for line in lines], corners, atol=30)


def test_reads_a_long_line_and_a_tight_crop(ocr):
    text = " ".join(f"berth {number} takes boats" for number in range(101, 113))
    assert_reads(ocr.read(render((3500, 40), [(text, (4, 4))])), [text])
    assert_reads(ocr.read(render((34, 16), [("Pier", (2, -1))], 15)), ["Pier"])


def test_reads_vertical_chinese_from_the_right(ocr):
    columns = ["白日依山尽", "黄河入海流", "欲穷千里目"]
    texts = [
        (character, (170 - 65 * i, 30 + 34 * j))
        for i, column in enumerate(columns)
        for j, character in enumerate(column)
    ]
    assert_reads(ocr.read(render((240, 240), texts, 32, "wqy-microhei.ttc")), columns)


def test_reads_prose_by_columns_and_tables_by_rows(ocr):
    left = [f"The morning boat number {i} leaves" for i in range(1, 5)]
    right = [f"The evening boat number {i} returns" for i in range(1, 5)]
    texts = [(t, (x, 80 + 36 * i)) for x, c in ((20, left), (520, right)) for i, t in enumerate(c)]
    title = "The timetable for the whole of the summer season"
    page = render((1000, 250), [(title, (170, 20)), *texts])
    assert_reads(
        ocr.read(page.rotate(2, Image.Resampling.BICUBIC, fillcolor="white")),
        [title, *left, *right],
    )

    rows = [["Adult", "12", "47.50"], ["Child", "30", "19.25"], ["Bicycle", "45", "3.80"]]
    cells = [(t, (20 + 150 * j, 20 + 40 * i)) for i, r in enumerate(rows) for j, t in enumerate(r)]
    table = skiff.page_text(ocr.read(render((420, 150), cells)))
    assert table == "".join("\t".join(row) + "\n" for row in rows)


def test_keeps_a_short_table_of_long_cells_in_rows(ocr):
    rows = [
        ["Stainless steel water bottle", "Shipped on 12 March 2024"],
        ["Wireless keyboard and mouse", "Cancelled on 3 April 2024"],
        ["Large cotton bath towel set", "Returned on 19 May 2024"],
    ]
    cells = [(t, (20 + 380 * j, 20 + 38 * i)) for i, r in enumerate(rows) for j, t in enumerate(r)]
    assert_reads(ocr.read(render((720, 150), cells, 20)), [text for text, _ in cells])


def test_a_long_label_on_its_side_does_not_turn_a_chart(ocr):
    numbers = ["90", "67", "40", "25", "10"]
    page = render((200, 500), [(t, (70, 50 + 80 * i)) for i, t in enumerate(numbers)], 20)
    label = "Revenue in millions of dollars per year"
    page.paste(render((450, 34), [(label, (0, 2))], 22).rotate(90, expand=True), (5, 30))
    assert_reads([line for line in ocr.read(page) if line.box[0][0] > 55], numbers)


def test_reads_the_small_print_of_a_poster(ocr):
    page = render((1400, 650), [("BIG SALE", (40, 20)), ("TODAY ONLY", (40, 260))], 200)
    page.paste(render((300, 30), [("Terms and conditions apply", (2, 2))], 14), (40, 580))
    assert_reads(ocr.read(page), ["BIG SALE", "TODAY ONLY", "Terms and conditions apply"])


def test_reads_a_tall_screenshot_at_its_own_size(ocr):
    texts = [
        (f"Departure {20 + i} is on time", (20, 100 + 30 * i + 3000 * (i // 4))) for i in range(20)
    ]
    assert_reads(ocr.read(render((700, 14000), texts, 12)), [text for text, _ in texts])


def test_sees_what_a_viewer_shows(ocr):
    def encoded(image, **options):
        image.save(file := io.BytesIO(), "PNG", **options)
        return file.getvalue()

    logo = Image.new("RGBA", paragraph().size, "white")
    logo.putalpha(ImageOps.invert(paragraph().convert("L")))
    assert_reads(ocr.read(encoded(logo)), LINES)

    exif = Image.Exif()
    exif[0x0112] = 6  # Turn it right to show it.
    file = encoded(paragraph().rotate(90, expand=True), exif=exif)
    assert ocr.read(file) == ocr.read(Image.open(io.BytesIO(file))) == ocr.read(paragraph())


def test_takes_any_form_of_picture_on_any_threads(ocr, folders, tmp_path):
    page, file = paragraph(), tmp_path / "é.png"
    page.save(file)
    mirrored = np.asarray(page)[:, ::-1].copy()
    forms = [file, str(file), file.read_bytes(), np.asarray(page), mirrored[:, ::-1]]
    expected = skiff.Ocr(*folders[:2], threads=1).read(page)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(ocr.read, forms)) == [expected] * len(forms)
    assert pickle.loads(pickle.dumps(expected)) == expected
    assert (skiff.draw(page, expected) != np.asarray(page)).any()


def test_int16_reads_the_same(folders):
    assert_reads(skiff.Ocr(*folders, precision="int16").read(paragraph()), LINES)


def test_says_what_is_wrong(ocr, folders):
    with pytest.raises(TypeError, match=r"float64\[2, 2, 3\], expected uint8"):
        ocr.read(np.zeros((2, 2, 3)))
    with pytest.raises(TypeError, match="mode HSV"):
        ocr.read(paragraph().convert("HSV"))
    with pytest.raises(OSError, match=r"gone\.png"):
        ocr.read("gone.png")
    with pytest.raises(TimeoutError):
        ocr.read(paragraph(), timeout=0)
    encoded = io.BytesIO()
    paragraph().save(encoded, "JPEG")
    with pytest.raises(MemoryError, match="the argument max_pixels"):
        skiff.read_picture(encoded.getvalue(), max_pixels=10)
    with pytest.raises(ValueError, match="name both det and rec"):
        skiff.Ocr(det=folders[0])
    with pytest.raises(FileNotFoundError):
        skiff.Ocr(folders[0], "gone")
