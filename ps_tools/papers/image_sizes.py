"""The sizes of page images, shared by the code that draws them and the models that read them."""

MAX_PIXELS = 1_003_520
# Qwen2.5-VL resizes any image whose sides are not multiples of this.
PATCH = 28
PANEL_SIZE, PANEL_COLUMNS, PANEL_ROWS = (2380, 1512), 5, 2
MAX_ASPECT = 20
PAGE_POINTS = "Page points"
"""The key of the PNG text chunk with a page's size in points. Rounding to whole patches loses the exact shape."""
