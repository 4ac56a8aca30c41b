PYTHON ?= python3
# DVC starts each stage with `python`, which has to be the environment's.
IN_VENV := . .venv/bin/activate &&

.PHONY: repro test lint

repro: .venv/.installed
	$(IN_VENV) dvc repro
	@git diff --quiet -- reports/metrics.json || echo "To compare experiments with these results, commit them: git commit -am Baseline"

test: lint
	$(IN_VENV) OMP_NUM_THREADS=1 pytest -n 2 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/.installed
	$(IN_VENV) ruff check && ruff format --check && mypy

.venv/.installed: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("Python 3.11 or newer is needed: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --requirement requirements.txt --editable .
	touch $@
