"""The one Jinja environment."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import jinja2

# A wheel has the templates inside the package, and a checkout has them beside it.
_PACKAGE = Path(__file__).resolve().parent
TEMPLATES = (_PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent) / "templates"


@functools.cache
def _environment() -> "jinja2.Environment":
    import jinja2  # which a model whose build is cached does not wait for

    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        undefined=jinja2.StrictUndefined,
        autoescape=jinja2.select_autoescape(["html.j2", "svg.j2"]),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )


def render(template: str, /, **plan: Any) -> str:
    return _environment().get_template(template).render(plan)
