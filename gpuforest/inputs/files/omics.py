"""Expression matrices: with features in rows, or in an .h5ad file, and with their outcomes in another table."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gpuforest.common.errors import InputError, import_extra, listed
from gpuforest.common.files import Place, is_url, reading, suffixes_of
from gpuforest.inputs.files.cells import ReadOptions
from gpuforest.inputs.files.table import TableFile
from gpuforest.inputs.spelling import Vocabulary


def is_h5ad(place: Place) -> bool:
    return suffixes_of(place)[-1] == ".h5ad"


def read_h5ad(place: Place) -> Any:
    anndata = import_extra("anndata", "omics")
    with reading(place) as file, tempfile.TemporaryDirectory(prefix="gpuforest-") as folder:
        if is_url(local := place):
            with (local := Path(folder, "copy.h5ad")).open("wb") as copy:
                shutil.copyfileobj(file, copy)
        try:
            return anndata.read_h5ad(local)
        except (OSError, KeyError, TypeError) as error:
            raise InputError(f"{place}: Cannot read it as AnnData. It may be truncated or damaged: {error}") from None


def annotations_of(place: Place, annotated: Any, options: ReadOptions) -> TableFile:
    """An AnnData's obs, as a table with row names."""
    table = pa.Table.from_pandas(annotated.obs.reset_index(drop=True), preserve_index=False)
    names = pa.array(annotated.obs_names.tolist(), pa.string())
    return TableFile(place, pa.table([names, *table.columns], ["", *table.column_names]), options)


def samples_in_columns(table: TableFile) -> pd.DataFrame:
    """A matrix whose first column names the features, turned so that they are columns."""
    kinds, features = table.kinds(), table.row_names
    if features is None:
        features = table.verbatim(table.names[0]).str.strip().tolist()
        kinds.pop(table.names[0], None)
    frame = table.frame(dict.fromkeys(kinds, "number"))
    return pd.DataFrame(frame.to_numpy(np.float64, na_value=np.nan).T, frame.columns, features)


def rows_for(samples: Sequence[str], table: TableFile, data: Place) -> np.ndarray:
    """Each sample's row in a table, which names them as its row names or in any column. Other rows are ignored."""
    columns = [table.verbatim(name).fillna("").tolist() for name in table.names[:50] if table.names.count(name) == 1]
    candidates = [table.row_names, *columns] if table.row_names else columns
    names = max(candidates, key=lambda each: np.mean(Vocabulary(list(dict.fromkeys(each))).find(samples) >= 0))
    vocabulary = Vocabulary(names)
    rows = vocabulary.find(samples)
    absent = [samples[j] for j in np.flatnonzero(rows < 0).tolist()]
    if repeated := vocabulary.repeats(absent):
        raise InputError(f"{table.path} has more than one row for the samples {listed(repeated)}. Keep one for each.")
    if absent:
        unused = np.delete(np.array(names, object), rows[rows >= 0])
        raise InputError(
            f"{table.path} lacks {len(absent)} of the {len(samples)} samples in {data}: {listed(absent)}. "
            + (f"It has {listed(unused, 5)}, which match none. " if len(unused) else "")
            + "Name the samples alike in both, or remove those that have no outcome."
        )
    return rows
