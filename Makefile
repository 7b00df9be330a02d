# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin

# Compiling all of PyTorch is most of an install's time. Python keeps what it compiles on use.
INSTALL := $(BIN)/pip install --quiet --no-compile
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint reference weights

demo: .venv/.installed
	$(BIN)/unmingle demo -o out/demo --force

test: .venv/.developing
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --complete

lint: .venv/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reference: .venv/.developing
	$(BIN)/python docs/build_reference.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(INSTALL) --editable .
	touch $@

.venv/.developing: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --constraint constraints.txt --editable ".[dev]"
	touch $@ .venv/.installed

# The weights that are shipped. docs/networks.md credits the footage, which DATA must hold.
FOOTAGE = $(foreach clip,intel_cars intel_people tracktor_mouse tracktor_spider_1080p,\
	$(DATA)/video/unscored/$(clip)/input.mp4)

weights: .venv/.developing
	for name in refrpca-net corona; do \
		$(BIN)/unmingle train $(FOOTAGE) -o out/$$name --force \
			--network $$name --from-scratch --scenes 240 --steps 2000 && \
		cp out/$$name/weights.safetensors src/unmingle/weights/$$name.safetensors || exit 1; \
	done
