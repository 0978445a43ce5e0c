"""Writes the pictures of tests/cli/pictures_test.cc into the current folder, with Pillow.

Each is 3 by 2 blocks of 8 by 8 pixels. Block n has the colour (40 n, 255 - 40 n, 60), or in a grey
picture, 40 n. Where there is alpha, block n has 51 n; where one colour is transparent, it is that
of block 0.
"""

from PIL import Image


def blocks(mode, colour):
    small = Image.new(mode, (3, 2))
    small.putdata([colour(n) for n in range(6)])
    return small.resize((24, 16), Image.Resampling.NEAREST)


def save(picture, name, **options):
    defaults = {
        "jpg": {"quality": 100, "subsampling": 0, "optimize": True},
        "tif": {"compression": "tiff_lzw"},
        "webp": {"lossless": True},
    }
    picture.copy().save(name, **(defaults.get(name.split(".")[-1], {}) | options))


rgb = blocks("RGB", lambda n: (40 * n, 255 - 40 * n, 60))
rgba = blocks("RGBA", lambda n: (40 * n, 255 - 40 * n, 60, 51 * n))
grey = blocks("L", lambda n: 40 * n)
grey_alpha = blocks("LA", lambda n: (40 * n, 51 * n))
deep = blocks("I;16", lambda n: 40 * n * 257)
palette = blocks("P", lambda n: n)
palette.putpalette([sample for n in range(6) for sample in (40 * n, 255 - 40 * n, 60)])

for extension in ["png", "jpg", "bmp", "gif", "tif", "webp"]:
    save(rgb, f"rgb.{extension}")
for extension in ["png", "jpg", "tif"]:
    save(grey, f"grey.{extension}")
for extension in ["png", "bmp", "tif", "webp"]:
    save(rgba, f"rgba.{extension}")
for extension in ["png", "tif"]:
    save(grey_alpha, f"grey_alpha.{extension}")
    save(deep, f"grey.16.{extension}")
for extension in ["jpg", "tif"]:
    save(rgb.convert("CMYK"), f"rgb.cmyk.{extension}")
for extension in ["gif", "tif", "webp"]:
    save(rgb, f"rgb.frames.{extension}", save_all=True, append_images=[grey.convert("RGB")])
save(palette, "rgb.palette.bmp")
save(rgb, "rgb.progressive.jpg", progressive=True)
save(palette, "rgba.palette.png", transparency=bytes(51 * n for n in range(6)))
save(palette, "keyed.gif", transparency=0)
save(rgb, "keyed.png", transparency=(0, 255, 60))

exif = Image.Exif()
exif[274] = 6
for extension in ["png", "jpg", "tif", "webp"]:
    save(rgb, f"turned.{extension}", exif=exif)
save(rgb.convert("YCbCr"), "turned.jpeg.tif", exif=exif, compression="jpeg", quality=100)
save(rgb, "turned.big.tif", exif=exif, compression="raw", big_tiff=True)
