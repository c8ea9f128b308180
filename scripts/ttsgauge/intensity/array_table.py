"""A table of NumPy columns, for code that splits clips into many small groups.

pandas takes about a millisecond to select rows or add a column, whatever the row count. The
statistics do so hundreds of times for each system, and NumPy takes microseconds.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

type Table = pd.DataFrame | ArrayTable


@dataclass(frozen=True, eq=False)
class ArrayTable:
    """Columns of equal length. Indexing, `get`, `assign` and `dropna` work as a DataFrame's do."""

    columns: dict[str, NDArray[Any]]

    @classmethod
    def from_table(cls, table: Table) -> ArrayTable:
        if isinstance(table, ArrayTable):
            return table
        return cls({str(name): column.to_numpy() for name, column in table.items()})

    @classmethod
    def concat(cls, tables: Iterable[ArrayTable]) -> ArrayTable:
        """Return the rows of `tables`, with the columns that all of them have."""
        first, *others = tables
        return cls(
            {
                name: np.concatenate([values, *(table[name] for table in others)])
                for name, values in first.columns.items()
                if all(name in table.columns for table in others)
            }
        )

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.columns)

    def iter_tuples(self, *names: str) -> Iterator[tuple[Any, ...]]:
        """Yield each row's values in the columns `names`, as Python objects."""
        return zip(*(self[name].tolist() for name in names), strict=True)

    def list_rows(self) -> list[dict[str, Any]]:
        return [
            dict(zip(self.columns, row, strict=True)) for row in self.iter_tuples(*self.columns)
        ]

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    @overload
    def __getitem__(self, key: str) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, key: NDArray[Any] | slice) -> ArrayTable: ...
    def __getitem__(self, key: str | NDArray[Any] | slice) -> NDArray[Any] | ArrayTable:
        """Return the column that `key` names, or the rows of a mask, of indices or of a slice."""
        if isinstance(key, str):
            return self.columns[key]
        return ArrayTable({name: values[key] for name, values in self.columns.items()})

    def get[T](self, name: str, default: T) -> NDArray[Any] | T:
        return self.columns.get(name, default)

    def assign(self, **columns: ArrayLike) -> ArrayTable:
        """Return the table with `columns` added or replaced. A scalar fills its column."""
        arrays = {name: np.full(len(self), values) for name, values in columns.items()}
        return ArrayTable(self.columns | arrays)

    def dropna(self, subset: str) -> ArrayTable:
        return self[pd.notna(self[subset])]

    def select_columns(self, *names: str) -> ArrayTable:
        """Return the table with those of `names` that it has."""
        return ArrayTable({name: self[name] for name in names if name in self})

    def iter_groups(self, name: str, sort: bool = False) -> Iterator[tuple[Any, ArrayTable]]:
        """Yield each value of the column `name` with its rows, sorted or as they appear."""
        codes, values = pd.factorize(self[name], sort=sort)
        for code, value in enumerate(values.tolist()):
            yield value, self[np.flatnonzero(codes == code)]


def join_rows(
    left_ids: NDArray[np.int64], right_ids: NDArray[np.int64]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the left and the right index of each two equal IDs, by left and then right index."""
    order = np.argsort(right_ids, kind="stable")
    starts = np.searchsorted(right_ids[order], left_ids, "left")
    counts = np.searchsorted(right_ids[order], left_ids, "right") - starts
    left_indices = np.repeat(np.arange(len(left_ids)), counts)
    offsets = np.arange(len(left_indices)) - (np.cumsum(counts) - counts)[left_indices]
    return left_indices, order[starts[left_indices] + offsets]
