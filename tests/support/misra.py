"""Generated C under cppcheck's addon for MISRA C:2012."""

import subprocess
import tempfile
from pathlib import Path

from tests.support import tool

# The advisory rules that the C departs from. docs/misra.md gives the reason for each.
DEVIATIONS = {
    *(
        "2.3",
        "2.4",
        "2.5",
        "2.7",
        "8.7",
        "8.9",
        "10.5",
        "11.4",
        "12.1",
        "15.1",
        "15.4",
        "15.5",
        "17.8",
    ),
    *("18.4", "19.2", "20.10"),
}
_PLATFORMS = {16: ["--platform=avr8"], 32: ["--platform=unix32"]}
_AVR = ["-D__AVR__", "-D__FLASH", "-D__flash="]


def misra_findings(sources):
    """For each finding, its rule (or cppcheck's name for another error) and the line at fault."""
    target = sources.options.target
    command = [tool("cppcheck"), "--quiet", "--addon=misra", "--std=c99", "-D__GNUC__"]
    command += [*_PLATFORMS[target.int_bits], *(_AVR if target.family == "avr" else [])]
    with tempfile.TemporaryDirectory() as folder:
        for name, text in sources.files.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        done = subprocess.run(
            [*command, "--template={id} {file} {line}", f"{sources.name}.c"],
            cwd=folder,
            capture_output=True,
            text=True,
        )
    assert (done.returncode, done.stdout) == (0, ""), done.stdout
    findings = []
    for rule, name, line in map(str.split, done.stderr.splitlines()):
        text = sources.files[name].splitlines()[int(line) - 1] if name in sources.files else ""
        findings.append((rule.removeprefix("misra-c2012-"), text.strip()))
    return findings


def assert_misra_clean(sources):
    """Only the listed deviations are allowed."""
    faults = [
        f"{rule}: {line}"
        for rule, line in dict.fromkeys(misra_findings(sources))
        if rule not in DEVIATIONS
    ]
    assert not faults, "\n".join(faults)
