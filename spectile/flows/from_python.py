"""The driver of a flow that Python asked for, as a program: `FOLDER`."""

import sys
from pathlib import Path

from spectile.api.flow_process import read_request, write_answer
from spectile.errors import SpectileError
from spectile.runtime.session import session


def main(folder: Path) -> None:
    name, arguments, classes = read_request(folder)
    answer: object
    try:
        with session() as opened:
            from spectile.flows import launching

            run = launching.create_run(opened, name, launching.saved_parameters(name, arguments))
            answer = launching.drive(name, run, arguments)
    except (SpectileError, OSError) as error:
        answer = error
    write_answer(folder, answer, classes)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
