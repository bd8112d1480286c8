"""How much one file may hold. Each limit is well above real use, and guards the process's memory."""

from medreview.errors import MedreviewError

MEGABYTE = 1_000_000

FILE_BYTES = 500 * MEGABYTE
UNPACKED_BYTES = 1_000 * MEGABYTE
ROWS = 2_000_000
COLUMNS = 2_000
CELLS = 50_000_000
NESTING = 100

# A file is measured this many bytes at a time, before any row is built.
PIECE = 2**18


def check_size(name: str, size: int) -> None:
    if size > FILE_BYTES:
        raise _over(name, f"is larger than {FILE_BYTES // MEGABYTE:,} MB")


def check_unpacked(name: str, size: int) -> None:
    if size > UNPACKED_BYTES:
        raise _over(name, f"unpacks to more than {UNPACKED_BYTES // MEGABYTE:,} MB")


def check_shape(name: str, rows: int, columns: int = 1) -> None:
    if rows > ROWS:
        raise _over(name, f"has more than {ROWS:,} rows")
    if columns > COLUMNS:
        raise _over(name, f"has more than {COLUMNS:,} columns")
    if rows * columns > CELLS:
        raise _over(name, f"has more than {CELLS:,} cells")


def most_rows(columns: int) -> int:
    return min(ROWS, CELLS // columns) if columns <= COLUMNS else 0


def too_deep(name: str) -> MedreviewError:
    return MedreviewError(f"{name} nests values more than {NESTING} levels deep. Flatten them.")


def _over(name: str, excess: str) -> MedreviewError:
    return MedreviewError(f"{name} {excess}, which is the limit. Remove what is not needed, or split it.")
