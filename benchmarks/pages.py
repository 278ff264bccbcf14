"""Time and memory of page images, as ratios in the same run. Linux, for `taskset`."""

import json
import tempfile
from itertools import cycle, islice
from pathlib import Path
from shlex import join, quote

from harness import data_folder, median_seconds, peak_megabytes, pipe, report

# The same pages at the same size, with the same encoder and level.
RASTERIZE = """
import io, json, pymupdf, sys
for path, numbers, width, height in json.load(open(sys.argv[1])):
    for page in map(pymupdf.open(path).load_page, numbers):
        pixels = page.get_pixmap(matrix=pymupdf.Matrix(width / page.rect.width, height / page.rect.height))
        pixels.pil_image().save(io.BytesIO(), "PNG", compress_level=3)
"""


def time_pages(paths: list[str], scratch: Path) -> None:
    from PIL import Image

    listing = []
    for record in pipe(["ps-render", *paths, "--view", "pages", "--out-dir", scratch / "sizes"]):
        covers = sum(region["kind"] == "cover" for region in record["removed"])
        numbers = list(range(covers, covers + len(record["pages"])))
        listing.append([record["pdf"], numbers, *Image.open(record["pages"][0]).size])
    (scratch / "pages.json").write_text(json.dumps(listing))
    out = quote(str(scratch / "out"))
    pages = f"ps-render -q {join(paths)} --view pages --out-dir {out}"
    commands = {
        "one core": f"rm -rf {out}; taskset -c 0 {pages}",
        "two cores": f"rm -rf {out}; taskset -c 0,1 {pages}",
        "again": pages,
        "text": f"taskset -c 0 ps-render -q {join(paths)}",
        "rasterize": "taskset -c 0 " + join(["python", "-c", RASTERIZE, str(scratch / "pages.json")]),
    }
    seconds = median_seconds(commands, 3)
    each = f"{seconds['one core'] / len(paths):.2f} s a paper, {len(paths)} papers"
    report(
        "pages / (rasterizing + text view)",
        seconds["one core"] / (seconds["rasterize"] + seconds["text"]),
        most=1.3,
        note=each,
    )
    report("pages, one core / two cores", seconds["one core"] / seconds["two cores"], least=1.7)
    report("pages, first run / second run", seconds["two cores"] / seconds["again"])


def memory(paths: list[str], scratch: Path) -> None:
    peaks = []
    for count in (50, 500):
        # Different authors make each copy a new entry in the cache.
        records = [{"pdf": path, "authors": [f"Copy N{n}"]} for n, path in enumerate(islice(cycle(paths), count))]
        (scratch / "records.json").write_text(json.dumps(records))
        out = scratch / f"memory-{count}"
        peaks.append(peak_megabytes(["ps-render", "-q", scratch / "records.json", "--view", "pages", "--out-dir", out]))
    report("pages, peak memory, 500 / 50 papers", peaks[1] / peaks[0], most=1.2, note=f"{peaks[1]:.0f} MB")


def main() -> None:
    paths = [str(path) for path in sorted((data_folder() / "papers").glob("*.pdf")) if path.name != "p89.pdf"][::3]
    with tempfile.TemporaryDirectory() as folder:
        time_pages(paths, Path(folder))
        memory(paths, Path(folder))


if __name__ == "__main__":
    main()
