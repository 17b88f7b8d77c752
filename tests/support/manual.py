"""The examples in the docs."""

import re
from pathlib import Path

REFERENCE = Path(__file__).parents[2] / "docs" / "reference"


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def reference_blocks(page, language):
    return blocks((REFERENCE / page).read_text(), language)
