import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
os.environ.setdefault("COLUMNS", "80")
# The tests fill the cores already, and start a thousand processes. So a search has one worker unless a test asks for
# more, and the processes share their bytecode.
os.environ["LOKY_MAX_CPU_COUNT"] = "1"
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    """Each test works in a folder of its own."""
    monkeypatch.chdir(tmp_path)
