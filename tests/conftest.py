import os
import shutil

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "needs(*programs): system programs that a user's machine may lack")


def pytest_runtest_setup(item):
    needed = [program for marker in item.iter_markers("needs") for program in marker.args]
    if missing := [program for program in needed if not shutil.which(program)]:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"needs {', '.join(missing)}; add it with `sudo make system-packages`")
