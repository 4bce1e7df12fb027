"""How large the studies are."""

from dataclasses import dataclass, field

from common import REFERENCE_SETS

# Arguments of make_ordinal.
DESIGNS = {
    "independent, n = 200": {"n_samples": 200},
    "correlated, n = 200": {"n_samples": 200, "correlated": True},
    "independent, n = 400": {"n_samples": 400},
    "correlated, n = 400": {"n_samples": 400, "correlated": True},
    "1015 features, n = 200": {"n_samples": 200, "n_features": 1015},
}
SMALL, WIDE = "independent, n = 200", "1015 features, n = 200"

# Each parameter is varied alone, around the published defaults.
GRID = {
    "n_estimators": (500, 10_000),
    "n_best_sets": (1, 100),
    "n_permutations": (10, 2000),
    "n_prior_estimators": (10, 30, 200),
    "n_sets": (30, 100, 2000),
}
FINAL_GRID = {name: GRID[name] for name in ("n_estimators", "n_best_sets")}  # these need no search of their own


@dataclass(frozen=True)
class Size:
    real_sets: tuple[str, ...]
    n_repeats: int  # of cross-validation
    designs: tuple[str, ...]
    n_simulated: int  # data sets for each design, number of classes and kind of widths
    n_shaped: int  # data sets for each class distribution and number of classes
    n_weighted: int  # data sets for each number of classes
    grids: dict[str, tuple[dict, int]]  # for each design, its grid and its number of data sets
    n_test_rows: int
    n_shuffles: int
    n_codata_runs: int
    n_panel_runs: int
    n_rounds: int = 50  # of variable hunting
    n_folds: int = 10
    class_counts: tuple[int, ...] = (3, 6, 9)
    published: dict = field(default_factory=dict)  # overrides of published(), which only a smoke test should need


QUICK = Size(
    real_sets=("automobile", "esl", "hearth", "mammography", "supportstudy", "vlbw"),
    n_repeats=2,
    designs=(SMALL, "correlated, n = 200", WIDE),
    n_simulated=6,
    n_shaped=8,
    n_weighted=18,
    grids={SMALL: (GRID, 10), WIDE: (FINAL_GRID, 40)},
    n_test_rows=2000,
    n_shuffles=1000,
    n_codata_runs=10,
    n_panel_runs=3,
)
FULL = Size(
    real_sets=REFERENCE_SETS,
    n_repeats=10,
    designs=tuple(DESIGNS),
    n_simulated=100,
    n_shaped=100,
    n_weighted=180,
    grids=dict.fromkeys(DESIGNS, (GRID, 100)),
    n_test_rows=10_000,
    n_shuffles=10_000,
    n_codata_runs=100,
    n_panel_runs=20,
)
