import json

import pytest
from support.conversations import assistant, sent, user, work

from ctxledger.tools.assemble import assemble_context

RULES = (
    "Ground rules:\n"
    + "".join(f"- The folder legacy{n} is frozen until the audit ends.\n" for n in range(14))
    + "Thanks!"
)
OPENINGS = [[], [user("hi"), assistant("Hello!")], [user("Start."), assistant("Started.")]]


def request_after(opening):
    talk = [
        user(RULES),
        assistant("Shall I delete the backups?"),
        user("No"),
        assistant("Fine."),
        user("Go on with it."),
    ]
    return json.dumps(sent(assemble_context(history=[*opening, *talk, *work(60)], window=9000)))


@pytest.fixture
def crowded():
    chatter = [message for n in range(300) for message in (assistant("Done."), user(f"and what about item {n}?"))]
    return assemble_context(history=[user("Go."), assistant("ok"), user("I never eat peanuts."), *chatter], window=3000)


def test_a_rule_outlasts_chatter(crowded):
    assert "peanuts" in sent(crowded)[1]["content"]


def test_statements_that_do_not_fit_give_a_warning(crowded):
    assert "over the pins' cap" in crowded["warnings"][0]


@pytest.mark.parametrize("opening", OPENINGS)
def test_a_long_list_of_rules_is_kept_whole(opening):
    assert json.dumps(RULES)[1:-1] in request_after(opening)


@pytest.mark.parametrize("opening", OPENINGS)
def test_a_short_refusal_is_kept_with_its_question(opening):
    assert 'said \\"No\\" to: \\"Shall I delete the backups?' in request_after(opening)


def test_of_a_long_paste_only_the_words_around_it_and_its_rules_are_pinned():
    filler = "The build went on.\n" * 300
    paste = f"Look at this log.\n\n{filler}You must never restart it.\n{filler}\nThen tell Ann."
    history = [user("Go."), assistant("ok"), user(paste), *work(60)]
    lines = sent(assemble_context(history=history, window=9000))[1]["content"].splitlines()
    assert lines[1:4] == [
        "[2, part] Look at this log.",
        "[2, part] You must never restart it.",
        "[2, part] Then tell Ann.",
    ]


@pytest.mark.parametrize(
    ("rule", "later"),
    [
        ("Always use tabs.", "Spaces are fine."),
        ("Never touch the lock file.", "the lock file could do with a refresh"),
        ("必须用制表符缩进。", "空格也行。"),
    ],
)
@pytest.mark.parametrize("window", [1500, 3000])
def test_a_rule_is_never_pinned_without_a_later_statement_on_its_subject(rule, later, window):
    others = [message for n in range(200) for message in (assistant("Done."), user(f"I must have item {n}"))]
    history = [user("Go."), assistant("ok"), user(rule), assistant("ok"), user(later), *others]
    pinned = sent(assemble_context(history=history, window=window))[1]["content"]
    assert later in pinned or rule not in pinned


def test_a_rule_that_outranks_chatter_brings_its_retraction_with_it():
    chatter = [message for n in range(300) for message in (assistant("Done."), user(f"item {n}"))]
    rules = [user("I always want tabs."), assistant("ok"), user("tabs were a mistake?")]
    result = assemble_context(history=[user("Go."), assistant("ok"), *rules, *chatter], window=3000)
    assert "tabs were a mistake?" in sent(result)[1]["content"]


def pins_of(*said, window=4000):
    history = [user("Go.")]
    for words in said:
        history += [assistant("Noted. " * 30), user(words)]
    return sent(assemble_context(history=[*history, *work(20)], window=window))[1]["content"]


ENGLISH_TALK = [
    f"Actually I want the report on item {n} moved to the second page, below the table of last year's sales."
    if n % 10 == 0
    else f"Can you recommend a hotel near site {n}?"
    for n in range(100)
]
CHINESE_TALK = [
    f"其实我想把第{n}天的酒店换到市中心，离地铁站近一点，晚上回来方便。"
    if n % 10 == 0
    else f"推荐一下第{n}天的景点吧。"
    for n in range(100)
]


@pytest.mark.parametrize(
    ("rule", "talk"),
    [
        ("Never push to main.", ENGLISH_TALK),
        ("Don't recommend anything that needs a flight.", ENGLISH_TALK),
        ("所有价格必须用人民币标出。", CHINESE_TALK),
        ("不要推荐需要坐飞机的行程。", CHINESE_TALK),
    ],
)
def test_an_early_rule_outlasts_talk_that_changes_other_things(rule, talk):
    pinned = pins_of(rule, "item 0", *talk)
    assert rule in pinned
    assert "more did not fit, and may change these" in pinned


def test_a_statement_that_a_rule_brings_along_brings_its_own_retraction():
    retraction = "As for the aquarium upkeep, I have come round."
    said = ["Never buy fish.", "item 0", "Fish bore me, given the aquarium upkeep.", "item 1", retraction]
    assert retraction in pins_of(*said, *ENGLISH_TALK)


def test_rules_do_not_crowd_out_the_request_being_worked_on():
    request = "Now compare the three offers for the roof, and tell me which of them is the cheapest over ten years."
    assert request in pins_of(*(f"Never open box{n}." for n in range(100)), request)
