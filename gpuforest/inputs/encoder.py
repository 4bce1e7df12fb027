"""Encodes X as one byte a cell: ranks for up to 255 distinct values, and bins of ranks beyond that."""

from dataclasses import dataclass, replace

import numpy as np

from gpuforest.backends.device import Device, map_arrays
from gpuforest.common.arrays import namespace, to_host
from gpuforest.common.errors import UnseenLevelWarning, listed, warn
from gpuforest.inputs.binning import find_edges
from gpuforest.inputs.categories import Ranking, level_numbers, rank_levels
from gpuforest.inputs.features import Features, Schema
from gpuforest.inputs.spelling import essence
from gpuforest_kernels.records import MISSING, Array, Codes, Edges

# Past this size a table falls out of the cache, and a node reads less of it if each row is in one piece.
CACHED_CELLS = 1 << 20


@dataclass(frozen=True, eq=False)
class Encoder:
    schema: Schema
    rankings: dict[int, Ranking]
    edge_values: np.ndarray  # as in `Edges`
    edge_starts: np.ndarray  # int64 (features + 1,)

    @property
    def n_bins(self) -> np.ndarray:
        return np.diff(self.edge_starts) + 1

    def rank_tables(self, features: Features) -> dict[int, np.ndarray]:
        """For each text column, the rank of each of its levels and then of a missing cell."""
        tables = {}
        for j, ranking in self.rankings.items():
            names = features.levels[j].names
            ranks = ranking.ranks_of(names)
            unknown = np.flatnonzero(np.isnan(ranks))
            if len(unknown):  # a categorical also lists levels that no row has
                unknown = unknown[np.isin(unknown, features.column(j))]
            unseen = [names[level] for level in unknown if essence(names[level])]
            if unseen and ranking.names:
                column = self.schema.names[j] if self.schema.names else j
                warning = UnseenLevelWarning(
                    f"Column {column!r} has {listed(sorted(unseen))}, which the model does not know and reads as "
                    f"missing. It knows {listed(sorted(ranking.names), 5)}."
                )
                warning.column = str(column)
                warn(warning)
            tables[j] = np.append(ranks, np.nan)
        return tables

    def encode(self, features: Features, ranks: dict[int, np.ndarray], device: Device) -> Codes:
        """`ranks` is from `rank_tables`."""
        codes = _blank_codes(device, len(features), self.schema.n_features, by_row=False)
        edges = map_arrays(device.put, Edges(self.edge_values, self.edge_starts))
        features = replace(features, matrix=device.stage(features.matrix))

        def encode_span(span: range) -> None:
            block = features.block(span)
            for j in _among(ranks, span):
                numbers = level_numbers(to_host(block[j - span.start]), features.levels[j])
                block[j - span.start] = namespace(block).asarray(ranks[j][numbers])
            device.encode(device.put(block), span.start, edges, codes)

        device.map(encode_span, list(features.spans()))
        return codes

    def codes_of(self, feature: int, values: np.ndarray, device: Device) -> Array:
        """The codes of one feature's numbers or ranks."""
        first, end = self.edge_starts[feature : feature + 2]
        edges = map_arrays(device.put, Edges(self.edge_values[first : end + 1], np.array([0, end - first])))
        codes = _blank_codes(device, len(values), 1, by_row=False)
        device.encode(device.put(values[None]), 0, edges, codes)
        return codes.cells

    def keeping(self, used: np.ndarray) -> "Encoder":
        """Without the edges of features that the model never reads."""
        if used.all():
            return self
        sizes = np.diff(self.edge_starts)
        values = self.edge_values[np.append(np.repeat(used, sizes), True)]
        return replace(self, edge_values=values, edge_starts=np.cumsum(np.append(0, sizes * used)))

    def is_sound(self) -> bool:
        starts, values = self.edge_starts, self.edge_values
        return bool(
            (starts.dtype, values.dtype) == (np.int64, np.float64)
            and (starts.shape, values.shape) == ((self.schema.n_features + 1,), (starts[-1] + 1,))
            and starts[0] == 0
            and ((np.diff(starts) >= 0) & (np.diff(starts) < MISSING)).all()
        )


def fit_encoder(
    features: Features, targets: np.ndarray, units: np.ndarray, folds: np.ndarray, device: Device
) -> tuple[Encoder, Codes, np.ndarray]:
    """The encoder, the training rows' codes, and which features have missing values."""
    n_features = features.schema.n_features
    by_row = len(features) > n_features and len(features) * n_features > CACHED_CELLS
    codes, rankings = _blank_codes(device, len(features), n_features, by_row), {}
    n_edges, has_missing = np.empty(n_features, np.int64), np.empty(n_features, np.uint8)

    def fit_span(span: range) -> np.ndarray:
        block = device.put(features.block(span))
        for j in _among(features.levels, span):
            column = to_host(block[j - span.start])
            rankings[j], ranks = rank_levels(column, features.levels[j], targets, units, folds)
            block[j - span.start] = device.put(ranks)
        ordered = device.xp.sort(block, axis=1)
        values, counts = find_edges(ordered)
        n_edges[span.start : span.stop] = to_host(counts)
        has_missing[span.start : span.stop] = to_host(device.xp.isnan(ordered[:, -1]))
        edges = Edges(_padded(values, 0, 1), device.xp.cumsum(_padded(counts, 1, 0)))
        own_codes = codes._replace(cells=codes.cells[span.start * codes.feature_stride :])
        device.encode(block, 0, edges, own_codes)
        return to_host(values)

    features = replace(features, matrix=device.stage(features.matrix))
    values = np.concatenate([*device.map(fit_span, list(features.spans())), [0.0]])
    encoder = Encoder(features.schema, dict(sorted(rankings.items())), values, np.cumsum(np.append(0, n_edges)))
    return encoder, codes, has_missing


def _padded(vector: Array, before: int, after: int) -> Array:
    xp = namespace(vector)
    return xp.concatenate([xp.zeros(before, vector.dtype), vector, xp.zeros(after, vector.dtype)])


def _among(columns: dict, span: range) -> list[int]:
    return [j for j in span if j in columns] if columns else []


def _blank_codes(device: Device, n_rows: int, n_features: int, by_row: bool) -> Codes:
    strides = (n_features, 1) if by_row else (1, n_rows)
    return Codes(device.xp.empty(n_rows * n_features, np.uint8), *strides, n_rows)
