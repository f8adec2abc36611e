import os
import subprocess
import sys

import numba.core.caching
import numpy as np

from crewlog.compiled import compiled


def test_a_function_compiles_where_no_folder_can_be_written(monkeypatch):
    def refuse(*args, **options):
        raise PermissionError("read-only file system")

    monkeypatch.setattr(numba.core.caching.os, "makedirs", refuse)

    @compiled
    def double(x):
        return 2 * x

    assert double(np.int64(21)) == 42
    assert double.stats.cache_path is None


FIT_IN_A_THREAD = """
import threading

import numpy as np
from numba.core import event

from crewlog.mdrs.fitting import fit_oracle
from crewlog.mdrs.oracle import Observations
from crewlog.mdrs.signature import Signature
from crewlog.mdrs.training import kernels

atoms = np.random.default_rng(0).integers(20, size=(700, 3), dtype=np.int32)
seen = Observations(Signature("link", ("a", "a", "a")), atoms, np.full(700, np.nan))
with event.install_recorder("numba:compile") as compilations:
    for method in ("poisson", "hals"):
        thread = threading.Thread(target=lambda: fit_oracle([seen], {"a": 20}, method=method))
        thread.start()
        thread.join()
print(len(compilations.buffer), len(kernels.add_excess.signatures), len(kernels.entries.signatures))
"""


def test_a_fit_in_the_background_leaves_compiling_to_another_process(tmp_path):
    """The compiler catches warnings, those of the host program's threads too."""
    empty_cache = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", FIT_IN_A_THREAD], env=empty_cache)
    assert printed.split() == [b"0", b"1", b"1"]
