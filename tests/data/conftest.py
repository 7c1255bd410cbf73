import pytest

from treec.errors import naming_flags


@pytest.fixture(autouse=True)
def as_a_command():
    """These tests read files as the commands do, whose messages name flags."""
    with naming_flags():
        yield
