PYTHON ?= python3
# Add `train` for the tests and benchmarks that need PyTorch.
EXTRAS ?= munsell,dev
BIN := .venv/bin
UV := .uv/bin/uv
# Imports take three times as long without bytecode.
BYTECODE ?= --compile-bytecode
INSTALL := $(UV) pip install --quiet --python .venv $(BYTECODE) --constraint constraints.txt
# JupyterLab would ask the web for news, updates and extensions.
OFFLINE_LAB := --LabApp.extension_manager=readonly \
	--LabApp.news_url=None --LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate
export ORT_DISABLE_TELEMETRY := 1

.PHONY: install serve lab test lint bench pins

install: .venv/installed-$(EXTRAS)

serve: .venv/installed
	$(BIN)/specrec

lab: .venv/installed
	$(BIN)/jupyter lab $(OFFLINE_LAB) notebooks

# The workers fill the cores, so BLAS threads would only spin.
test: .venv/installed-$(EXTRAS) .venv/warm
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile $(TESTS)

lint: .venv/installed-$(EXTRAS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=.ci/packages $(BIN)/lint-imports --no-cache

bench: .venv/installed-$(EXTRAS) .venv/warm
	$(BIN)/python benchmarks/run.py $(PARTS)

pins: .venv/created
	$(UV) pip compile pyproject.toml --quiet --python .venv --all-extras --upgrade --no-annotate \
		--custom-compile-command "make pins" --output-file constraints.txt

# Outside this directory, because here pyenv would look for the Python that uv has yet to fetch.
$(UV):
	cd / && $(PYTHON) -m venv "$(CURDIR)/.uv"
	.uv/bin/python -m pip install --quiet uv

.venv/created: .python-version | $(UV)
	$(UV) venv --quiet --clear --seed .venv
	touch $@

.venv/installed: pyproject.toml constraints.txt .venv/created
	$(INSTALL) --editable ".[munsell]"
	touch $@

.venv/installed-%: pyproject.toml constraints.txt .venv/created
	$(INSTALL) --editable ".[$*]"
	touch .venv/installed $@

# Compiles the numerical kernels now, so that no test or benchmark waits for them.
.venv/warm: | .venv/installed-$(EXTRAS)
	$(BIN)/python -c "from specrec_dashboard.serving import start_warm_up; start_warm_up().join()"
	touch $@
