"""Fuzz the parsers that this project wrote, guided by coverage. It needs `pip install atheris`, and Linux or macOS.

    fuzz.py FOLDER [TARGET...]      gives each target turns until it has had ten minutes of processor time
    fuzz.py FOLDER --seconds 0      only prints what the runs so far have found

FOLDER keeps each target's corpus, time and findings, so a run can be stopped and a later one carries on. A finding is
the shortest input that failed at one place, beside its traceback. Each turn tries the findings again, and drops those
that pass. The targets and their seeds are in fuzz_targets/.
"""

import argparse
import multiprocessing
import os
import signal
import sys
import tempfile
import time
import traceback
from multiprocessing.connection import wait
from pathlib import Path

import atheris
import msgspec
from fuzz_targets import Target, load_targets
from fuzz_targets.mutation import mutate_json

ROOT = Path(__file__).resolve().parents[1]
SLOWEST_INPUT = 10  # processor seconds; instrumented code is several times slower than the product
LONGEST_INPUT = 8192  # bytes


class Progress(msgspec.Struct):
    seconds: float = 0  # of processor time on new inputs, so without starting up and reading the corpus again
    inputs: int = 0


class Record:
    """What the folder keeps of one target."""

    def __init__(self, folder: Path) -> None:
        self.corpus, self.findings, self.log = folder / "corpus", folder / "findings", folder / "libfuzzer.log"
        self._progress = folder / "progress.json"
        self.corpus.mkdir(parents=True, exist_ok=True)
        self.findings.mkdir(exist_ok=True)

    def progress(self) -> Progress:
        if not self._progress.exists():
            return Progress()
        return msgspec.json.decode(self._progress.read_bytes(), type=Progress)

    def save(self, progress: Progress) -> None:
        draft = self._progress.with_suffix(".new")
        draft.write_bytes(msgspec.json.encode(progress))
        draft.replace(self._progress)

    def failing_inputs(self) -> list[Path]:
        return sorted(path for path in self.findings.iterdir() if path.suffix != ".txt")

    def add_finding(self, data: bytes, error: BaseException) -> None:
        frames = traceback.extract_tb(error.__traceback__)
        place = [frame for frame in frames if Path(frame.filename).resolve().is_relative_to(ROOT)][-1]
        name = f"{type(error).__name__}-{Path(place.filename).stem}-{place.lineno}"
        if isinstance(error, TooSlow | RecursionError):  # these strike at any line
            name = type(error).__name__
        path = self.findings / name
        if not path.exists() or len(data) < path.stat().st_size:
            path.write_bytes(data)
            path.with_suffix(".txt").write_text("".join(traceback.format_exception(error)), errors="backslashreplace")


class TooSlow(BaseException):
    """Not an Exception, which the product might catch."""


def _interrupt(*_: object) -> None:
    raise TooSlow


class Turn:
    """One target's run, in a process of its own, because libFuzzer never returns."""

    def __init__(self, target: Target, record: Record, seconds: float) -> None:
        self._target, self._record = target, record
        self._progress = record.progress()
        self._goal = self._progress.seconds + seconds
        self._old_inputs = 0
        self._clock = 0.0  # when the last input ended

    def run(self, scratch: str) -> None:
        record = self._record
        os.chdir(scratch)
        os.environ["CTXLEDGER_HOME"] = str(Path(scratch, "home"))
        os.dup2(os.open(record.log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), sys.stderr.fileno())
        signal.signal(signal.SIGPROF, _interrupt)
        self._retry_findings()
        for number, seed in enumerate(self._target.seeds):
            self._target.check(seed)  # a target that fails on its own seed is broken, and its time must not count
            (record.corpus / f"seed-{number}").write_bytes(seed)
        self._old_inputs = len(list(record.corpus.iterdir()))
        options = [f"-max_len={LONGEST_INPUT}", f"-artifact_prefix={record.findings}/", "-report_slow_units=600"]
        mutator = {"custom_mutator": mutate_json} if self._target.takes_json else {}
        atheris.Setup([sys.argv[0], str(record.corpus), *options], self._take_input, **mutator)
        atheris.Fuzz()

    def _retry_findings(self) -> None:
        for path in self._record.failing_inputs():
            data = path.read_bytes()
            path.unlink()
            path.with_suffix(".txt").unlink(missing_ok=True)
            self._check(data)

    def _take_input(self, data: bytes) -> None:
        self._check(data)
        started, self._clock = self._clock, time.process_time()
        if self._old_inputs:  # libFuzzer runs the whole corpus first
            self._old_inputs -= 1
            return
        progress = self._progress
        whole_seconds = int(progress.seconds)
        progress.seconds += self._clock - started
        progress.inputs += 1
        is_over = progress.seconds >= self._goal
        if is_over or int(progress.seconds) > whole_seconds:  # so a run that is stopped loses under a second
            self._record.save(progress)
        if is_over:
            os._exit(0)

    def _check(self, data: bytes) -> None:
        signal.setitimer(signal.ITIMER_PROF, SLOWEST_INPUT)
        try:
            self._target.check(data)
        except (Exception, TooSlow) as error:
            self._record.add_finding(data, error)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)


def take_turns(targets: dict[str, Target], records: dict[str, Record], options: argparse.Namespace) -> list[str]:
    """The target that has had least time goes next. Gives those whose process died, which get no further turn."""
    running: dict[str, multiprocessing.Process] = {}
    died: list[str] = []
    forking = multiprocessing.get_context("fork")  # so that the product is instrumented only once
    with tempfile.TemporaryDirectory() as scratch:
        while True:
            left = {name: options.seconds - record.progress().seconds for name, record in records.items()}
            waiting = [name for name in records if left[name] > 0 and name not in running and name not in died]
            if waiting and len(running) < options.processes:
                name = max(waiting, key=left.get)
                turn = Turn(targets[name], records[name], min(options.turn, left[name]))
                running[name] = forking.Process(target=turn.run, args=[tempfile.mkdtemp(dir=scratch)], daemon=True)
                running[name].start()
                continue
            if not running:
                return died
            ended = wait([process.sentinel for process in running.values()])
            name = next(name for name, process in running.items() if process.sentinel in ended)
            process = running.pop(name)
            process.join()
            if process.exitcode:
                died.append(name)


def print_report(records: dict[str, Record], died: list[str]) -> None:
    for name, record in records.items():
        progress = record.progress()
        print(f"{name:16} {progress.seconds:6.0f} s {progress.inputs:12,} inputs")
        for path in record.failing_inputs():
            print(f"    fails on {path}")
        if name in died:
            print(f"    its process died; see {record.log}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("targets", nargs="*", help="by default, all")
    parser.add_argument("--seconds", type=float, default=600, help="for each target, counting earlier runs")
    parser.add_argument("--turn", type=float, default=120, help="the seconds after which another target goes next")
    parser.add_argument("--processes", type=int, default=2)
    options = parser.parse_args()

    with atheris.instrument_imports(include=["ctxledger"]):  # it stays on for what the product imports late
        targets = load_targets()
        if unknown := set(options.targets) - set(targets):
            parser.error(f"there is no target {min(unknown)}. Choose from {', '.join(targets)}.")
        records = {name: Record(options.folder.resolve() / name) for name in options.targets or targets}
        died = take_turns(targets, records, options)
    print_report(records, died)
    return int(bool(died) or any(record.failing_inputs() for record in records.values()))


if __name__ == "__main__":
    sys.exit(main())
