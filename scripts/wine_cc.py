"""A C compiler for Windows Python under wine, which has the Linux side's MinGW gcc do the work.

wine can start a Linux program but cannot wait for it, so the results come back in files.
"""

import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PATIENCE = 600  # seconds


def on_linux(path: Path) -> str:
    command = ["winepath", "--unix", str(path)]
    return subprocess.check_output(command, encoding="utf-8").strip()


def main() -> int:
    folder = Path(tempfile.mkdtemp())
    here, there = (shlex.quote(on_linux(path)) for path in (Path.cwd(), folder))
    script = (
        f"cd {here}; unset TMPDIR TMP TEMP; export PATH=/usr/bin:/bin\n"
        f"x86_64-w64-mingw32-gcc {shlex.join(sys.argv[1:])} </dev/null >{there}/out 2>{there}/err\n"
        f"echo $? >{there}/status.new; mv {there}/status.new {there}/status\n"
    )
    (folder / "script").write_bytes(script.encode())
    subprocess.run(["start.exe", "/unix", "/bin/sh", on_linux(folder / "script")], check=True)
    deadline = time.monotonic() + PATIENCE
    while not (folder / "status").exists():
        if time.monotonic() > deadline:
            sys.exit("error: the cross-compiler did not answer")
        time.sleep(0.05)
    sys.stdout.buffer.write((folder / "out").read_bytes())
    sys.stderr.buffer.write((folder / "err").read_bytes())
    return int((folder / "status").read_text())


if __name__ == "__main__":
    sys.exit(main())
