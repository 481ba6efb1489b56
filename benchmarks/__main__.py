"""`make bench`, or `make bench ONLY="searching job"`. Each part runs in a process of its own."""

import subprocess
import sys

from benchmarks.timing import DATA

PARTS = (
    "identification "
    "searching inner_loop job matching kinds nist unusual tenfold first_run reading curation "
    "cluster library siamese dreams ensemble prediction unknowns app reports studies"
)

if not DATA.is_dir():
    sys.exit(f"The benchmarks need the MassBank spectra in {DATA}; see docs/performance.md.")
for part in sys.argv[1:] or PARTS.split():
    print(f"\n== {part}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{part}"], check=True)
