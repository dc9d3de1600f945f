"""The stated limits. Each is checked before the memory that it guards is taken."""

from nbcli.support.errors import DataError

ROW_BYTES = 16 << 20
COLUMNS = 20_000
PADDING_CELLS = 16_000_000  # left off short rows, in one block of a file
CLASSES = 2_000
CATEGORIES = 250_000
CATEGORY_BYTES = 16 << 20
WORDS = 3_000_000  # in one column's vocabulary
TABLE_CELLS = 100_000_000
MAGNITUDE = 1e150  # its square still fits in a float

UNPACKED_BYTES = 512 << 20  # of a workbook, or of a packed file that cannot be streamed
SHEET_CELLS = 20_000_000  # from A1 to the last cell that is filled

SPEC_BYTES = 256 << 10
SPEC_DEPTH = 16
SPEC_ALIASES = 100
SPEC_NODES = 100_000  # with aliases expanded

REQUEST_BYTES = 8 << 20
REQUEST_ROWS = 10_000
REASONS = 100

MODEL_BYTES = 2 << 30  # unpacked
MODEL_HEADER_BYTES = 64 << 20
MODEL_ARRAYS = 200_000


def check_cells(cells: int, what: str, hint: str) -> None:
    """Refuse tables of more than `TABLE_CELLS` cells."""
    if cells > TABLE_CELLS:
        raise DataError(f"{what} would need {cells:,} cells; the limit is {TABLE_CELLS:,}.", hint)
