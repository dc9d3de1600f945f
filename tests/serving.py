"""A real `nbcli serve` on a free port of loopback, for the tests."""

import http.client
import json
import os
import re
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass


@dataclass
class Server:
    process: subprocess.Popen
    port: int

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)

    def ask(self, path, body=None, **headers):
        """Give the status and the JSON of a GET, or with a body of a POST."""
        content = json.dumps(body) if isinstance(body, dict | list) else body
        with closing(self.connect()) as connection:
            connection.request("GET" if body is None else "POST", path, content, headers)
            response = connection.getresponse()
            return response.status, json.load(response)

    def health_when(self, condition):
        deadline = time.monotonic() + 30
        while not condition(health := self.ask("/health")[1]):
            assert time.monotonic() < deadline, health
            time.sleep(0.03)
        return health


@contextmanager
def served(*arguments, **environment):
    command = [sys.executable, "-m", "nbcli", "serve", "--port", "0", *map(str, arguments)]
    environment = os.environ | {"NBCLI_TOKEN": ""} | environment
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            lines = []
            for line in process.stderr:
                lines.append(line)
                if port := re.search(r"Serving on http://127.0.0.1:(\d+)", line):
                    break
            else:
                raise AssertionError(lines)
            yield Server(process, int(port[1]))
        finally:
            process.kill()
