import argparse
import base64
import inspect
import json
import random

import pytest

from ctxledger.tools.tokens import count_tokens
from ctxledger.tools.tokens.estimate import estimate_tokens

pick = random.Random(3)
SAMPLES = {
    "code": inspect.getsource(argparse),
    "prose": inspect.getdoc(random) + inspect.getdoc(json),
    "csv": "\n".join(f"2024-03-{n % 28 + 1:02},{pick.random() * 900:.4f},{pick.randrange(10**7)}" for n in range(500)),
    "json": json.dumps([{"id": n, "sha": pick.randbytes(20).hex(), "ok": True} for n in range(200)]),
    "base64": base64.b64encode(pick.randbytes(6000)).decode(),
    "chinese": "服务器在处理第3个请求时超时，请检查网络配置后重试。" * 50,
    "rare han": "".join(chr(pick.randrange(0x4E00, 0x9FA5)) for _ in range(900)),
    "russian": "Сервер не ответил вовремя, повторите запрос позже. " * 50,
    "polish": "Nie udało się otworzyć pliku, sprawdź uprawnienia użytkownika. " * 50,
    "emoji": "".join(chr(pick.randrange(0x1F300, 0x1F64F)) for _ in range(900)),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_the_estimate_is_cautious_but_not_wild(name):
    real = count_tokens(SAMPLES[name])
    assert real <= estimate_tokens(SAMPLES[name]) <= 3 * real
