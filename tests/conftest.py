import pytest
from hypothesis import HealthCheck, settings

from pyexport import cli

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


@pytest.fixture(params=["icarus", "verilator"])
def target(request):
    return request.param


@pytest.fixture
def command(capfd):
    """Runs the command line in this process. Returns its exit code, output and errors."""

    def run(*arguments):
        capfd.readouterr()
        code = cli.run([str(argument) for argument in arguments])
        return (code, *capfd.readouterr())

    return run


@pytest.fixture
def refused(command):
    """Runs a command that must exit 2 with one line, and returns that line."""

    def run(*arguments):
        code, _, errors = command(*arguments)
        assert code == 2, errors
        assert errors.startswith("error: ")
        assert errors.count("\n") == 1, errors
        return errors

    return run
