"""Encodes X as one byte a cell: ranks for up to 255 distinct values, and bins of ranks beyond that."""

from dataclasses import dataclass, replace

import numpy as np

from gpuforest.backends.device import Device, map_arrays
from gpuforest.common.arrays import namespace, to_host
from gpuforest.inputs.categories import Ranking, rank_levels
from gpuforest.inputs.features import Features, Schema
from gpuforest_kernels.records import MISSING, Array, Codes, Edges

# Past this size a table falls out of the cache, and a node reads less of it if each row is in one piece.
CACHED_CELLS = 1 << 20
_LARGEST = np.finfo(np.float64).max


@dataclass(frozen=True, eq=False)
class Encoder:
    schema: Schema
    rankings: dict[int, Ranking]
    edge_values: np.ndarray  # as in `Edges`
    edge_starts: np.ndarray  # int64 (features + 1,)

    def encode(self, features: Features, device: Device) -> Codes:
        codes = _blank_codes(device, len(features), self.schema.n_features, by_row=False)
        edges = map_arrays(device.put, Edges(self.edge_values, self.edge_starts))

        def encode_span(span: range) -> None:
            block = features.block(span)
            for j in _among(self.rankings, span):
                block[j - span.start] = self.rankings[j].apply(block[j - span.start], features.levels[j])
            device.encode(device.put(block), span.start, edges, codes)

        device.map(encode_span, list(features.spans()))
        return codes

    def keeping(self, used: np.ndarray) -> "Encoder":
        """Without the edges of features that the model never reads."""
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
    features: Features, targets: np.ndarray, folds: np.ndarray, device: Device
) -> tuple[Encoder, Codes, np.ndarray]:
    """The encoder, the training rows' codes, and which features have missing values."""
    n_features = features.schema.n_features
    by_row = len(features) > n_features and len(features) * n_features > CACHED_CELLS
    codes, rankings = _blank_codes(device, len(features), n_features, by_row), {}
    n_edges, has_missing = np.empty(n_features, np.int64), np.empty(n_features, np.uint8)

    def fit_span(span: range) -> np.ndarray:
        block = device.put(features.block(span))
        for j in _among(features.levels, span):
            rankings[j], block[j - span.start] = rank_levels(block[j - span.start], features.levels[j], targets, folds)
        ordered = device.xp.sort(block, axis=1)
        values, counts = find_edges(ordered)
        n_edges[span.start : span.stop] = to_host(counts)
        has_missing[span.start : span.stop] = to_host(device.xp.isnan(ordered[:, -1]))
        edges = Edges(_padded(values, 0, 1), device.xp.cumsum(_padded(counts, 1, 0)))
        own_codes = codes._replace(cells=codes.cells[span.start * codes.feature_stride :])
        device.encode(block, 0, edges, own_codes)
        return to_host(values)

    values = np.concatenate([*device.map(fit_span, list(features.spans())), [0.0]])
    encoder = Encoder(features.schema, dict(sorted(rankings.items())), values, np.cumsum(np.append(0, n_edges)))
    return encoder, codes, has_missing


def find_edges(ordered: Array) -> tuple[Array, Array]:
    """The edges of sorted columns (features, rows), one feature after another, and how many each has."""
    xp = namespace(ordered)
    is_edge = ordered[:, :-1] < ordered[:, 1:]
    counts = is_edge.sum(axis=1, dtype=np.int64)
    if int(counts.max()) >= MISSING:
        # Bins hold equally many distinct values, so a mostly-zero column keeps its resolution.
        ranks = xp.cumsum(is_edge, axis=1, dtype=np.int32)
        n_distinct = xp.maximum(counts + 1, MISSING).astype(np.int32)[:, None]
        is_edge &= ranks * MISSING % n_distinct < MISSING
        counts = is_edge.sum(axis=1, dtype=np.int64)
    low, high = ordered[:, :-1][is_edge], ordered[:, 1:][is_edge]
    middle = xp.maximum(low, -_LARGEST) / 2 + xp.minimum(high, _LARGEST) / 2
    return xp.where((low <= middle) & (middle < high), middle, low), counts


def _padded(vector: Array, before: int, after: int) -> Array:
    xp = namespace(vector)
    return xp.concatenate([xp.zeros(before, vector.dtype), vector, xp.zeros(after, vector.dtype)])


def _among(columns: dict, span: range) -> list[int]:
    return [j for j in span if j in columns] if columns else []


def _blank_codes(device: Device, n_rows: int, n_features: int, by_row: bool) -> Codes:
    strides = (n_features, 1) if by_row else (1, n_rows)
    return Codes(device.xp.empty(n_rows * n_features, np.uint8), *strides, n_rows)


def as_matrix(codes: Codes) -> Array:
    """A (rows, features) view of the codes."""
    cells, n_rows = codes.cells, codes.n_rows
    return cells.reshape(-1, n_rows).T if codes.row_stride == 1 else cells.reshape(n_rows, -1)
