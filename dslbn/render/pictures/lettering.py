"""The room that text takes. It is measured in DejaVu Sans, which is wider than the fonts that replace it."""

from __future__ import annotations

import textwrap
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from dslbn.render.cells import printable

if TYPE_CHECKING:
    from matplotlib.ft2font import FT2Font

FAMILY = "DejaVu Sans"
_EM = 2048  # the font's units
_FOREIGN_WIDTH = 1.2  # in ems, of a letter that another font must supply

#: The widths from the space to `~`, plain and bold. Most pictures need no others, and so no matplotlib.
_ASCII = (
    """
    651 821 942 1716 1303 1946 1597 563 799 799 1024 1716 651 739 651 690 1303 1303 1303 1303 1303 1303
    1303 1303 1303 1303 690 690 1716 1716 1716 1087 2048 1401 1405 1430 1577 1294 1178 1587 1540 604 604
    1343 1141 1767 1532 1612 1235 1612 1423 1300 1251 1499 1401 2025 1403 1251 1403 799 690 799 1716
    1024 1024 1255 1300 1126 1300 1260 721 1300 1298 569 569 1186 569 1995 1298 1253 1300 1300 842 1067
    803 1298 1212 1675 1212 1212 1075 1303 690 1303 1716
    """,
    """
    713 934 1067 1716 1425 2052 1786 627 936 936 1071 1716 778 850 778 748 1425 1425 1425 1425 1425 1425
    1425 1425 1425 1425 819 819 1716 1716 1716 1188 2048 1585 1561 1503 1700 1399 1399 1681 1714 762 762
    1587 1305 2038 1714 1741 1501 1741 1577 1475 1397 1663 1585 2259 1579 1483 1485 936 748 936 1716
    1024 1024 1382 1466 1214 1466 1389 891 1466 1458 702 702 1362 702 2134 1458 1407 1466 1466 1010 1219
    979 1458 1335 1892 1321 1335 1192 1458 748 1458 1716
    """,
)


@cache
def font(bold: bool) -> FT2Font:
    import matplotlib.ft2font

    name = "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"
    face = matplotlib.ft2font.FT2Font(str(Path(matplotlib.get_data_path(), "fonts", "ttf", name)))
    face.set_size(_EM, 72)
    return face


def measured(letter: str, bold: bool) -> float:
    """A letter's width in ems, from the font's file."""
    from matplotlib.ft2font import LoadFlags

    face = font(bold)
    if not face.get_char_index(ord(letter)):
        return _FOREIGN_WIDTH
    return face.load_char(ord(letter), LoadFlags.NO_HINTING).linearHoriAdvance / 2**16 / _EM


@cache
def _advance(letter: str, bold: bool) -> float:
    if " " <= letter <= "~":
        return int(_ASCII[bold].split()[ord(letter) - ord(" ")]) / _EM
    return measured(letter, bold)


def width(text: str, size: float = 10, bold: bool = False) -> float:
    return size * sum(_advance(letter, bold) for letter in text)


def shortened(text: str, most: int) -> str:
    """Printable text that loses its middle if it is too long: similar names differ at their ends."""
    text = printable(text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[most // 2 - most + 1 :]}"


def wrapped(text: str, letters: int, most_lines: int) -> list[str]:
    return textwrap.wrap(shortened(text, letters * most_lines), letters) or [""]
