"""The command line, or any code before it, in a process of its own."""

import os
import subprocess
import sys


class Process(subprocess.Popen):
    def __exit__(self, *details):
        self.kill()
        super().__exit__(*details)


def start(folder, line, setup="", **variables):
    code = f"{setup}\nfrom jaxct.cli import main\nmain()"
    return Process(
        [sys.executable, "-P", "-c", code, *line.split()],
        cwd=folder,
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(process, status=0):
    with process:
        output = process.communicate(timeout=500)[0]
    assert process.returncode == status, output
    return output
