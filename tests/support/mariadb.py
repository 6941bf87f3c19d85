"""A private MariaDB server on loopback."""

import getpass
import shutil
import subprocess
import tempfile
from pathlib import Path

import pymysql

from tests.support.waiting import free_port, until


class MariaDB:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="flightreel-mariadb-"))
        self.port = free_port()
        options = f"--datadir={self.folder} --port={self.port} --socket={self.folder}/socket"
        small = "--skip-grant-tables --innodb-log-file-size=4M --bind-address=127.0.0.1"
        program = shutil.which("mariadbd") or "/usr/sbin/mariadbd"
        command = [program, "--no-defaults", f"--user={getpass.getuser()}", *options.split(), *small.split()]
        install = [
            "mariadb-install-db",
            *command[1:3],
            f"--datadir={self.folder}",
            "--skip-test-db",
            small.split()[1],
        ]
        subprocess.run(install, check=True, capture_output=True)
        self._process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        until(self._answers)

    def _answers(self):
        try:
            pymysql.connect(host="127.0.0.1", port=self.port, user="root").close()
        except pymysql.OperationalError:
            return False
        return True

    def close(self):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self.folder)
