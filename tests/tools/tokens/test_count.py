import argparse
import inspect

from ctxledger.tools.tokens import _encoding, count_tokens


def test_the_vocabulary_is_o200k_base():
    assert _encoding().encode_ordinary("hello world") == [24912, 2375]


def test_a_long_text_counted_in_pieces_has_the_count_of_the_whole():
    text = inspect.getsource(argparse)
    assert count_tokens(text) == len(_encoding().encode_ordinary(text))


def test_special_token_text_and_a_lone_surrogate_count_as_ordinary_text():
    assert count_tokens("<|endoftext|>\ud800") > 3


def test_a_very_long_run_of_spaces_is_counted():
    assert count_tokens(" " * 1_000_000) > 1000
