"""Rewrite generated/, which holds the thesis's three classifiers, and the README's picture."""

import sys
from pathlib import Path

import treec
from treec import explain

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "examples"))

from thesis import fit_trees  # noqa: E402


def regenerate(folder: Path) -> None:
    for name, tree in fit_trees().items():
        treec.emit(tree, folder, name=name, self_test=True)


if __name__ == "__main__":
    regenerate(ROOT / "generated")
    picture = explain.svg(fit_trees()["cart"].to_ir())
    (ROOT / "docs/cart.svg").write_text(picture, encoding="utf-8")
