"""Renders a Vega-Lite spec as PNG, SVG or a self-contained HTML page."""

import base64
import hashlib
import json
from collections.abc import Callable
from html import escape
from pathlib import Path
from typing import Any

from tunebase._display.charts import asset
from tunebase._model.errors import TunebaseError
from tunebase._model.records import JsonObject

_PAGE_STYLE = """
:root { color-scheme: light dark; font-family: system-ui, sans-serif; }
body { max-width: 75rem; margin: 1rem auto; padding: 0 1rem; }
"""


def renderer_for(path: Path) -> Callable[[JsonObject], bytes]:
    """The function that renders a spec for this path. A bad path fails here, before any data is read."""
    render = {".html": _html, ".png": _png, ".svg": _svg}.get(path.suffix.lower())
    if render is None:
        raise TunebaseError(f"--out must end in .html, .png or .svg, and {path} does not.")
    if not path.parent.is_dir():
        raise TunebaseError(f"There is no folder {path.parent}.")
    try:
        import vl_convert
    except ImportError:
        raise TunebaseError("Plots need one more package: pip install vl-convert-python") from None

    def rendered(spec: JsonObject) -> bytes:
        try:
            return render(vl_convert, spec)
        except ValueError as error:
            reason = " ".join(str(error).split())[:300]
            raise TunebaseError(f"The figure could not be drawn: {reason}") from None

    return rendered


def _png(converter: Any, spec: JsonObject) -> bytes:
    return bytes(converter.vegalite_to_png(spec, scale=2, allowed_base_urls=[]))


def _svg(converter: Any, spec: JsonObject) -> bytes:
    return str(converter.vegalite_to_svg(spec, allowed_base_urls=[])).encode()


def _html(converter: Any, spec: JsonObject) -> bytes:
    style = _PAGE_STYLE + asset("chart.css")
    scripts = [converter.javascript_bundle().replace("</script", r"<\/script"), asset("chart.js")]
    policy = f"default-src 'none'; style-src {_hash(style)}; script-src {' '.join(map(_hash, scripts))}"
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(spec["title"]["text"])}</title>
<style>{style}</style>
<figure class="chart" aria-busy="true" data-spec="{escape(json.dumps(spec))}">
<div class="chart-view"></div>
<p class="chart-status" role="status"></p>
<figcaption>{escape(spec["description"])}</figcaption>
</figure>
<script type="module">{scripts[0]}</script>
<script type="module">{scripts[1]}</script>
</html>
""".encode()


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
