# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin

# Compiling all of PyTorch is most of an install's time. Python keeps what it compiles on use.
INSTALL := $(BIN)/pip install --quiet --no-compile
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint reference graphs weights ablations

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

# The graphs that run the networks without PyTorch. Remake them when `MaskedRPCANet` changes.
graphs: .venv/.developing
	$(BIN)/python -m unmingle.nn.footage.export

# The weights that are shipped. docs/networks.md credits the footage, which DATA must hold.
DEVICE ?= cuda
FOOTAGE = $(sort $(wildcard $(DATA)/training/clips/*.mp4)) \
	$(foreach clip,intel_cars intel_people tracktor_mouse tracktor_spider_1080p,\
	$(DATA)/video/unscored/$(clip)/input.mp4)
TRAIN = $(BIN)/unmingle train $(FOOTAGE) --cutouts $(DATA)/training/cutouts --device $(DEVICE) --force
AFRESH = --from-scratch --crop 160 --learning-rate 0.005

# The second run, on new scenes, undoes what the first has learned by heart.
weights: .venv/.developing
	for name in refrpca-net corona; do \
		$(TRAIN) -o out/$$name-first --network $$name $(AFRESH) \
			--scenes 3340 --steps 19000 --batch 24 && \
		$(TRAIN) -o out/$$name --network $$name --weights out/$$name-first/weights.safetensors \
			--scenes 1000 --steps 6100 --batch 4 --crop 192 --learning-rate 0.0007 --seed 1 && \
		cp out/$$name/weights.safetensors src/unmingle/weights/$$name.safetensors || exit 1; \
	done

# The networks that docs/benchmarks.md compares, to see what each part is worth.
ablations: .venv/.developing
	for name in refrpca-net refrpca-net-unreferenced refrpca-net-unrefitted; do \
		for seed in 0 1 2; do \
			$(TRAIN) -o out/ablations/$$name-$$seed --network $$name --seed $$seed $(AFRESH) \
				--scenes 800 --steps 2600 --batch 16 || exit 1; \
		done; \
	done
