"""A command on a terminal of its own."""

import os
import pty
import select
import subprocess
import sys

from tests.support.waiting import until


class Terminal:
    def __init__(self, *arguments, cwd, env):
        self.fd, inner = pty.openpty()
        command = [sys.executable, "-m", "flightreel", *map(str, arguments)]
        self.process = subprocess.Popen(
            command, cwd=cwd, env=os.environ | env, stdin=inner, stdout=inner, stderr=inner
        )
        self.inner, self.screen = inner, ""

    def answer(self, prompt, typed):
        start = len(self.screen)
        until(lambda: prompt in self.read()[start:], message=lambda: self.screen)
        os.write(self.fd, f"{typed}\n".encode())

    def read(self):
        while select.select([self.fd], [], [], 0)[0]:
            self.screen += os.read(self.fd, 65536).decode(errors="replace")
        return self.screen

    def end(self):
        until(lambda: self.read() and self.process.poll() is not None, message=lambda: self.screen)
        self.read()
        os.close(self.fd)
        os.close(self.inner)
        return self.process.returncode
