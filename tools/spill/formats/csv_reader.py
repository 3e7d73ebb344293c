"""Python's CSV reader, with no limit on a field's size."""

from collections.abc import Iterable
from importlib.util import find_spec, module_from_spec
from typing import Any

_LONGEST_FIELD = 2**31 - 1  # the most that the limit can be on Windows


def _private_csv_module() -> Any:
    """`csv.field_size_limit` belongs to the application that imports us. A second copy of the module has its own."""
    spec = find_spec("_csv")
    assert spec
    assert spec.loader
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(_LONGEST_FIELD)
    return module


_csv = _private_csv_module()
CsvError: type[Exception] = _csv.Error  # not the same class as csv.Error


def read_csv(text: Iterable[str], delimiter: str) -> Any:
    return _csv.reader(text, delimiter=delimiter, skipinitialspace=True)
