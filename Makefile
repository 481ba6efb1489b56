PYTHON ?= python3
TASKS := install demo test test-cluster test-bounds test-wheel docs bench

.PHONY: $(TASKS) constraints

$(TASKS):
	$(PYTHON) dev.py $@ $(ONLY)

# Pins what is installed. Run it after changing the dependencies and upgrading them in .venv.
constraints:
	.venv/bin/python -m pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt
