"""Try each size limit of docs/limits.md on both sides, under a memory cap: limits.py [NAME...].

With no name it tries them all, which takes some minutes and 10 GB of disk. It exits with 1 if any fails.
"""

import sys
import tempfile

from limit_rig import Failure, Rig
from limit_trials import MB, TRIALS


def try_side(trial, *, over):
    """Print a row, and say whether the trial passed."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        rig = Rig(folder, trial.cap)
        problem = ""
        try:
            trial.run(rig, over)
            rig.check_that_it_answers()
        except (Failure, OSError) as error:
            problem = str(error)
        finally:
            rig.close()
    if rig.killed_for:
        problem = f"killed for {rig.killed_for}"
    figures = f"{rig.seconds:6.1f} s {rig.peak // MB:6,} of {trial.cap // MB:5,} MB"
    outcome = f"FAILED: {problem}" if problem else "ok"
    print(f"{trial.run.__name__:20} {'over' if over else 'under':5} {figures}  {outcome}", flush=True)
    return not problem


def main(names):
    if unknown := [name for name in names if name not in TRIALS]:
        sys.exit(f"Unknown: {', '.join(unknown)}. The limits are: {', '.join(TRIALS)}.")
    passed = [try_side(TRIALS[name], over=over) for name in names or TRIALS for over in (False, True)]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main(sys.argv[1:])
