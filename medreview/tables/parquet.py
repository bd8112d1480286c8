"""Read and write Parquet. Import this only where it is used: pyarrow takes a quarter of a second to load."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from medreview.errors import MedreviewError
from medreview.tables import limits
from medreview.tables.table import Table, check_distinct

_GROUP_ROWS = 2_000
_BATCH_ROWS = 1_024
_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}


def read_parquet(stream: BinaryIO, name: str) -> Table:
    try:
        # Reading ahead needs a thread. If memory is too short to start one, Arrow's error looks like damage.
        file = pq.ParquetFile(stream, pre_buffer=False)
        columns, metadata = file.schema_arrow.names, file.metadata
        check_distinct(name, columns)
        limits.check_shape(name, metadata.num_rows, len(columns))
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        limits.check_unpacked(name, sum(group.total_byte_size for group in groups))
        _check_unpacked(file, name)
        table = Table.of(name, _records(file))
    except MemoryError:  # Arrow's own is an ArrowException too, but is no sign of damage.
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        if "too deeply nested" in str(error):  # Arrow has the same limit, and meets it first.
            raise limits.too_deep(name) from error
        raise MedreviewError(
            f"{name} cannot be read as Parquet: it is damaged or incomplete. Export or download it again."
        ) from error
    table.columns = columns  # A file with no rows still has them.
    return table


def _check_unpacked(file: Any, name: str) -> None:
    """Repeated values are stored once, so the declared size can be far below the real one."""
    unpacked = 0
    # A file of few cells may have huge ones, so a batch is a small part of it.
    rows = min(_BATCH_ROWS, file.metadata.num_rows * file.metadata.num_columns // 2_000 + 1)
    for batch in file.iter_batches(rows, use_threads=False):
        unpacked += batch.nbytes
        limits.check_unpacked(name, unpacked)


def _records(file: Any) -> Iterator[dict[str, Any]]:
    for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
        for values in zip(*map(_values, batch.columns), strict=True):
            yield dict(zip(batch.schema.names, values, strict=True))


def _values(column: Any) -> Any:
    if column.type == "float32":  # Widened directly, 0.1 would read as 0.10000000149011612.
        column = column.cast("string").cast("float64")
    return column.to_pylist()


def write_parquet(stream: BinaryIO, columns: Mapping[str, Any], rows: Iterator[dict[str, Any]]) -> None:
    schema = pa.schema({column: _arrow_type(shape) for column, shape in columns.items()})
    with pq.ParquetWriter(stream, schema) as writer:
        while group := list(islice(rows, _GROUP_ROWS)):
            writer.write_table(pa.Table.from_pylist(group, schema))


def _arrow_type(shape: Any) -> Any:
    if isinstance(shape, dict):
        return pa.struct({name: _arrow_type(inner) for name, inner in shape.items()})
    if isinstance(shape, list):
        return pa.list_(_arrow_type(shape[0]))
    return _TYPES[shape]
