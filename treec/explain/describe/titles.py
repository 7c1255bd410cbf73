"""What people call a column and its values: their titles, where the source has them."""

from treec.ir import Input, Label, Output
from treec.wording import printable


def column_title(column: Input | Output) -> str:
    """The title and then the name, which options and tables go by: "Age in years (Q2)"."""
    if column.title in ("", column.name):
        return printable(column.name)
    return printable(f"{column.title} ({column.name})" if column.name else column.title)


def value_titles(column: Input | Output) -> tuple[Label, ...]:
    """Each category or class by its title. Where titles repeat, the value follows."""
    values = column.categories if isinstance(column, Input) else column.labels
    known = dict(column.value_titles)
    titles = [known.get(value, value) for value in values]
    if len(set(titles)) == len(titles):
        return tuple(titles)
    return tuple(f"{known[x]} ({printable(x)})" if x in known else x for x in values)
