"""The command as a real process: signals, pipes and clusters."""

import os
import signal
import subprocess
import time
from functools import partial

import numpy as np
import pytest

from gpuforest import OrdinalForestClassifier, load
from shell import COMMAND, FIT, GRADES, SMALL, assert_saved_model_is, flags


def test_a_mistake_in_a_real_process():
    done = subprocess.run([*COMMAND, "predict", "absent.gpf", "data.csv"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr == "gpuforest: error: absent.gpf: No such file or directory.\n"


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "info"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def scores_so_far():
    if not os.path.exists("search.npz"):
        return np.array([np.nan])
    with np.load("search.npz") as saved:
        return saved["values"]


def stop_during_search(line, how):
    # A test run in the background would hand down an ignored SIGINT.
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen([*COMMAND, *line.split()], stderr=subprocess.PIPE, text=True, preexec_fn=listen) as process:
        try:
            while process.poll() is None and np.isnan(scores_so_far()).all():
                time.sleep(0.005)
            process.send_signal(how)
            errors = process.communicate(timeout=120)[1]
        finally:
            process.kill()
    assert np.isnan(scores_so_far()).any() and not os.path.exists("model.gpf")
    return process.returncode, errors


def test_a_killed_fit_resumes_to_the_same_model(run, table, X):
    settings = SMALL | {"n_sets": 600, "n_prior_estimators": 100}
    expected = OrdinalForestClassifier.published(class_order=GRADES, **settings).fit(X, table.grade)
    line = f"{FIT} {flags(settings)} --published --checkpoint search.npz --n-jobs 1 --backend cpu"
    assert stop_during_search(line, signal.SIGKILL)[0] == -signal.SIGKILL
    run(line)
    assert_saved_model_is(expected, X)
    np.testing.assert_array_equal(load("model.gpf").candidate_scores_, expected.candidate_scores_)
    assert "other data or other settings" in run(f"{line} --random-state 2", 1)


def test_ctrl_c():
    line = f"{FIT} --published --n-sets 5000 --n-prior-estimators 500 --checkpoint search.npz --backend cpu"
    assert stop_during_search(line, signal.SIGINT) == (130, "gpuforest: interrupted\n")


def test_an_eviction_while_writing_leaves_nothing_behind(run, table):
    run(FIT)
    line, rows = "predict model.gpf - -o out.csv", table.to_csv(index=False, header=False).encode()
    with subprocess.Popen([*COMMAND, *line.split()], stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(table.to_csv(index=False).encode() + rows * 100)  # more than a pipe holds
        assert any(name.startswith(".gpuforest") for name in os.listdir())
        process.terminate()
        assert (process.communicate(timeout=60)[1], process.returncode) == (b"gpuforest: interrupted\n", 143)
    assert sorted(os.listdir()) == ["data.csv", "model.gpf"]


def test_a_scheduler_gives_the_same_model(run, table, X):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "protocol": "tcp", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    options["scheduler_kwargs"] = {"dashboard": False}  # Its HTTP server still starts, by default on port 8787.
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **options) as cluster:
        line = f"{FIT} --published --scheduler {cluster.scheduler_address}"
        subprocess.run([*COMMAND, *line.split()], check=True, capture_output=True)
        assert cluster.workers[0].state.executed_count > 0
    assert_saved_model_is(OrdinalForestClassifier.published(class_order=GRADES, **SMALL).fit(X, table.grade), X)
