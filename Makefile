# Each target sets up .venv when it is missing, then passes its key=value words on to homeact.
PYTHON ?= python3
BIN := .venv/bin
COMMANDS := train extract check compare evaluate export predict teach record convert doctor
# mediapipe sends usage metrics from 0.10.35 on, and its OpenCV clashes with the headless one.
# This release has no wheel for Linux on aarch64, where the marker skips it.
INSTALL_MEDIAPIPE = $(BIN)/pip install --quiet --no-deps absl-py flatbuffers \
	"mediapipe==0.10.33; platform_machine != 'aarch64'"

# Without bytecode, every command would take seconds longer to start.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: $(COMMANDS) sweep map test lint docs mediapipe

$(COMMANDS): .venv/.installed
	$(BIN)/homeact $@ $(MAKEOVERRIDES)

sweep: .venv/.installed
	$(BIN)/homeact train --multirun $(MAKEOVERRIDES)

# With no words: a simulated tour of a simulated home, with the model of `make train`.
map: .venv/.installed $(if $(MAKEOVERRIDES),,checkpoints/simulated-kernel-1/manifest.json)
	$(BIN)/homeact map $(or $(MAKEOVERRIDES),bundle=checkpoints/simulated-kernel-1 source=simulated)

checkpoints/simulated-kernel-1/manifest.json: | .venv/.installed
	$(BIN)/homeact train out=$(@D)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

test: lint
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist loadfile

docs: .venv/.installed-docs
	$(BIN)/mkdocs build --strict

mediapipe: .venv/.installed
	$(INSTALL_MEDIAPIPE)

.venv/.installed-docs: .venv/.installed
	$(BIN)/pip install --quiet --no-compile --editable '.[docs]'
	touch $@

.venv/.installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --editable '.[xgboost]'
	$(BIN)/python -m compileall -qq -j0 -x '/tests?/' .venv/lib src || true
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/pip install --quiet --no-compile --editable '.[dev]'
	$(INSTALL_MEDIAPIPE)
	touch $@
