from pathlib import Path

import pytest

from livefactors.cli.groups import GROUPS
from livefactors.settings import variable


@pytest.fixture(scope="session")
def deploy():
    return Path(__file__).parents[2] / "deploy"


@pytest.fixture(scope="session")
def check_variables():
    """Fails unless each LIVEFACTORS_ variable names a setting and holds a value that it takes."""
    known = {
        variable(name): (group, name)
        for groups in GROUPS.values()
        for group in groups
        for name in group.__struct_fields__
    }

    def check(variables):
        assert variables
        for key, value in variables.items():
            group, name = known[key]
            is_list = isinstance(getattr(group(), name), tuple)
            group.read({name: value.split(",") if is_list else value})

    return check
