"""The co-data forest: on five real studies, against R's figures, on simulations, and at methylation size."""

import warnings

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from codata_model import STUDIES
from common import describe_machine, load_codata, make_parser, peak_gigabytes, seconds, show
from gpuforest import CoDataForestClassifier, OrdinalForestClassifier, UnguidedWarning, evaluate
from gpuforest.datasets import make_codata

# CoRF 0.1.0 with gamma 1 and no screening, on one thread of an AMD EPYC (Zen 5): means of three seeds.
IN_R = {"verlaat64": (0.670, 0.723, 2.1), "mirna": (0.631, 0.653, 2.4), "wurdinger": (0.841, 0.836, 8.2)}


def real_study(data, name: str) -> dict:
    X, y, codata = load_codata(data, name)
    relations = {source: relation for source, (relation, _) in STUDIES[name].items()}
    options = {"relations": relations, "screening": None, "outcome_shuffles": 0, "backend": "cpu"}
    model, areas = CoDataForestClassifier.published(codata[list(relations)], **options), []
    for seed in range(10):
        model.set_params(random_state=seed).fit(X, y)
        areas.append([roc_auc_score(y, forest.oob_proba_[:, 1]) for forest in (model.base_forest_, model.forest_)])
    elapsed = seconds(lambda: model.set_params(n_jobs=1).fit(X, y), 5)
    pairs = {"OOB AUC": np.mean(areas, 0), "R's OOB AUC": IN_R[name][:2]}
    found = {title: f"{base:.3f} → {guided:.3f}" for title, (base, guided) in pairs.items()}
    return found | {"seconds, one thread": elapsed, "R's seconds": IN_R[name][2], "ratio": IN_R[name][2] / elapsed}


def with_the_defaults(data, name: str) -> dict:
    X, y, codata = load_codata(data, name)
    model, areas, p_values = CoDataForestClassifier(codata, backend="cpu"), [], []
    for seed in range(10):
        areas.append(evaluate(model.set_params(random_state=seed), X, y, random_state=seed).loc["auc"])
    for rng in map(np.random.default_rng, range(100)):
        p_values.append(model.set_params(random_state=rng).fit(X, rng.permutation(y)).screening_["p_value"])
    areas = pd.DataFrame(areas)
    return {
        "data": "{:,} × {:,}".format(*X.shape),
        "base": areas["base"].mean(),
        "guided": areas["value"].mean(),
        "change": f"{areas['change'].mean():+.3f} ± {areas['change'].sem():.3f}",
        "shuffled outcome: any p < 0.05": np.mean(np.min(p_values, axis=1) < 0.05),
        "seconds": seconds(lambda: model.set_params(random_state=0).fit(X, y), 5),
    }


def simulation(n_classes: int, shuffled: bool, n_runs: int) -> dict:
    scores = []
    for seed in range(n_runs):
        X, y, codata = make_codata(1100, n_classes=n_classes, random_state=seed)
        codata = codata.sample(frac=1, random_state=seed).reset_index(drop=True) if shuffled else codata
        forest = OrdinalForestClassifier(importance=None) if n_classes > 2 else None
        model = CoDataForestClassifier(codata, forest=forest, random_state=seed).fit(X[:100], y[:100])

        def score(fitted, X=X[100:], y=y[100:]):
            return fitted.score(X, y) if n_classes > 2 else roc_auc_score(y, fitted.predict_proba(X)[:, 1])

        scores.append([score(model.base_forest_), score(model.forest_)])
    base, guided = np.transpose(scores)
    change = f"{np.mean(guided - base):+.3f} ± {np.std(guided - base, ddof=1) / np.sqrt(n_runs):.3f}"
    return {"runs": n_runs, "base": base.mean(), "guided": guided.mean(), "change": change}


def methylation_size() -> None:
    X, y, codata = make_codata(100, n_features=500_000, random_state=0)
    elapsed = seconds(lambda: CoDataForestClassifier(codata, screening=None, random_state=0).fit(X, y), 1)
    print(f"\n100 × 500,000: {elapsed:.1f} s, {peak_gigabytes():.2f} GB at the peak, X included")


if __name__ == "__main__":
    data = make_parser(__doc__).parse_args().data
    warnings.simplefilter("ignore", UnguidedWarning)
    print(describe_machine())
    table = pd.DataFrame({name: real_study(data, name) for name in STUDIES}).T
    show("The paper's rule: base → guided, means of ten seeds", table.rename_axis("study"))
    table = pd.DataFrame({name: with_the_defaults(data, name) for name in [*STUDIES, "lymphoma", "cervical_mirna"]}).T
    show("The defaults with all the co-data: 5-fold AUC, means of ten seeds", table.rename_axis("study"))
    cases = {
        "two classes (AUC), informative": (2, False, 30),
        "two classes (AUC), shuffled": (2, True, 200),
        "four classes (linear kappa), informative": (4, False, 30),
        "four classes (linear kappa), shuffled": (4, True, 100),
    }
    table = pd.DataFrame({name: simulation(*case) for name, case in cases.items()}).T
    show("make_codata with 100 training rows and 1000 test rows", table.rename_axis("outcome and co-data"))
    methylation_size()
