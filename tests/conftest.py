import os
import time
from pathlib import Path

import pytest

DATA = Path(os.environ.get("CREWLOG_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))

# A new KB takes the machine's time zone.
os.environ["TZ"] = "UTC"
time.tzset()


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which is not part of the project. CI must have it."""
    if not DATA.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "the public data sets are not beside this checkout"
        )
    return DATA


@pytest.fixture
def write(tmp_path):
    """Writes a file in the test's folder, and gives its path."""

    def write(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write
