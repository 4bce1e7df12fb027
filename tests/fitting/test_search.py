"""A search that is interrupted, or spread over a cluster, gives the same model."""

import os
import signal

import joblib
import numpy as np
import pytest

from gpuforest import ClusterError, OrdinalForestClassifier
from gpuforest.common.progress import Progress
from gpuforest.datasets import make_ordinal
from gpuforest.fitting.checkpoint import Checkpoint
from gpuforest.fitting.sets import SetScoring
from problems import assert_same_models

X, Y = make_ordinal(150, n_features=8, n_classes=4, random_state=0)


def published(**overrides):
    return OrdinalForestClassifier.published(**{"n_sets": 64, "n_estimators": 50, "random_state": 0} | overrides)


@pytest.mark.parametrize("search", ["full", "shared"])
@pytest.mark.parametrize("random_state", [0, None])
def test_an_interrupted_search_resumes_where_it_stopped(tmp_path, monkeypatch, search, random_state):
    path, scored, score = tmp_path / "search.npz", [], SetScoring.score

    def interrupted_once(self, engine, run):
        scored.append(run)
        if len(scored) == 4:
            raise KeyboardInterrupt
        return score(self, engine, run)

    monkeypatch.setattr(SetScoring, "score", interrupted_once)
    model = published(checkpoint=path, search=search, random_state=random_state)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, Y)
    model.set_params(n_jobs=1).fit(X, Y)
    assert [number for run in scored[:3] + scored[4:] for number in run] == list(range(64))
    assert_same_models(model, published(search=search, random_state=Checkpoint(path).seed).fit(X, Y), X)


@pytest.mark.parametrize(
    ("overrides", "X", "y"),
    [
        ({}, X[:, ::-1], Y),
        ({}, X, Y[::-1]),
        ({"random_state": 1}, X, Y),
        ({"objective": "mae"}, X, Y),
        ({"max_depth": 3}, X, Y),
    ],
)
def test_a_checkpoint_of_another_search_is_refused_and_kept(tmp_path, overrides, X, y):
    path = tmp_path / "search.npz"
    published(checkpoint=path).fit(*make_ordinal(150, n_features=8, n_classes=4, random_state=0))
    before = path.read_bytes()
    with pytest.raises(ValueError, match="other data or other settings"):
        published(checkpoint=path, **overrides).fit(X, y)
    assert path.read_bytes() == before


def test_a_checkpoint_of_another_release_is_refused(tmp_path):
    np.savez(path := tmp_path / "search.npz", seed="0", fingerprint="", values=np.full(64, np.nan))
    with pytest.raises(ValueError, match=r"written by gpuforest 0\.1\.0.*delete"):
        published(checkpoint=path).fit(X, Y)


def test_another_file_is_not_overwritten_as_a_checkpoint(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text("a,b\n")
    with pytest.raises(ValueError, match="not a gpuforest checkpoint"):
        published(checkpoint=path).fit(X, Y)
    assert path.read_text() == "a,b\n"


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(scheduler_kwargs={"dashboard": False}, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def test_a_cluster_gives_the_same_model_and_gets_the_data_once_for_each_worker(client, monkeypatch):
    local = published().fit(X, Y)
    monkeypatch.delattr(SetScoring, "score")  # here, but not on the workers
    with joblib.parallel_config(backend="dask"):
        assert_same_models(published().fit(X, Y), local, X)
    logs = client.run(lambda dask_worker: [key for entry in dask_worker.transfer_incoming_log for key in entry["keys"]])
    assert all(sum("gpuforest-data" in str(key) for key in keys) <= 1 for keys in logs.values())


def test_losing_a_worker_changes_nothing(client, monkeypatch):
    local, victims = published(n_sets=600).fit(X, Y), [next(iter(client.run(os.getpid).values()))]
    monkeypatch.setattr(Progress, "advance", lambda *_: victims and os.kill(victims.pop(), signal.SIGKILL))
    with joblib.parallel_config(backend="dask"):
        spread = published(n_sets=600).fit(X, Y)
    assert not victims
    assert_same_models(spread, local, X)


def test_fits_that_are_themselves_tasks_stay_on_their_worker(client):
    client.wait_for_workers(2)
    with joblib.parallel_config(backend="dask"):
        models = joblib.Parallel(2)(joblib.delayed(published().fit)(X, Y) for _ in range(3))
    np.testing.assert_array_equal(models[2].candidate_scores_, published().fit(X, Y).candidate_scores_)


def small_cluster(n_workers):
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0", "processes": False}
    return pytest.importorskip("distributed").LocalCluster(
        n_workers=n_workers, scheduler_kwargs={"dashboard": False}, **options
    )


def test_a_cluster_without_workers_says_so_and_then_gives_up(monkeypatch):
    monkeypatch.setattr("gpuforest.fitting.cluster.NOTICE_SECONDS", 0.1)
    monkeypatch.setattr("gpuforest.fitting.cluster.PATIENCE_SECONDS", 1.5)
    with (
        small_cluster(0) as cluster,
        cluster.get_client(),
        joblib.parallel_config(backend="dask"),
        pytest.warns(RuntimeWarning, match="no workers"),
        pytest.raises(ClusterError, match=r"no workers.*resumes"),
    ):
        published().fit(X, Y)


def test_a_lost_scheduler_says_so_and_the_fit_resumes(tmp_path, monkeypatch):
    model = published(n_sets=2000, checkpoint=tmp_path / "search.npz")
    with (
        small_cluster(1) as cluster,
        cluster.get_client(),
        joblib.parallel_config(backend="dask"),
        monkeypatch.context() as patch,
    ):
        victims = [cluster.scheduler]
        patch.setattr(
            Checkpoint,
            "save",
            lambda self, values, save=Checkpoint.save: (
                save(self, values),
                np.isnan(values).all() or (victims and cluster.sync(victims.pop().close)),
            ),
        )
        with pytest.raises(ClusterError, match=r"scheduler was lost.*resumes"):
            model.fit(X, Y)
    assert_same_models(model.fit(X, Y), published(n_sets=2000).fit(X, Y), X)
