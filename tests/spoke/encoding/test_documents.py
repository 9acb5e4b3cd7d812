import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from shared.errors import InputError
from shared.imaging import codestream
from spoke.encoding.compression import PAGE_BYTES, compress_page
from spoke.encoding.documents import LONG_SIDE, MAX_PAGES, read_pages


def report(paper=255):
    """A4 at 150 dpi, full of 10-point text."""
    page = Image.new("L", (1240, LONG_SIDE), paper)
    for line in range(45):
        words = (
            f"{line} Scattered fibroglandular density. A 9 mm oval mass at 2 o'clock is stable since 2019."
        )
        ImageDraw.Draw(page).text((110, 120 + 33 * line), words, 20, ImageFont.load_default(21))
    return page


def test_a_grainy_scan_stays_legible_in_its_budget(tmp_path):
    grain = np.random.default_rng(0).normal(0, 5, (LONG_SIDE, 1240))
    Image.fromarray((np.asarray(report(215)) + grain).clip(0, 255).astype(np.uint8)).save(
        tmp_path / "scan.png"
    )
    (page,) = read_pages(tmp_path / "scan.png")
    (cut,) = compress_page(page)
    ink, arrived = np.asarray(report()) < 128, codestream.decode(codestream.join([cut.data])) < 128
    assert len(cut.data) <= PAGE_BYTES
    assert (ink & arrived).sum() / (ink | arrived).sum() > 0.7  # every word reads easily at 0.75


@pytest.mark.parametrize("name", ["two.pdf", "two.TIFF"])
def test_each_page_is_read(tmp_path, name):
    report().save(tmp_path / name, save_all=True, append_images=[report().rotate(90, expand=True)])
    pages = read_pages(tmp_path / name)
    assert [page.shape[0] > page.shape[1] for page in pages] == [True, False]
    assert all(page.min() < 50 and np.median(page) == 255 for page in pages)


def test_what_is_not_a_report_is_refused_by_name(tmp_path):
    (tmp_path / "cut.pdf").write_bytes(b"%PDF-1.4\n1 0 obj")
    small = Image.new("L", (64, 64))
    small.save(tmp_path / "book.pdf", save_all=True, append_images=[small] * MAX_PAGES)
    for name, reason in (
        ("cut.pdf", "is not a PDF or a picture, or is damaged"),
        ("book.pdf", "has 31 pages"),
    ):
        with pytest.raises(InputError, match=f"{name} {reason}"):
            read_pages(tmp_path / name)
