"""The programming languages that are outlined, and which nodes of each one's grammar are definitions."""

from typing import NamedTuple


class Language(NamedTuple):
    title: str
    grammar: str  # as ast-grep names it
    extensions: list[str]  # also as the label of a code fence
    hint: str  # the start of a line that is typical of it. Hints only choose which parsers are tried.
    definitions: dict[str, str]  # the noun for each kind of node
    noise: str = ""  # a pattern for what its parser would stumble over, which is blanked first


def _declarations(*nouns: str) -> dict[str, str]:
    return {f"{noun}_declaration": noun for noun in nouns}


# Nodes that are definitions only if their value is a function, as in `const f = () => {}`.
BINDING = "binding"
# Functions with no body: a header's prototypes, and the overloads that stand above an implementation.
SIGNATURE = "signature"

_SCRIPT_HINT = (
    r"[ \t]*(?:export )?(?:default )?(?:async )?function\b.*\(|import .*from ['\"]"
    r"|(?:export )?(?:const|let|var) [\w{\[$].* = "
    r"|(?:export (?:default )?)?class \w+.*\{|module\.exports|['\"]use strict"
)
_SCRIPT_DEFINITIONS = {
    **_declarations("class", "function"),
    "generator_function_declaration": "function",
    "method_definition": "function",
    "variable_declarator": BINDING,
    "assignment_expression": BINDING,
    "pair": BINDING,
}
_TYPED_HINT = rf"{_SCRIPT_HINT}|(?:export )?(?:interface \w+.*\{{|type \w+.* = |abstract class )"
_TYPED_DEFINITIONS = {
    **_SCRIPT_DEFINITIONS,
    **_declarations("interface", "enum"),
    "abstract_class_declaration": "class",
    "type_alias_declaration": "type",
    "internal_module": "namespace",
    "public_field_definition": BINDING,
    "function_signature": SIGNATURE,
    "method_signature": SIGNATURE,
}
_C_HINT = r"# ?include ?[<\"]|#define \w|typedef |(?:static|void|int|char|struct) [\w *]+\("
_MACRO = r"\b_*[A-Z][A-Z0-9]*_[A-Z0-9_]+\b"
# A parser cannot expand the macros that stand for attributes or fields.
_C_NOISE = (
    rf"^[ \t]*+(?:{_MACRO}[ \t]*+)++$(?!\n[ \t*&]*+\w++\()"  # on a line of their own, but not as a return type
    rf"|^[ \t]*+{_MACRO}(?=[ \t]++(?!const *\*)\w++[ \t*&]++\w)"  # before a type and a name
    rf"|(?:(?<=\))|(?<=\bconst))(?:[ \t]++{_MACRO})++(?=[ \t]*+(?:[{{;]|$))"  # after a function's parameters
)
_C_DEFINITIONS = {
    "function_definition": "function",
    "struct_specifier": "struct",
    "union_specifier": "union",
    "enum_specifier": "enum",
    "declaration": SIGNATURE,
}
_MEMBER_HINT = r"[ \t]*(?:public|private|protected|internal) [\w<>\[\], ]+[({]"
_CLASS_DEFINITIONS = {
    **_declarations("class", "interface", "enum", "record"),
    "method_declaration": "function",
    "constructor_declaration": "function",
}

# Of two that fit a text equally well, the first is taken.
LANGUAGES = [
    Language(
        "Python",
        "python",
        ["py", "pyi"],
        r"[ \t]*(?:async )?def \w+\(.*[:(,]\r?$|class \w+.*:\r?$|from [\w.]+ import |import [\w.]+\r?$",
        {"class_definition": "class", "function_definition": "function"},
    ),
    Language(
        "JavaScript",
        "javascript",
        ["js", "jsx", "mjs", "cjs"],
        _SCRIPT_HINT,
        {**_SCRIPT_DEFINITIONS, "field_definition": BINDING},
    ),
    Language("TypeScript", "typescript", ["ts", "mts", "cts"], _TYPED_HINT, _TYPED_DEFINITIONS),
    Language("TypeScript", "tsx", ["tsx"], _TYPED_HINT, _TYPED_DEFINITIONS),
    Language("Java", "java", ["java"], rf"(?:package|import) [\w. *]+;|{_MEMBER_HINT}", _CLASS_DEFINITIONS),
    Language(
        "C#",
        "csharp",
        ["cs"],
        rf"using [\w.]+;|namespace [A-Z][\w.]*|{_MEMBER_HINT}",
        {**_CLASS_DEFINITIONS, **_declarations("struct", "property")},
    ),
    Language(
        "Go",
        "go",
        ["go"],
        r"package \w+\r?$|func [\w(]|type \w+ (?:struct|interface)",
        {"function_declaration": "function", "method_declaration": "function", "type_spec": "type"},
    ),
    Language(
        "Rust",
        "rust",
        ["rs"],
        r"[ \t]*(?:pub(?:\(\w+\))? )?(?:async )?fn \w|use \w+::|impl[ <]|#\[derive",
        {
            **{f"{noun}_item": noun for noun in ("function", "struct", "enum", "trait", "impl", "type")},
            "mod_item": "module",
            "macro_definition": "macro",
        },
    ),
    Language("C", "c", ["c"], _C_HINT, _C_DEFINITIONS, _C_NOISE),
    Language(
        "C++",
        "cpp",
        ["cpp", "cc", "cxx", "h", "hpp"],
        rf"{_C_HINT}|namespace \w+ ?\{{|template ?<|using namespace |[\w *&]*\w::~?\w+\(",
        {**_C_DEFINITIONS, "class_specifier": "class", "field_declaration": SIGNATURE},
        _C_NOISE,
    ),
    Language(
        "Ruby",
        "ruby",
        ["rb"],
        r"[ \t]*def [\w.]+[?!]?(?:\(.*\))?\r?$|require(?:_relative)? ['\"]|module [A-Z]\w*\r?$",
        {"class": "class", "module": "module", "method": "function", "singleton_method": "function"},
    ),
    Language(
        "PHP",
        "php",
        ["php"],
        r"<\?php|[ \t]*(?:(?:public|private|protected|static) )*function \w+\(.*\$|[ \t]*\$this->",
        {
            **_declarations("class", "interface", "trait", "enum"),
            "function_definition": "function",
            "method_declaration": "function",
        },
    ),
    Language(
        "Kotlin",
        "kotlin",
        ["kt", "kts"],
        r"[ \t]*(?:\w+ )*fun [\w<].*\(|package \w+\.[\w.]+\r?$",
        _declarations("class", "object", "function"),
    ),
    Language(
        "Swift",
        "swift",
        ["swift"],
        r"[ \t]*(?:\w+ )*func \w+[(<]|import [A-Z]\w+\r?$|extension \w",
        {**_declarations("class", "protocol", "function"), "init_declaration": "function"},
    ),
    Language(
        "Shell",
        "bash",
        ["sh"],
        r"#! ?/.*\b(?:ba|z)?sh\b|(?:function )?[\w-]+ ?\(\)\s*\{",
        {"function_definition": "function"},
    ),
]
