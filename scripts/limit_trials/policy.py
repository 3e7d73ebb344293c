"""Limits on a policy file."""

from limit_rig import expect

from .common import MB, trial


def _check_policy(rig, text):
    file = rig.folder / "large.yaml"
    file.write_text(text, newline="")
    return rig.command("policy", "check", str(file))


@trial()
def policy_bytes(rig, over):
    expect("1,000,000 bytes" if over else ": ok", _check_policy(rig, "# x\n" * (MB // 4) + "\n" * over))


@trial()
def policy_values(rig, over):
    globs = "a," * (100_000 + (1 if over else -5))
    expect("100,000 values" if over else ": ok", _check_policy(rig, f"catalog: {{deny: [{globs}]}}"))
