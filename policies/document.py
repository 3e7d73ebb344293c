"""Read one YAML policy file into checked values, so that each mistake keeps its line."""

import re
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NoReturn, Union, get_args, get_origin

import msgspec
import yaml

from ctxledger.policies.errors import LedgerError, nearest
from ctxledger.policies.model import Policy
from ctxledger.policies.section import PolicySection
from ctxledger.policies.units import Quantity

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000  # aliases can make a small file huge
_NULL = "tag:yaml.org,2002:null"
_WITH_SECRETS = ("upstreams.", "http.tokens", "storage")
# YAML takes an unquoted secret that starts with * or ! for one of these, and its error would quote it.
_QUOTED_NAME = re.compile(r"(alias|anchor|tag handle) '.*'")


class PolicyDocument:
    """The values that one file sets. `extends` is taken out, with its line."""

    def __init__(self, path: Path, data: bytes | None = None) -> None:
        """`data` is the file's text, if it has been read already."""
        self.path = path
        self.extends_line = 1
        self._values_seen = 0
        self._loader = yaml.SafeLoader("")  # only to apply `<<` merges
        root = self._compose(read_policy_file(path) if data is None else data)
        self.values: dict[str, Any] = {} if root is None else self._section(root, Policy, "")
        self.extends: str | None = self.values.pop("extends", None)

    def _compose(self, data: bytes) -> yaml.Node | None:
        """The file as YAML nodes, which still know their lines; None if it holds nothing."""
        try:
            node: yaml.Node | None = yaml.compose(data, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            problem = _QUOTED_NAME.sub(r"\1", str(error.problem))
            raise LedgerError(f"{self.path}:{line}: not valid YAML: {problem}.{_invisible_cause(data)}") from None
        except yaml.YAMLError as error:
            raise LedgerError(f"{self.path}: not UTF-8 text: {str(error).splitlines()[0]}.") from None
        except (ValueError, OverflowError):  # PyYAML lets these through
            raise LedgerError(f"{self.path}: not valid YAML: a \\U escape or a version is out of range.") from None
        except RecursionError:
            raise LedgerError(f"{self.path}: nested too deeply to be a policy.") from None
        return node

    def _fail(self, node: yaml.Node, key: str, problem: str) -> NoReturn:
        raise LedgerError(f"{self.path}:{node.start_mark.line + 1}: {key or 'policy'}: {problem}".rstrip())

    def _value(self, node: yaml.Node, kind: Any, key: str) -> Any:
        """A node's value, checked against `kind`, its type in the model. `key` is its path, as in spill.rules[0]."""
        self._values_seen += 1
        if self._values_seen > MAX_VALUES:
            self._fail(node, key, f"a policy may hold at most {MAX_VALUES:,} values.")
        bare, _ = _split_annotations(kind)
        container, inner = get_origin(bare), get_args(bare)
        if container in (Union, UnionType) and NoneType in inner:
            return None if node.tag == _NULL else self._value(node, inner[0], key)
        if container is list:
            return self._list(node, inner[0], key)
        if container is dict:
            return self._mapping(node, inner[0], inner[1], key)
        if _is_subclass(bare, PolicySection):
            return self._section(node, bare, key)
        if not isinstance(node, yaml.ScalarNode):
            self._fail(node, key, "expected a single value.")
        try:
            return _scalar(node.value, kind)
        except ValueError as error:
            self._fail(node, key, str(error))

    def _list(self, node: yaml.Node, item_kind: Any, key: str) -> list[Any]:
        if node.tag == _NULL:
            return []
        # A lone item may be written without its brackets.
        items = node.value if isinstance(node, yaml.SequenceNode) else [node]
        return [self._value(item, item_kind, f"{key}[{index}]") for index, item in enumerate(items)]

    def _mapping(self, node: yaml.Node, name_kind: Any, item_kind: Any, key: str) -> dict[str, Any]:
        """A mapping whose names are the user's own, such as `upstreams`."""
        values = {}
        for name, item in self._pairs(node, key):
            value = self._value(item, item_kind, f"{key}.{_shown(name, item, key)}")
            values[self._value(name, name_kind, key)] = value
        return values

    def _section(self, node: yaml.Node, kind: type[PolicySection], key: str) -> dict[str, Any]:
        """A mapping whose names are the fields of a struct."""
        kinds = {field.encode_name: field.type for field in msgspec.structs.fields(kind)}
        if kind is Policy:
            kinds["extends"] = str
        values = {}
        for name, item in self._pairs(node, key):
            path = f"{key}.{_shown(name, item, key)}" if key else name.value
            if name.value not in kinds:
                self._fail(name, path, f"unknown key. {nearest(name.value, kinds)}")
            if path == "extends":
                self.extends_line = name.start_mark.line + 1
            values[name.value] = self._value(item, kinds[name.value], path)
        try:
            # This finds a missing field, and runs the struct's own checks.
            msgspec.convert({name: value for name, value in values.items() if name != "extends"}, kind)
        except msgspec.ValidationError as error:
            self._fail(node, key, f"{error}.")
        return values

    def _pairs(self, node: yaml.Node, key: str) -> list[tuple[yaml.Node, yaml.Node]]:
        """A mapping's names and values, with any `<<` merged in."""
        if node.tag == _NULL:
            return []
        if not isinstance(node, yaml.MappingNode):
            self._fail(node, key, "expected `key: value` pairs.")
        seen = set()
        for name, item in node.value:
            if not isinstance(name, yaml.ScalarNode):
                self._fail(name, key, "a key must be text.")
            if name.value in seen:
                self._fail(name, key, f"the key {_shown(name, item, key)[:80]} is given twice.")
            seen.add(name.value)
        try:
            self._loader.flatten_mapping(node)
        except (yaml.YAMLError, RecursionError):
            self._fail(node, key, "<< must name other `key: value` pairs.")
        if not all(isinstance(name, yaml.ScalarNode) for name, _ in node.value):
            self._fail(node, key, "a key that << brings in must be text.")
        # Keep only the last pair of each name in the node, or chained merges would double the list at each step.
        last_pairs = {name.value: (name, item) for name, item in node.value}
        node.value = list(last_pairs.values())
        return list(node.value)


def read_policy_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise LedgerError(f"{path}: cannot read the policy: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise LedgerError(f"{path}: a policy file may hold at most {MAX_BYTES:,} bytes.")
    return data


def _shown(name: yaml.Node, item: yaml.Node, parent: str) -> str:
    """A key for an error message. A slip can make a key of a secret: `{token:abc}`, or `tokens: {abc: ann}`."""
    has_no_value = item.tag == _NULL and parent.startswith(_WITH_SECRETS)
    is_no_token_name = parent == "http.tokens" and not isinstance(item, yaml.MappingNode)
    return "***" if has_no_value or is_no_token_name else str(name.value)


def _invisible_cause(data: bytes) -> str:
    """A sentence about a no-break space, which comes with text that is copied from a web page."""
    before, found, _ = data.partition("\N{NO-BREAK SPACE}".encode())
    line = before.count(b"\n") + 1
    return f" Line {line} has a no-break space; replace it with a plain one." if found else ""


def _split_annotations(kind: Any) -> tuple[Any, list[msgspec.Meta]]:
    """`Annotated[int, note]` as `int` and its notes."""
    if get_origin(kind) is not Annotated:
        return kind, []
    bare, *notes = get_args(kind)
    return bare, notes


def _is_subclass(kind: Any, parent: type) -> bool:
    return isinstance(kind, type) and issubclass(kind, parent)


def _scalar(text: str, kind: Any) -> Any:
    """Convert by the wanted type, not YAML's guess, so that `no` and `007` stay text where text is wanted."""
    bare, notes = _split_annotations(kind)
    if _is_subclass(bare, Quantity):
        return _quantity(text, bare, notes)
    if get_origin(bare) is Literal:
        choices = get_args(bare)
        if text.lower() not in choices:
            raise ValueError(f"unknown value {text!r}. {nearest(text, choices)}")
        return text.lower()
    if bare is bool and text.lower() in yaml.SafeLoader.bool_values:  # also yes, no, on and off
        return yaml.SafeLoader.bool_values[text.lower()]
    try:
        return msgspec.convert(text, kind, strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(f"{_expectation(error, notes)}, got {text!r}.") from None


def _quantity(text: str, kind: type[Quantity], notes: list[msgspec.Meta]) -> Quantity:
    value = kind.parse(text)
    for note in notes:
        if note.extra and value < note.extra.get("least", 0):
            raise ValueError(f"must be at least {note.extra['least']}, got {text}.")
    return value


def _expectation(error: msgspec.ValidationError, notes: list[msgspec.Meta]) -> str:
    """What was expected. A pattern is described in words, where msgspec would quote it."""
    for note in notes:
        if note.pattern:
            return f"expected {note.description}"
    return str(error).partition(", got")[0]
