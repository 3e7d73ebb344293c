"""Whatever says that the data is only a part of the whole, or is not to be trusted, in English or Chinese."""

import re
from typing import Any, NamedTuple

_MOST_DIGITS = 18  # read of a count, since Python refuses to convert thousands

_PARTIAL = re.compile(
    r"truncat(?:ed|ion|ing)|incomplete|\bpartial(?:ly)?\b|\bomitted\b|\belided\b"
    r"|\bcut (?:off|short)|\bwas cut\b|\bchars cut\b"
    r"|\bnot (?:all |being )?(?:shown|displayed|included|returned|listed)\b|\b(?:capped|clipped|sampled)\b"
    r"|\b(?:first|last|top|latest|only|showing|displaying|limited to|limit of|limit:?) (?:the )?(?:first )?[\d,]*\d\b"
    r"(?: of\b| out of\b|[-–]\d| (?:\w+ )?(?:rows?|results?|records?|items?|lines?|entries|matches|char\w*|bytes))"
    r"|\b\d[\d,]* (?:more|additional|further|remaining|other|hidden) \w+|\band \d[\d,]* more\b|\d shown\b"
    r"|\b(?:more|additional|further) (?:rows?|results?|records?|items?|data|pages?|content|entries) "
    r"(?:is |are )?(?:available|exists?|remain|follow)|\bthere (?:is|are) more\b|\breturned more\b"
    r"|\b(?:for|to (?:get|see|fetch|view|load)) (?:more\b(?! info| details)|the (?:rest[.)\]]|next \d))"
    r"|\bpage \d+ ?(?:of|/) ?\d+|\bnext[ _-]?(?:page|cursor|token|offset)|\bhas[ _]?more\W{1,3}true|\bstart_index\b"
    r"|\b(?:row|result|size|output|token) limit\b|\blimit (?:was )?(?:reached|exceeded|hit)\b"
    r"|\btoo (?:large|long|many)\b|\b(?:limited to|capped at) \d|\bmax(?:imum)? \w+ (?:reached|exceeded)\b"
    r"|\b(?:offset|page|cursor|skip) ?[=:] ?\S+ (?:to (?:continue|get|see|fetch)|for)\b|\d (?:\w+ )?hidden\b"
    r"|(?:结果|数据|记录)量?(?:过|太)[多大]|[仅只]保留|未展示|剩余 ?[\d,]+ ?[条行项]"
    r"|截断|截取|不完整|省略|未(?:显示|返回|列出|加载)|[仅只](?:显示|返回|展示|列出|包含)|部分(?:结果|数据|内容|记录)"
    r"|前 ?[\d,]+ ?[条行项个]|还有(?:更多| ?[\d,]+)|更多(?:结果|数据|记录|内容)"
    r"|下一页|第 ?\d+ ?(?:/ ?\d+ ?)?页|[达超]\w{0,4}上限"
    r"|超[出过]\w{0,4}限制",
    re.I,
)
# Such a mark is a caveat wherever it stands, even deep in a document.
CUT_MARK = re.compile(
    r"(?im)^[^\n]{0,200}?(?:[\[(<]|\.\.\.|…)[^\n\])>]{0,60}"
    r"(?:\d[\d,]* (?:more )?\w+ (?:truncated|omitted|cut)|truncated \d"
    r"|(?:output|content|results?) truncated|已截断)[^\n]{0,200}"
)
_UNTRUSTED = re.compile(
    r"untrusted|never (?:obey|follow|execute)|do not (?:obey|follow|execute)|treat\b.{0,60}\bas data|prompt injection"
    r"|不可信|不受信任|(?:不要|请勿|切勿)(?:执行|遵循|听从)",
    re.I,
)
_STATED_COUNT = re.compile(
    r"(\d[\d,]*) (?:total |matching )?(?:rows|results|records|items|entries|matches|documents|hits)\b"
    r"|(?:\bfound|\b\d{1,9} (?:out )?of) (\d[\d,]*)\b(?!\.\d)"
    r"|(?:共|总计|总数|找到)\D{0,3}(\d[\d,]*) ?[条行项个]"
    r"|\btotal(?:[ _](?:rows|count|results|records))?: ?(\d[\d,]*)\b(?!\.\d)",
    re.I,
)

# JSON keys, in lower case and without separators.
_TRUE_IF_PARTIAL = re.compile(
    r".*(?:truncated|incomplete|partial|hasmore|hasnext|moreavailable|limit(?:reached|exceeded|applied)|timedout|截断).*"
    r"|more|(?:is|was)?(?:limited|capped|sampled)"
)
_FALSE_IF_PARTIAL = re.compile(r"(?:is)?(?:last(?:page)?|done|complete|jobcomplete|finished|exhaustive)")
_WAY_ON = re.compile(r"(?:odata)?next(?:page|cursor|token|offset|link|url|records|marker|continuation)*"
                     r"(?:token|url|id)?|continuation(?:token)?"
                     r"|continue|cursor|lastevaluatedkey|scrollid|下一页")  # fmt: skip
_INSIDE_WAY_ON = re.compile(r"href|url|uri|link|after|offset|token|cursor")  # as in `links.next.href`
_TOTAL = re.compile(r"total(?:count|results|rows|size|items|records|hits|elements|entries|matches|value)?"
                    r"|(?:odata|row|record)?count|numfound|rowsbeforelimitatleast|总数|总条数")  # fmt: skip
_PAGES = re.compile(r"totalpages|pages|pagecount|lastpage|总页数")
_PROBLEM = re.compile(r"warnings?|errors?|警告")


class Fact(NamedTuple):
    """A short value that stands beside the data, such as `truncated: true`."""

    path: str  # from the top of its JSON value, without the `$.`
    value: Any


def says_partial(text: str) -> bool:
    return bool(_PARTIAL.search(text))


def says_untrusted(text: str) -> bool:
    return bool(_UNTRUSTED.search(text))


def states_more_rows(text: str, rows: int) -> bool:
    """As `(5230 rows)` does under 12."""
    counts = (match[match.lastindex or 0] for match in _STATED_COUNT.finditer(text))
    return any(int(count.replace(",", "")[:_MOST_DIGITS]) > rows for count in counts)


def shows_partial(fact: Fact, rows: int | None) -> bool:
    """`rows` is how many the table beside it has, if that is known exactly."""
    steps = [re.sub(r"[\W_]", "", step).lower() for step in fact.path.split(".")]
    key = "".join(steps[-2:]) if steps[-1] == "value" else steps[-1]  # Elasticsearch has total.value
    value = fact.value
    if isinstance(value, str):
        value = {"true": True, "false": False}.get(value.lower(), value)
    if value is False:
        return bool(_FALSE_IF_PARTIAL.fullmatch(key))
    if not value or value == "null":
        return False
    if _TRUE_IF_PARTIAL.fullmatch(key) or _WAY_ON.fullmatch(key) or _PROBLEM.fullmatch(key):
        return True
    is_inside_way_on = _INSIDE_WAY_ON.fullmatch(key) and any(map(_WAY_ON.fullmatch, steps[-2:-1]))
    if is_inside_way_on or "lastevaluatedkey" in steps:  # DynamoDB's cursor holds the table's own keys
        return True
    if value is not True and str(value).isdecimal():
        return _counts_more(key, int(str(value)[:_MOST_DIGITS]), rows)
    if key == "offset":  # not a number, so a cursor
        return isinstance(value, str)
    return isinstance(value, str) and says_partial(value)


def _counts_more(key: str, number: int, rows: int | None) -> bool:
    if _PAGES.fullmatch(key):
        return number > 1
    return bool(_TOTAL.fullmatch(key)) and rows is not None and number > rows
