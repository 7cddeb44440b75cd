import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from distributed import LocalCluster

from napari_usseg import InputError
from napari_usseg.batch.runs import cluster
from napari_usseg.batch.runs.scheduling import Workers

SEGMENT = "segment images --prompts cases.csv"


def test_a_killed_run_resumes_to_the_same_table(cohort, run):
    for copy in range(6, 30):
        os.link(f"images/echo{copy % 6}.png", f"images/echo{copy}.png")
    table = cohort.loc[[copy % 6 for copy in range(30)]]
    table.assign(name=[f"echo{copy}" for copy in range(30)]).to_csv("cases.csv", index=False)
    run(f"{SEGMENT} -o whole")
    line = [sys.executable, "-m", "napari_usseg.batch", *f"{SEGMENT} -o out --workers 2".split()]
    with subprocess.Popen(line, stderr=subprocess.PIPE) as process:
        while len(list(Path("out/outlines").glob("echo*"))) < 4:
            assert process.poll() is None
            time.sleep(0.005)
        process.kill()
        process.communicate(timeout=60)  # the pipe closes only when no worker is left
    assert not Path("out/results.csv").exists()
    assert "were kept" in run(f"{SEGMENT} -o out")
    for name in ("results.csv", "review.html"):
        assert Path("out", name).read_bytes() == Path("whole", name).read_bytes()
    assert len(list(Path("out/masks").iterdir())) == 30


def test_a_cluster_gives_the_same_table(cohort, run):
    Path("images/echo1.png").write_text("not a picture")
    run(f"{SEGMENT} -o local", status=1)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 2}
    with LocalCluster(n_workers=1, **options) as local:
        run(f"{SEGMENT} -o out --scheduler {local.scheduler_address}", status=1)
        assert local.scheduler.n_tasks >= 6
    assert Path("out/results.csv").read_bytes() == Path("local/results.csv").read_bytes()


@pytest.mark.parametrize("count", [2, None])
def test_an_item_that_kills_its_process_is_the_only_one_lost(count):
    items, reported = ["1", "__import__('os')._exit(1)", "'text'", "1 + 2"], {}
    Workers(count).run(eval, items, reported.__setitem__)
    assert reported == {"1": 1, items[1]: None, "'text'": "text", "1 + 2": 3}


# A scheduler on this machine, with one worker if asked, in a process that lacks the package.
BARE_CLUSTER = """
import asyncio, sys
sys.modules["napari_usseg"] = None
from distributed import Scheduler, Worker

async def main():
    local = {"host": "127.0.0.1", "port": 0, "dashboard_address": "127.0.0.1:0"}
    async with Scheduler(dashboard=False, **local) as scheduler:
        for _ in range(int(sys.argv[1])):
            await Worker(scheduler.address, nthreads=1, **local)
        print(scheduler.address, flush=True)
        await scheduler.finished()

asyncio.run(main())
"""


@pytest.fixture
def bare_cluster():
    """Start such a scheduler; gives its process and address."""
    with ExitStack() as stack:

        def start(workers):
            line = [sys.executable, "-c", BARE_CLUSTER, str(workers)]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            process = stack.enter_context(subprocess.Popen(line, text=True, **pipes))
            stack.callback(process.kill)
            return process, process.stdout.readline().strip()

        yield start


def test_a_scheduler_needs_workers_but_not_the_package(cohort, run, results, bare_cluster):
    _, address = bare_cluster(workers=0)
    line = f"{SEGMENT} -o out --scheduler {address}"
    assert "no workers for 0.3 seconds" in run(f"{line} --wait 0.3", status=2)
    local = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
    worker = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--no-nanny", *local]
    with subprocess.Popen(worker, stderr=subprocess.DEVNULL) as process:
        try:
            run(f"{line} --wait 300")
        finally:
            process.kill()
    assert results().area_mm2.count() == 6


def test_workers_without_the_package_are_named_as_the_cause(cohort, run, bare_cluster):
    _, address = bare_cluster(workers=1)
    output = run(f"{SEGMENT} -o out --scheduler {address}", status=2)
    assert "Install this release on every worker" in output


@pytest.mark.parametrize("how", ["SIGKILL", "SIGTERM", "SIGSTOP"])
def test_a_scheduler_that_dies_or_hangs_ends_the_run(bare_cluster, monkeypatch, how):
    if not hasattr(signal, how):
        pytest.skip(f"this system has no {how}")
    process, address = bare_cluster(workers=1)
    answers = []

    def report(item, answer):
        answers.append(answer)
        monkeypatch.setattr(cluster, "_SILENCE_SECONDS", 1)
        process.send_signal(getattr(signal, how))

    monkeypatch.setattr(cluster, "_IN_FLIGHT", 1)
    with pytest.raises(InputError, match="stopped answering"):
        Workers(scheduler=address).run(abs, range(-1, -1000, -1), report)
    assert answers[0] == 1


def test_help_loads_nothing_heavy():
    code = "import sys, napari_usseg.batch.cli; print(*{'numpy', 'dask'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""
