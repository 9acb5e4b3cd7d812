"""The colours, sizes and spacings of both windows and the dashboard. Nothing here needs Qt.

Colour carries meaning and little else has any. It never carries it alone: a word, an icon or a line style
says the same. Every colour of text has a contrast of at least 4.5 to 1 on CHROME and RAISED.
"""

# Surfaces, from the back to the front
BLACK = "#000000"
"""Behind images."""
FIELD = "#0c0d0f"
CHROME = "#141619"
RAISED = "#22262b"
EDGE = "#363b42"

# Text
TEXT = "#c9cdd2"
DIM = "#8d949c"
DISABLED = "#5c626a"

# Meanings. Each has a dark twin, to fill the area behind it.
ACCENT, ACCENT_DARK = "#4fb3c9", "#17343c"
"""What is selected, and the obvious next step."""
CLEAR, CLEAR_DARK = "#6cc08b", "#183526"
"""Done, or no more images today."""
WARNING, WARNING_DARK = "#e0a458", "#3d2d16"
"""Someone must act: an order, a line that is down, a failure."""
URGENT, URGENT_DARK = "#ff7b72", "#4a1a1a"
"""Someone must act now: work-up, a symptom, an overdue patient."""

# Marks on images
FINDING = "#ffe066"
"""The reader's, in solid lines."""
CAD = "#b79cff"
"""CAD's, in dashed lines."""

# Spacings and sizes, in pixels at a scale of one
GAP_SMALL, GAP, GAP_LARGE, GAP_SECTION = 4, 8, 16, 24
RADIUS = 4
ICON = 20
TARGET = 32
"""The least height of a control."""
TARGET_LARGE = 44
"""For a technologist who is with a patient."""

# Type, in points at a scale of one
SMALL_PT, BODY_PT, TITLE_PT, HEADLINE_PT = 9, 10, 15, 22

_PLAIN_HEIGHT = 1200  # up to this many pixels, a monitor's pixels are about the size that fonts assume


def scale_for(height_px: int) -> float:
    """Return how much to enlarge text and controls in a window of this height: 1 on a laptop, 1.75 at 2560."""
    return min(2.0, max(1.0, round(4 * (height_px / _PLAIN_HEIGHT) ** 0.75) / 4))


def css_variables() -> str:
    """Return the whole set as a style sheet's custom properties, such as `--accent-dark` and `--gap`."""
    lines = []
    for name, value in globals().items():
        if name.isupper() and not name.startswith("_"):
            unit = "" if isinstance(value, str) else "pt" if name.endswith("_PT") else "px"
            lines.append(f"  --{name.lower().replace('_', '-')}: {value}{unit};")
    return "\n".join([":root {", *lines, "}", ""])
