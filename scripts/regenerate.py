"""Rewrite generated/ and the README's picture, so that a change to a back end shows as a C diff.

generated/ holds three single trees, which CMakeLists.txt builds. Its folders hold a small
scikit-learn forest and a small XGBoost booster, both fitted on the Wisconsin biopsies, in every
back end and layout.
"""

import sys
from pathlib import Path

import treec
from treec import explain
from treec.codegen.options import LAYOUTS

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "examples"))

from thesis import fit_trees  # noqa: E402

BUILDS = {
    **{f"host-{backend}": {"backend": backend} for backend in ("branches", "batch", "tables")},
    **{f"cortex-m0-{layout}": {"cpu": "cortex-m0", "layout": layout} for layout in LAYOUTS},
}


def regenerate(folder: Path) -> None:
    for name, tree in fit_trees().items():
        treec.emit(tree, folder, name=name, self_test=True)
    for model in sorted(ROOT.glob("examples/models/*.json")):
        for build, options in BUILDS.items():
            treec.emit(model, folder / build, **options)


if __name__ == "__main__":
    regenerate(ROOT / "generated")
    picture = explain.svg(fit_trees()["cart"].to_ir())
    (ROOT / "docs/cart.svg").write_text(picture, encoding="utf-8")
