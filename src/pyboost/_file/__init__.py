"""The model file. docs/serving.md describes the format."""

from pyboost._file.contents import Contents, from_bytes, to_parts
from pyboost._file.envelope import damaged, read_file, write_atomically

__all__ = ["Contents", "damaged", "from_bytes", "read_file", "to_parts", "write_atomically"]
