import subprocess
import sys

import pytest

from adaloc.folders import PACKAGE

PROGRAM = """import adaloc
adaloc.KNNLocalizer(k=3)
adaloc.Localiser()
adaloc.KNNLocalizer(k="3")
adaloc.load_dataset("office")[0].lables
"""


def test_mypy_checks_a_users_calls(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "program.py").write_text(PROGRAM)
    # Other libraries' types would only make this slow.
    (tmp_path / "mypy.ini").write_text(
        f"[mypy]\nmypy_path = {PACKAGE.parent}\nno_site_packages = True\nignore_missing_imports = True\n"
        "follow_imports = silent\ncache_dir = cache\n"
    )
    run = subprocess.run(
        [sys.executable, "-m", "mypy", "program.py"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
    )
    assert [line.split(":")[1] for line in run.stdout.splitlines() if "error:" in line] == ["3", "4", "5"]
