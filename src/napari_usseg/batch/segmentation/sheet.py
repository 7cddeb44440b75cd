"""The review sheet: one HTML file of overlays that needs no other file and runs no script."""

from collections.abc import Iterable
from html import escape
from pathlib import Path

from napari_usseg.base.confidence import CHECK_BELOW
from napari_usseg.batch.segmentation.cases import CaseResult

_HEAD = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>napari-usseg review</title>
<style>
body { margin: 1.5rem; background: #16181d; color: #e6e8eb; font: 14px/1.4 system-ui, sans-serif }
h1 { font-size: 1.3rem } h2 { margin: 0; font-size: 1rem; overflow-wrap: anywhere }
main { display: flex; flex-wrap: wrap; gap: .8rem; align-items: flex-start }
article { padding: .6rem; background: #22262e; border-top: 3px solid #22262e; border-radius: 4px }
article.check { border-color: #ff9f0a } article.check b, li b { color: #ff9f0a }
article > * { width: 0; min-width: 100% } article > div { display: flex; gap: 4px; width: auto }
figure { margin: .4rem 0 0 } img { display: block; max-width: 100% }
p { margin: .2rem 0 } figcaption, header p { color: #a9b0bb }
</style></head><body>
"""


def write_sheet(
    path: Path,
    summary: list[str],
    failures: Iterable[tuple[str, str]],
    cards: Iterable[tuple[str, CaseResult]],
    skipped: dict[str, str],
) -> None:
    """Write the summary, the files that failed or were skipped, and a card for each result."""
    with path.open("w", encoding="utf-8", errors="backslashreplace") as page:
        page.write(f"{_HEAD}<header><h1>Outlines to review, least confident first</h1>\n")
        page.writelines(f"<p>{escape(line)}</p>\n" for line in summary)
        page.write(
            "<p>A second colour marks doubtful stretches, and white any reference. "
            "For research, not diagnosis.</p></header>\n<ul>\n"
        )
        page.writelines(
            f"<li><b>{escape(file)}</b>: {escape(why)}</li>\n" for file, why in failures
        )
        page.write("</ul>\n")
        if skipped:
            page.write("<details><summary>Skipped files</summary><ul>\n")
            page.writelines(
                f"<li>{escape(file)}: {escape(why)}</li>\n" for file, why in skipped.items()
            )
            page.write("</ul></details>\n")
        page.write("<main>\n")
        page.writelines(_card(file, result) for file, result in cards)
        page.write("</main></body></html>\n")


def _card(file: str, result: CaseResult) -> str:
    doubted = result.confidence is not None and result.confidence < CHECK_BELOW
    confidence = "" if result.confidence is None else f"confidence {result.confidence:.2f}"
    figures = "".join(
        f'<figure><img alt="overlay" src="data:image/jpeg;base64,{escape(picture)}">'
        f"<figcaption>{escape(caption)}</figcaption></figure>"
        for caption, picture in result.pictures
    )
    return (
        f'<article class="{"check" if doubted else "fine"}"><h2>{escape(file)}</h2>'
        f"<p><b>{confidence}</b></p><div>{figures}</div></article>\n"
    )
