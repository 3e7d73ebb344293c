"""What is remembered of the tasks that an HTTP caller has started."""

from types import SimpleNamespace

import pytest

from ctxledger.policies.model import Policy
from ctxledger.server.serve.known_tasks import KnownTasks, Task
from ctxledger.server.upstream.guard import Asked, Guard
from ctxledger.tools.core.caller import Caller


@pytest.mark.parametrize(("under_other_grants", "remembered"), [(0, "bc"), (2_000_000, "c"), (5_000_000, "")])
def test_past_the_bound_the_oldest_arguments_go_and_their_tasks_stay(home, under_other_grants, remembered):
    known, link = KnownTasks(Guard("lab", "lab"), lambda: under_other_grants), SimpleNamespace(task_editors={})
    caller = Caller(policy=Policy(), home=home, local=False)
    for id in "abc":
        known.add(Task(id, link, Asked("research", {"text": "x" * 1_500_000}), []), caller)
    assert {task.id: task.call.arguments is not None for task in known} == {id: id in remembered for id in "abc"}
