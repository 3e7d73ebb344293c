"""Signs in what people write, in English and Chinese: fillers, answers, changes of mind, and subjects."""

import re

from ctxledger.tools.assemble.compaction.effects import names

_FILLER_CHARS = 60  # a longer text says something
_ANSWER_CHARS = 200  # a longer reply stands by itself
_BARE_ANSWER_CHARS = 25  # a shorter one, such as "the second", does not
_YES_CHARS = 30  # a yes opens its reply
_QUESTION_CHARS = 400  # a question closes its message

_QUESTION = re.compile(r"[?？]|\b(?:which|propose|suggest|plan|confirm|let me know)\b|建议|确认", re.I)
_FILLER_WORDS = (
    r"hi|hello|hey|thanks?(?: you)?|thx|ty|ok(?:ay)?|k|great|good(?: morning| job)?|nice|cool|perfect|awesome|got it"
    r"|bye|continue|go on|a lot|so much|very much|there|please"
    r"|你好|您好|谢谢[你您]?|多谢|感谢|好的?|嗯++|收到|再见|继续|非常|辛苦了?"
)
_YES_WORDS = (
    r"yes|yep|yeah|y|sure|go ahead|do it|proceed|approved?|sounds good|lgtm|agreed?|是的?|对|可以|行|同意|没问题"
)
_FILLER = re.compile(rf"\W*(?:(?:{_FILLER_WORDS}|{_YES_WORDS})\W*){{0,6}}", re.I)
_YES = re.compile(rf"(?<![a-z])(?:{_YES_WORDS}|ok(?:ay)?|好)(?![a-z])", re.I)
_RETRACTION = (
    r"\b(?:actually|scratch that|no longer|any ?more|instead|changed my mind|correction|after all|never ?mind|undo"
    r"|revert|roll ?back|forget|disregard|ignore|on second thoughts?"
    r"|(?:switch|go|change|put)\w* (?:\w+ )?(?:to|back))\b"
    r"|改成|改为|改用|改回|换成|换回|不再|算了|更正|撤销|撤回|回滚|还原|其实|不用"
)
RETRACTION = re.compile(rf"{_RETRACTION}|^\W*(?:no|nope|wait|stop)\b|^不[对行要]", re.I)
# "Spaces are fine" lifts "Always use tabs" without a word in common.
REVISION = re.compile(
    rf"{_RETRACTION}|\b(?:(?:is|are|'s|'re|be) (?:\w+ )?(?:fine|ok|okay|allowed|acceptable|better)|you (?:can|may)"
    r"|feel free|from now on|going forward|no need|prefer|rather)\b"
    r"|也行|也可以|就行|就好|可以了|没关系|允许|以后|从现在",
    re.I,
)
_WORD = re.compile(r"[a-z][a-z0-9_]{2,}")
_HAN = re.compile(r"[\u4e00-\u9fff]{2,}")
_ENDING = re.compile(r"(?<=...)(?:ing|ed|es|e|s)$")
_COMMON = names(
    "the and for you your are was were this that these those with from have has had not but all any can could would "
    "should will just also then than there their they them what when where which who why how about into out our its "
    "please always never must only don doesn didn does did now let need want make sure get got like some more one "
    "too very here been being because still again yes okay thanks "
    "我们 你们 这个 那个 一个 一下 可以 不要 必须 什么 没有"
)


def is_filler(text: str) -> bool:
    return len(text) < _FILLER_CHARS and bool(_FILLER.fullmatch(text))


def is_answer(text: str, proposal: str) -> bool:
    """Whether it is a yes, or so short that it means nothing without the question."""
    if len(text) >= _ANSWER_CHARS or not _QUESTION.search(proposal[-_QUESTION_CHARS:]):
        return False
    if _YES.search(text[:_YES_CHARS]):
        return True
    return len(text) < _BARE_ANSWER_CHARS and not is_filler(text)


def subjects(text: str) -> frozenset[str]:
    """Its words without their endings, and its pairs of Chinese characters, less those that any sentence has."""
    words = {_ENDING.sub("", word) for word in _WORD.findall(text.lower()) if word not in _COMMON}
    pairs = {run[start : start + 2] for run in _HAN.findall(text) for start in range(len(run) - 1)}
    return frozenset(words | (pairs - _COMMON))
