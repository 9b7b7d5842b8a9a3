import pytest
from hypothesis import HealthCheck, settings

from midtone.cli import main

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Run `midtone` in the test's folder; returns the status, standard output and standard error."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main.run([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run
