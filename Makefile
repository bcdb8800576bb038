SUPPORTED := import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 13))
PYTHON ?= $(shell for python in python3 python3.13 python3.12 python3.11; do \
	$$python -c '$(SUPPORTED)' 2>/dev/null && echo $$python && break; done)
INSTALL := .venv/bin/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: paper test lint benchmark

paper: .venv/.installed
	.venv/bin/python run.py -m dataset=iris,retention weighting=none,balanced

test: .venv/.installed-for-tests
	.venv/bin/python -m pytest

lint: .venv/.installed-for-tests
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

benchmark: .venv/.installed-for-tests
	$(INSTALL) '.[benchmark]'
	.venv/bin/python benchmarks/sweeps.py
	.venv/bin/python benchmarks/stores.py
	.venv/bin/python benchmarks/audits.py medium large predict

.venv/bin/python:
	@test -n "$(PYTHON)" || { echo "Python 3.11 to 3.13 is needed: make PYTHON=/path/to/python"; exit 1; }
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | .venv/bin/python
	@echo "Installing into .venv; this takes a minute or two."
	$(INSTALL) .
	@touch $@

.venv/.installed-for-tests: pyproject.toml constraints.txt | .venv/bin/python
	$(INSTALL) '.[test]'
	@touch $@ .venv/.installed
