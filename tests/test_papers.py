"""Every study of benchmarks/papers, at a tiny size and on simulated stand-ins for the real data."""

import importlib
from pathlib import Path

import pandas as pd
import pytest

from gpuforest.datasets import make_codata, make_ordinal

pytest.importorskip("matplotlib")


def write_stand_ins(folder, codata_studies):
    for part in ("ordinal", "codata"):
        (folder / part).mkdir()
    for seed, name in enumerate(("first", "second")):
        X, y = make_ordinal(120, n_features=3, n_classes=3, noise=0.3, random_state=seed)
        pd.DataFrame(X).assign(y=y).to_csv(folder / "ordinal" / f"{name}.csv", index=False)
    for seed, (name, sources) in enumerate(codata_studies.items()):
        X, y, codata = make_codata(30, n_features=200, effect=0.5, random_state=seed)
        pd.DataFrame(X).add_prefix("f").assign(y=y).to_csv(folder / "codata" / f"{name}.csv.gz", index=False)
        columns = {
            source: codata["pval" if relation == "decreasing" else "in_list"].astype(float)
            for source, (relation, _) in sources.items()
        }
        pd.DataFrame(columns).add_prefix("f", axis=0).to_csv(folder / "codata" / f"{name}_codata.csv.gz")


@pytest.fixture(scope="module")
def command():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
        command, sizes = (importlib.import_module(f"papers.{name}") for name in ("command", "sizes"))
        tiny = sizes.Size(
            real_sets=("first", "second"),
            n_repeats=1,
            designs=(sizes.SMALL,),
            n_simulated=1,
            n_shaped=2,
            n_weighted=6,
            grids={sizes.SMALL: ({"n_estimators": (1, 200), "n_sets": (10,)}, 2)},
            n_test_rows=300,
            n_shuffles=50,
            n_codata_runs=1,
            n_panel_runs=1,
            n_rounds=2,
            n_folds=2,
            class_counts=(3,),
            published={"n_sets": 60, "n_prior_estimators": 20, "n_best_sets": 3, "n_estimators": 200},
        )
        patch.setattr(command, "QUICK", tiny)
        patch.setattr(command.corf, "GAMMAS", (0.0, 1.0))
        patch.setattr(command.corf, "STUDIES", {"verlaat64": command.corf.STUDIES["verlaat64"]})
        yield command


@pytest.fixture(scope="module")
def study(command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("papers")
    write_stand_ins(folder, command.corf.STUDIES)

    def run(name):
        command.main(["--data", str(folder), "--output", str(folder), name])
        assert (folder / f"papers-{name}.png").read_bytes().startswith(b"\x89PNG")
        return pd.read_csv(folder / f"{name}.csv")

    run.folder = folder
    return run


def test_every_method_learns_the_real_stand_ins(study):
    raw = study("real")
    assert set(raw["method"]) == {"published", "naive", "plain", "default"}
    assert raw["linear kappa"].between(0.4, 0.95).all()


def test_importance_finds_the_influential_features(study):
    assert study("simulated")["importance AUC"].min() > 0.6


def test_a_large_middle_class_gets_a_smaller_width(study):
    raw = study("classes")
    assert raw.groupby("seed")["estimated"].sum().to_numpy() == pytest.approx(1)
    middle = raw[(raw["shape"] == "large middle") & (raw["class"] == 2)]
    assert middle["true"].to_numpy() == pytest.approx(2 / 3)
    assert middle["estimated"].max() < 0.5


def test_weight_on_one_class_raises_its_sensitivity(study):
    raw = study("weightings").query("rule == 'mean score'")
    means = raw.groupby("weights").mean(numeric_only=True)
    assert means.loc["one class", "chosen class's sensitivity"] > means.loc["equal", "chosen class's sensitivity"]


def test_a_shared_search_changes_nothing_but_the_varied_parameter(study):
    changes = study("hyperparameters").query("parameter == 'n_estimators' and not `is default`")
    assert (changes.query("value == 200")["linear kappa"] == 0).all()
    assert changes.query("value == 1")["linear kappa"].mean() < 0


def test_shuffled_codata_gives_flat_p_values_and_redraws_without_data(study, command, capsys):
    assert study("screening")["p"].mean() == pytest.approx(0.5, abs=0.1)
    tables = capsys.readouterr().out
    command.main(["--output", str(study.folder), "--redraw", "screening"])
    assert capsys.readouterr().out == tables != ""


def test_gamma_drops_features(study):
    kept = study("gamma").pivot_table("features", "study", "gamma")
    assert set(kept.index) == {"verlaat64", "simulated"}
    assert (kept[1.0] < kept[0.0]).all()


def test_split_counts_follow_importance(study):
    assert study("usage")["usage, Pearson"].min() > 0.3


def test_panels_come_from_both_forests_by_both_rankings(study):
    areas = study("panels").pivot_table("AUC", ["ranking", "forest"], "size")
    for ranking in ("splits", "hunting"):
        assert areas.loc[ranking].loc[["base", "γ = 0", "γ = 1"]].notna().sum().tolist() == [3] * 6
    assert areas.loc[("splits", "γ = 1")].mean() > 0.6


@pytest.mark.parametrize("arguments", [["--data", ".", "nothing"], ["real"], ["--redraw", "real"]])
def test_a_mistaken_command_stops_with_usage(command, arguments, tmp_path):
    with pytest.raises(SystemExit, match="2"):
        command.main(["--output", str(tmp_path), *arguments])
