PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test lint benchmark fit scores quick-scores wheel-check

setup: .venv/.installed

demo: setup
	$(BIN)/python -m launch.demo

test: .venv/.development
	$(BIN)/python -m pytest -q --numprocesses=2 --dist=loadfile

lint: .venv/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

benchmark: .venv/.peer
	$(BIN)/python -m launch.benchmark

# make fit DATA=FOLDER [RUN=FOLDER]
fit: setup
	$(BIN)/python -m zs3d_jax.experiments.picture_reference
	$(BIN)/python -m launch.fit --data="$(DATA)" --workdir="$(RUN)"

# make scores DATA=FOLDER [FINAL=1] [WRITE=1] [ONLY=psb,rooms]
scores: setup
	$(BIN)/python -m launch.scores --data="$(DATA)" --groups="$(ONLY)" --final=$(or $(FINAL),0) --write=$(or $(WRITE),0)

quick-scores: setup
	$(BIN)/python -m launch.scores --quick --write=$(or $(WRITE),0)

wheel-check: .venv/.development
	bash .ci/check_wheel

.venv/.installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r requirements.txt
	$(BIN)/python -m pip install --quiet --no-deps -e .
	touch $@

.venv/.development: .venv/.installed requirements-dev.txt
	$(BIN)/python -m pip install --quiet -r requirements-dev.txt
	touch $@

# Apart from the rest, since they are large: the benchmark's peers, and the oracle of the image model's test.
.venv/.peer: .venv/.installed
	$(BIN)/python -m pip install --quiet onnx==1.24.0 onnxruntime==1.32.0 torch==2.13.0 transformers==5.27.1
	touch $@
