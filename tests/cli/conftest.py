import pytest
from click.testing import CliRunner

from jaxct.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs `jaxct` in tmp_path. An exception that would print a traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def invoke(line, *, status=0):
        result = CliRunner().invoke(main, line, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return invoke
