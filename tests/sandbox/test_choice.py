import pytest

from contractbench.contracts.clock import ClockKind
from contractbench.errors import UsageError
from contractbench.sandbox import Backend, check_machine, choice, choose_backend, choose_clock
from contractbench.sandbox.backends import docker, runtime_files
from tests.support.sandboxes import change_the_guests_python


@pytest.fixture
def bare_machine(tmp_path, monkeypatch):
    """No compiler, no container engine, and a bwrap that fails without a word."""
    (tmp_path / "bwrap").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CONTRACTBENCH_CACHE_DIR", str(tmp_path / "cache"))
    caches = [choice._check_once, choice._notice, docker.engine, runtime_files.shim, runtime_files.folder]
    for cached in caches:
        cached.cache_clear()
    yield
    for cached in caches:
        cached.cache_clear()


@pytest.mark.needs("bwrap", "cc")
def test_auto_is_bwrap_on_the_virtual_clock():
    assert choose_backend("auto", trusted=False) is Backend.BWRAP
    assert choose_clock(ClockKind.VIRTUAL, Backend.BWRAP) is ClockKind.VIRTUAL


def test_a_model_never_runs_unisolated_unless_asked(bare_machine):
    with pytest.raises(UsageError, match=r"(?s)exit status 1.*bubblewrap.*AppArmor.*Podman.*--sandbox local"):
        choose_backend("auto", trusted=False)
    with pytest.raises(UsageError, match="--sandbox local"):
        choose_backend("auto", trusted=False, containers=False)
    with pytest.raises(UsageError, match="exit status 1"):
        choose_backend("bwrap", trusted=True)
    assert choose_backend("local", trusted=False) is Backend.LOCAL


def test_trusted_commands_fall_back_with_one_notice_each(bare_machine, caplog):
    for _ in range(2):
        assert choose_backend("auto", trusted=True) is Backend.LOCAL
        assert choose_clock(ClockKind.VIRTUAL, Backend.LOCAL) is ClockKind.WALL
    isolation, clock = caplog.messages
    assert "without isolation" in isolation
    assert "no C compiler" in clock


def test_every_failed_checkup_has_advice(bare_machine):
    failed = {probe.name: probe.advice for probe in check_machine() if not probe.ok}
    assert {"bwrap", "docker", "virtual clock"} <= failed.keys()
    assert all(failed.values())


@pytest.mark.needs("bwrap", "cc")
@pytest.mark.parametrize("backend", ["bwrap", "local"])
@pytest.mark.parametrize(
    ("lack", "finding"),
    [
        ("del posix.posix_spawn", "no attribute 'posix_spawn'"),
        ("posix.posix_spawn = lambda *_, **__: posix.stat('/absent')", "bash could not be started: No such"),
    ],
)
def test_a_guest_that_starts_but_can_run_no_command_is_found(backend, lack, finding, monkeypatch):
    monkeypatch.setattr(choice, "_check_once", choice._check_once.__wrapped__)
    assert choose_backend(backend, trusted=True) == backend
    change_the_guests_python(monkeypatch, lack)
    with pytest.raises(UsageError, match=finding):
        choose_backend(backend, trusted=True)


def test_a_misspelt_backend_gets_the_nearest():
    with pytest.raises(UsageError, match="Did you mean 'docker'"):
        choose_backend("doker", trusted=True)
