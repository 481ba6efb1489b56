"""Starting a process that outlives its terminal, and that Ctrl-C there does not reach."""

import subprocess
import sys
from typing import Any

# Keywords of `subprocess.Popen`.
DETACHED: dict[str, Any]
if sys.platform == "win32":
    DETACHED = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
else:
    DETACHED = {"start_new_session": True}
