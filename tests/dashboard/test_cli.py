import subprocess
import sys

from browser_driver import SPECREC_COMMAND


def test_notebooks_command_keeps_existing_files(tmp_path):
    subprocess.run([*SPECREC_COMMAND, "notebooks", tmp_path], check=True)
    first, *others = sorted(tmp_path.glob("*.ipynb"))
    first.write_text("my notes")
    others[0].unlink()
    subprocess.run([*SPECREC_COMMAND, "notebooks", tmp_path], check=True)
    assert first.read_text() == "my notes"
    assert len(list(tmp_path.glob("*.ipynb"))) == 7


def test_cli_import_loads_neither_panel_nor_xarray():
    script = "import sys, specrec_dashboard.cli.main; print({'panel', 'xarray'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
