# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin

# Compiling all of PyTorch is most of an install's time. Python keeps what it compiles on use.
INSTALL := $(BIN)/pip install --quiet --no-compile
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint reference graphs weights motion-weights voice-weights ablations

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

# The graphs that run the networks without PyTorch. Remake them when a network changes.
graphs: .venv/.developing
	$(BIN)/python -m unmingle.nn.footage.export

# The weights that are shipped. docs/networks.md credits the footage, which DATA must hold.
DEVICE ?= cuda
FOOTAGE = $(sort $(wildcard $(DATA)/training/clips/*.mp4)) \
	$(foreach clip,intel_cars intel_people tracktor_mouse tracktor_spider_1080p,\
	$(DATA)/video/unscored/$(clip)/input.mp4)
TRAIN = $(BIN)/unmingle train $(FOOTAGE) --cutouts $(DATA)/training/cutouts --device $(DEVICE) --force
AFRESH = --from-scratch --crop 160 --learning-rate 0.005

# Three networks are trained in two runs each. The two that are shipped then learn from all three.
weights: .venv/.developing
	for run in refrpca-net:0 refrpca-net:1 corona:0; do \
		name=$${run%:*}; seed=$${run#*:}; out=out/$$name-$$seed; \
		$(TRAIN) -o $$out-first --network $$name --seed $$seed $(AFRESH) \
			--scenes 4200 --steps 34000 --batch 24 && \
		$(TRAIN) -o $$out --network $$name --seed $$seed --weights $$out-first/weights.safetensors \
			--scenes 4200 --steps 6000 --batch 24 --crop 160 --learning-rate 0.0006 || exit 1; \
	done
	for name in refrpca-net corona; do cp out/$$name-0/weights.safetensors out/$$name.safetensors; done
	$(BIN)/python -m unmingle.training.distillation out/refrpca-net.safetensors out/corona.safetensors \
		--teachers out/*-[01]/weights.safetensors --device $(DEVICE)
	cp out/refrpca-net.safetensors out/corona.safetensors src/unmingle/weights/

motion-weights: .venv/.developing
	$(BIN)/python -m unmingle.training.motion $(FOOTAGE) --cutouts $(DATA)/training/cutouts --bfloat16 \
		--out src/unmingle/weights/motion.safetensors

voice-weights: .venv/.developing
	$(BIN)/python -m unmingle.training.sounds.train src/unmingle/weights

# The networks that docs/benchmarks.md compares, to see what each part is worth.
ablations: .venv/.developing
	for name in refrpca-net refrpca-net-unreferenced refrpca-net-unrefitted; do \
		for seed in 0 1 2; do \
			$(TRAIN) -o out/ablations/$$name-$$seed --network $$name --seed $$seed $(AFRESH) \
				--scenes 900 --steps 2600 --batch 16 || exit 1; \
		done; \
	done
