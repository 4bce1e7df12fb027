"""Estimators to and from their files."""

from typing import IO, Any, ClassVar, Self

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from gpuforest.common.files import Place
from gpuforest.common.rules import FLAG, check_value
from gpuforest.model.format import read_model, write_model
from gpuforest.model.records import SavedEstimator

_KINDS: dict[str, type["Saveable"]] = {}


class Saveable(BaseEstimator):
    """An estimator whose whole fitted state is a few records."""

    kind: ClassVar[str]  # its name in files, which never changes

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "kind" in vars(cls):
            _KINDS[cls.kind] = cls

    def save(self, path: Place | IO[bytes], training_rows: bool = False) -> None:
        """Write the fitted model to a path, a URL or a binary file, for `gpuforest.load`.

        Each training row's class and OOB probabilities are left out, unless `training_rows` asks for them.
        """
        check_value("training_rows", training_rows, [FLAG])
        self.require_fit()
        write_model(self.as_saved(), path, training_rows)

    def require_fit(self) -> None:
        if "n_features_in_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit(X, y) first.")

    def as_saved(self) -> SavedEstimator:
        given = {
            name: own.as_saved() if isinstance(own, Saveable) else own for name, own in self.get_params(False).items()
        }
        return SavedEstimator(self.kind, given, self._state() if "n_features_in_" in vars(self) else None)

    @staticmethod
    def from_saved(saved: SavedEstimator) -> Any:
        given = {
            name: Saveable.from_saved(own) if isinstance(own, SavedEstimator) else own
            for name, own in saved.parameters.items()
        }
        estimator = _KINDS[saved.kind](**given)
        return estimator if saved.state is None else estimator._restore(saved.state)

    def _state(self) -> dict[str, Any]:
        raise NotImplementedError

    def _restore(self, state: dict[str, Any]) -> Self:
        raise NotImplementedError

    def _show(self, attributes: dict[str, Any]) -> Self:
        """Replace all fitted attributes at once, so that a failed fit leaves the old ones whole."""
        for name in [name for name in vars(self) if name.endswith("_") and not name.startswith("_")]:
            delattr(self, name)
        self.__dict__.update(attributes)
        return self

    def _twin(self, **changes: Any) -> Self:
        """An unfitted copy. Unlike scikit-learn's clone, it shares a generator given as random_state."""
        return type(self)(**self.get_params(deep=False) | changes)


def load(path: Place | IO[bytes]) -> Any:
    """Read a model that `save` wrote, from a path, a URL or a binary file. Nothing in it is executed."""
    return read_model(path, Saveable.from_saved)
