"""Measured tables in the docs. A page marks each one's place with <!-- NAME --> and <!-- end -->."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"


def markdown(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (head, ["---"] * len(head), *rows))


def fill(page: str, name: str, text: str) -> None:
    place = rf"(?<=<!-- {name} -->).*?(?=<!-- end -->)"
    filled, found = re.subn(place, lambda _: f"\n\n{text}\n\n", (DOCS / page).read_text(), count=1, flags=re.DOTALL)
    if not found:
        raise SystemExit(f"docs/{page} marks no place for {name}.")
    (DOCS / page).write_text(filled)
