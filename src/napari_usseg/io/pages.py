"""HTML pages that need no other file, run no script and print well.

Pages are built as element trees, so text is always escaped and never becomes markup.
"""

import base64
import io
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TypeAlias
from xml.etree.ElementTree import Element, tostring

from napari_usseg.base.files import write_bytes
from napari_usseg.base.types import PathLike

if TYPE_CHECKING:
    from PIL.Image import Image

Content: TypeAlias = Element | str | None

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
@page { margin: 14mm }
body { max-width: 58em; margin: 2em auto; padding: 0 1em; color: #1b1f24; background: #fff;
  font: 14px/1.4 system-ui, sans-serif; overflow-wrap: anywhere; print-color-adjust: exact }
h1 { margin: 0; font-size: 1.7em }
h2 { margin: 1.4em 0 .6em; border-bottom: 2px solid #1b1f24; font-size: 1.25em }
h3 { margin: 1em 0 0; font-size: 1.05em }
h1, h2, h3, caption { break-after: avoid }
p { margin: .4em 0 }
table { width: 100%; margin: .8em 0; border-collapse: collapse; font-variant-numeric: tabular-nums }
caption { text-align: left; font-weight: 600 }
th, td { padding: .15em .5em; border-bottom: 1px solid #d5d9de; text-align: left;
  vertical-align: top; overflow-wrap: break-word }
thead th { vertical-align: bottom }
th, dt, figcaption, .note { color: #555d68; font-size: .9em; font-weight: normal }
.facts th { width: 11em }
.facts td { overflow-wrap: anywhere }
dl { display: grid; grid-template-columns: repeat(5, 1fr); gap: .5em; margin: .8em 0 }
dl div { display: flex; flex-direction: column; justify-content: space-between;
  padding: .4em .6em; background: #f1f3f5; border-radius: 4px }
dd { margin: 0; font-size: 1.35em; font-weight: 600 }
dd small { font-size: .7em; font-weight: normal }
.columns { display: grid; grid-template-columns: 1fr 1fr; gap: .6em 1.2em; margin: .6em 0 }
figure { margin: 0 }
img { display: block; width: 100%; height: 20em; object-fit: contain; background: #000 }
svg { display: block; width: 100%; font-size: 11px }
.problem { padding: .4em .7em; border-left: 4px solid #c2410c; background: #fff4ec }
figure, tr, dl, .facts, .problem { break-inside: avoid }
@media print { body { max-width: none; margin: 0; padding: 0; font-size: 9pt } }
@media screen and (max-width: 40em) {
  .columns { grid-template-columns: 1fr } dl { grid-template-columns: 1fr 1fr }
  table { display: block; overflow-x: auto } }
"""


def element(tag: str, *contents: Content, **attributes: object) -> Element:
    """An element with text and children. `class_` and `stroke_width` lose or change their `_`."""
    named = {name.rstrip("_").replace("_", "-"): str(value) for name, value in attributes.items()}
    parent = Element(tag, named)
    for content in contents:
        if isinstance(content, Element):
            parent.append(content)
        elif content and len(parent):
            parent[-1].tail = (parent[-1].tail or "") + content
        elif content:
            parent.text = (parent.text or "") + content
    return parent


def table(caption: str, headings: Sequence[str], rows: Iterable[Sequence[Content]]) -> Element:
    """A table whose headings repeat on each printed page."""
    head = element("tr", *(element("th", heading) for heading in headings))
    body = (element("tr", *(element("td", cell) for cell in row)) for row in rows)
    parts = element("caption", caption), element("thead", head), element("tbody", *body)
    return element("table", *parts)


def facts(caption: str, values: dict[str, str | None]) -> Element:
    """A table of names and their values. Those without a value are left out."""
    rows = (
        element("tr", element("th", name), element("td", value))
        for name, value in values.items()
        if value
    )
    return element("table", element("caption", caption), *rows, class_="facts")


def figure(shown: Element, caption: str) -> Element:
    """A picture or chart over its caption."""
    return element("figure", shown, element("figcaption", caption))


def columns(figures: Iterable[Element]) -> Element:
    """Figures, two in a row."""
    return element("div", *figures, class_="columns")


def picture(image: "Image", description: str) -> Element:
    """An image that is held in the page."""
    image.save(jpeg := io.BytesIO(), "JPEG", quality=88, subsampling=0)
    source = f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
    return element("img", src=source, alt=description)


def write_page(path: PathLike, title: str, contents: Iterable[Content]) -> None:
    """Write a page with a heading of `title`."""
    head = element(
        "head",
        element("meta", charset="utf-8"),
        element("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        element("title", title),
        element("style", _STYLE),
    )
    page = element("html", head, element("body", element("h1", title), *contents), lang="en")
    text = f"<!doctype html>\n{tostring(page, encoding='unicode', method='html')}\n"
    write_bytes(path, text.encode(errors="backslashreplace"))
