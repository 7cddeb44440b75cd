import os
import subprocess
import sys
import time
from pathlib import Path

from distributed import LocalCluster

from napari_usseg.batch.scheduling import run_locally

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
    with LocalCluster(n_workers=1, **options) as cluster:
        run(f"{SEGMENT} -o out --scheduler {cluster.scheduler_address}", status=1)
        assert cluster.scheduler.n_tasks == 6
    assert Path("out/results.csv").read_bytes() == Path("local/results.csv").read_bytes()


def test_an_item_that_kills_its_process_is_the_only_one_lost():
    items, reported = ["None", "__import__('os')._exit(1)", "'wrong'", "0 or None"], {}
    run_locally(eval, items, reported.__setitem__, workers=2)
    assert "crashed" in reported.pop(items[1])
    assert reported == {"None": None, "'wrong'": "wrong", "0 or None": None}


def test_help_loads_nothing_heavy():
    code = "import sys, napari_usseg.batch.cli; print(*{'numpy', 'dask'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""
