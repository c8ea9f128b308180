"""A forked job behaves as a new interpreter does, and any doubt falls back to one."""

import json
import os
import resource
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from tests.support.helpers import run_module
from tests.support.processes import wait_until
from ttsgauge import bundled
from ttsgauge.cache import source_hash
from ttsgauge.workflow.forking import client, launcher, preloading
from ttsgauge.workflow.forking.launcher import JobLauncher
from ttsgauge.workflow.forking.preloading import StepJob

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="jobs are forked only on Linux"),
]

REPORT_STATE = """
import json, os, random, sys, tempfile, numpy, threadpoolctl
print(json.dumps({
    "directory": os.getcwd(),
    "environment": dict(os.environ),
    "temp_directory": tempfile.gettempdir(),
    "blas_threads": [pool["num_threads"] for pool in threadpoolctl.threadpool_info()],
    "random": [random.random(), numpy.random.random()],
    "descriptor_count": len(os.listdir("/proc/self/fd")),
    "process_group": os.getpgrp(),
}))
"""
WAIT_FOR_END = "import os, time\nwhile not os.path.exists('end'): time.sleep(0.01)"
SLEEP = "import time; time.sleep(120)"


@dataclass(frozen=True)
class ModuleJob(StepJob):
    """A job that needs `modules`, in place of a step's."""

    step: str = "test"
    libraries: tuple[str, ...] = ()
    thread_count: int = 1
    modules: tuple[str, ...] = ()

    def list_modules(self):
        return list(self.modules)


@pytest.fixture
def start_launcher(tmp_path, monkeypatch):
    """A factory of launchers whose servers import only what is requested, also from `tmp_path`."""
    monkeypatch.setattr(launcher, "list_default_modules", list)
    monkeypatch.setattr(launcher, "COMMON_MODULES", ())
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}:{bundled.PACKAGE.parent}")
    monkeypatch.chdir(tmp_path)
    launchers = []

    def start():
        launchers.append(JobLauncher())
        return launchers[-1]

    yield start
    for job_launcher in launchers:
        job_launcher.stop()


def fork_source(job_launcher, source, tmpdir=None, **job_fields):
    Path("script.py").write_text(source)
    return job_launcher.fork_job(ModuleJob(**job_fields), "script.py", tmpdir)


def run_source(job_launcher, source, **options):
    return fork_source(job_launcher, source, **options).wait_for_exit(lambda: None)


def has_exited(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_each_job_has_its_own_state(start_launcher, tmp_path, monkeypatch, capfd):
    monkeypatch.delenv("KMP_DUPLICATE_LIB_OK", raising=False)
    monkeypatch.setenv("TTSGAUGE_REMOVED", "1")
    job_launcher = start_launcher()
    monkeypatch.delenv("TTSGAUGE_REMOVED")
    monkeypatch.setenv("TTSGAUGE_ADDED", "2")
    states, cpu_count = [], os.process_cpu_count()
    for thread_count in (cpu_count + 1, 1):
        directory = tmp_path / str(thread_count)
        directory.mkdir()
        monkeypatch.chdir(directory)
        modules = ("numpy.random", "tempfile:gettempdir")
        options = {"thread_count": thread_count, "tmpdir": str(directory), "modules": modules}
        assert run_source(job_launcher, REPORT_STATE, **options).exit_status == 0
        state = json.loads(capfd.readouterr().out)
        assert state["directory"] == state["temp_directory"] == str(directory)
        assert state["blas_threads"] == [min(thread_count, cpu_count)]
        assert state["environment"]["MKL_NUM_THREADS"] == str(thread_count)
        assert state["environment"]["TTSGAUGE_ADDED"] == "2"
        server_variables = {"TTSGAUGE_REMOVED", "JE_ARROW_MALLOC_CONF", "KMP_DUPLICATE_LIB_OK"}
        assert not state["environment"].keys() & server_variables
        assert state["descriptor_count"] == 4  # the standard streams, and that of the listing
        assert state["process_group"] == os.getpgrp()  # so that Ctrl-C and Ctrl-Z reach it
        states.append(state)
    assert len({number for state in states for number in state["random"]}) == 4


def test_reports_the_exit_status_as_python_does(start_launcher, capfd):
    job_launcher = start_launcher()
    for source, expected_status, expected_output in [
        ("import atexit; atexit.register(print, 'handler')", 0, "handler"),
        ("import threading; threading.Timer(0.05, print, ['thread']).start()", 0, "thread"),
        ("import ctypes; ctypes.CDLL(None).printf(b'native')", 0, "native"),
        ("raise SystemExit(4)", 4, ""),
        ("raise SystemExit('message')", 1, "message"),
        ("1 / 0", 1, "ZeroDivisionError"),
        ("import sys; sys.excepthook = lambda *_: sys.exit(3); 1 / 0", 3, ""),
        ("import os; os.kill(os.getpid(), 9)", -signal.SIGKILL, ""),
    ]:
        assert run_source(job_launcher, source).exit_status == expected_status, source
        assert expected_output in "".join(capfd.readouterr())


def test_reports_the_resource_usage(start_launcher):
    source = "import time\ndata = b'x' * 2**27\nwhile time.process_time() < 0.2: pass"
    outcome = run_source(start_launcher(), source)
    assert 0.19 < outcome.cpu_seconds < 2
    assert 2**27 < outcome.max_rss_bytes < 2**28


@pytest.mark.parametrize(
    "module_source",
    ["1 / 0", "import threading; threading.Thread(target=threading.Event().wait).start()"],
)
def test_unsafe_import_stops_forking_but_not_a_running_job(start_launcher, module_source):
    Path("unsafe.py").write_text(module_source)
    job_launcher = start_launcher()
    source = f"open('started', 'w')\n{WAIT_FOR_END}"
    running_job = fork_source(job_launcher, source)
    wait_until(Path("started").exists)
    assert fork_source(job_launcher, "", modules=("unsafe",)) is None
    assert fork_source(job_launcher, "") is None
    Path("end").touch()
    assert running_job.wait_for_exit(lambda: None).exit_status == 0


def test_job_that_timed_out_never_starts_late(start_launcher, monkeypatch):
    Path("slow.py").write_text(WAIT_FOR_END)
    monkeypatch.setattr(client, "REPLY_TIMEOUT_SECONDS", 0.1)
    job_launcher = start_launcher()
    assert fork_source(job_launcher, "open('started', 'w')", modules=("slow",)) is None
    Path("end").touch()
    wait_until(lambda: has_exited(job_launcher._process.pid))
    assert not Path("started").exists()


def test_torch_job_waits_for_imports_in_another_server(start_launcher):
    Path("slow.py").write_text(WAIT_FOR_END)
    job_launcher = start_launcher()
    job_launcher.preload_jobs([ModuleJob(libraries=("torch",), modules=("slow",))])
    assert run_source(job_launcher, "open('end', 'w')").exit_status == 0
    source = "import sys; assert 'slow' in sys.modules"
    assert (
        run_source(job_launcher, source, libraries=("torch",), modules=("slow",)).exit_status == 0
    )


def test_timed_job_is_not_forked_and_no_import_runs_beside_it(start_launcher):
    Path("first.py").write_text(
        "import time; open('start', 'w'); time.sleep(0.3); open('end', 'w')"
    )
    Path("second.py").touch()
    job_launcher = start_launcher()
    job_launcher.preload_jobs([ModuleJob(modules=("first", "second"))])
    wait_until(Path("start").exists)
    assert fork_source(job_launcher, "", step="time_vendors") is None
    assert Path("end").exists()
    assert (
        run_source(job_launcher, "import sys; sys.exit('second' in sys.modules)").exit_status == 0
    )


def test_changed_code_or_environment_stops_forking(start_launcher, tmp_path, monkeypatch):
    code_file = tmp_path / "code.txt"
    code_file.touch()
    monkeypatch.setattr(source_hash, "list_code_files", lambda: [code_file])
    job_launcher = start_launcher()
    with monkeypatch.context() as patch:
        patch.setenv("HF_HOME", "elsewhere")
        assert fork_source(job_launcher, "") is None
    assert run_source(job_launcher, "").exit_status == 0
    code_file.write_text("changed")
    assert fork_source(job_launcher, "") is None


def test_changed_umask_or_resource_limit_stops_forking(start_launcher):
    job_launcher = start_launcher()
    initial_umask = os.umask(0o057)
    try:
        assert fork_source(job_launcher, "") is None
    finally:
        os.umask(initial_umask)
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft_limit - 1, hard_limit))
    try:
        assert fork_source(job_launcher, "") is None
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft_limit, hard_limit))
    assert run_source(job_launcher, "").exit_status == 0


@pytest.mark.parametrize(("name", "value"), [("TTSGAUGE_FORK", "0"), ("BASH_ENV", "/dev/null")])
def test_variable_prevents_the_start_of_a_server(monkeypatch, name, value):
    monkeypatch.setattr(launcher, "_launcher", None)
    monkeypatch.setenv(name, value)
    assert launcher.start_launcher() is None


def test_job_ends_with_its_supervisor_and_with_its_connection(start_launcher):
    job_launcher = start_launcher()
    job = fork_source(job_launcher, SLEEP)
    psutil.Process(job.pid).parent().kill()
    assert job.wait_for_exit(lambda: None).exit_status == -signal.SIGKILL
    wait_until(lambda: has_exited(job.pid), timeout=30)

    job = fork_source(job_launcher, SLEEP)
    job._connection.close()  # as at the scheduler's exit
    wait_until(lambda: has_exited(job.pid), timeout=30)


def test_every_step_can_be_preloaded_without_a_thread(tmp_path):
    """Otherwise its jobs, and all later ones, would silently be slow."""
    assert {*preloading._STEP_MODULES, *preloading._TIMED_STEPS} <= {
        path.stem for path in bundled.STEPS.glob("*.py")
    }
    (tmp_path / "preload.py").write_text(
        "from ttsgauge.bundled import STEPS\n"
        "from ttsgauge.workflow.forking import preloading, server\n"
        "for path in STEPS.glob('*.py'):\n"
        "    job = preloading.StepJob(path.stem, tuple(preloading._LIBRARY_MODULES), 1, 'piper')\n"
        "    server.import_modules(job.list_modules())\n"
    )
    # The tests' fork server has imported some of these, and its forks would lack their threads.
    environment = launcher.SINGLE_THREAD_VARIABLES
    run_module("preload", cwd=tmp_path, environment=environment, uses_fork_server=False)
