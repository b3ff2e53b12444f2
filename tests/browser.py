"""What headless Chromium makes of a page."""

import html
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

# Markup, a template, TeX, terminal markup, a path and another script: each must come back as typed.
HOSTILE_NAMES = [
    '"><script>document.title="ran"</script>',
    "<img src=x onerror=alert(1)>{{ 7 * 7 }}",
    r"$\frac{a$ [bold]../up",
    "自動車",
]

_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# The reports allow no scripts, so a page around them does the looking.
_LOOK = """
function look(frame) {
  const page = frame.contentDocument;
  document.querySelector("pre").textContent = JSON.stringify({
    text: page.body.innerText,
    tags: [...new Set([...page.querySelectorAll("*")].map(element => element.localName))],
    loaded: [...page.images].map(image => image.complete && image.naturalWidth > 0),
    addresses: [...page.querySelectorAll("[src], [href]")]
      .map(element => (element.getAttribute("src") ?? element.getAttribute("href")).slice(0, 20)),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  });
}
"""


def render(path: Path, width: int = 375) -> dict:
    """The page's `text`, its `tags`, which images `loaded`, its `addresses` and its sideways `overflow`."""
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if chromium is None:
        pytest.skip("needs chromium on PATH")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    content = html.escape(path.read_text(encoding="utf-8"))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        outer = Path(folder, "outer.html")
        outer.write_text(
            f'<!doctype html><meta charset="utf-8"><pre></pre><script>{_LOOK}</script>'
            f'<iframe width="{width}" height="800" onload="look(this)" srcdoc="{content}"></iframe>',
            encoding="utf-8",
        )
        command = [chromium, *_FLAGS, *as_root, f"--user-data-dir={folder}/profile", "--dump-dom"]
        done = subprocess.run([*command, outer.as_uri()], capture_output=True, encoding="utf-8", timeout=120)
    found = re.search(r"<pre>(.+?)</pre>", done.stdout, re.DOTALL)
    assert found, done.stderr
    return json.loads(html.unescape(found[1]))


def check_report(path: Path, names: list[str], n_images: int) -> str:
    """Assert that a report is whole, self-contained, fits a phone and shows these names. Returns its text."""
    page = render(path)
    assert "script" not in page["tags"]
    assert page["loaded"] == [True] * n_images
    assert all(address.startswith(("data:", "#")) for address in page["addresses"])
    assert page["overflow"] == 0
    assert [name for name in names if name not in page["text"]] == []
    return page["text"]
