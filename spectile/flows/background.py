"""The driver of a submitted run that no deployment serves, as a program: `FLOW`.

It prints a line once it holds the server, and then reads the id of its run.
"""

import os
import sys
from contextlib import nullcontext
from uuid import UUID

from spectile.runtime.server.local import local_server
from spectile.runtime.session import named_server, session


def main(name: str) -> None:
    with nullcontext() if named_server() else local_server():
        print("ready", flush=True)
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        if run := sys.stdin.read():
            with session() as opened:
                from spectile.flows.launching import drive

                drive(name, opened.client.read_flow_run(UUID(run)))


if __name__ == "__main__":
    main(sys.argv[1])
