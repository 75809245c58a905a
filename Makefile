# Everything is installed under .venv/: one environment for each TVM, and one without TVM for JupyterLab.
PYTHON ?= python3
LAB := $(CURDIR)/.venv/lab/bin
RELAY := $(CURDIR)/.venv/relay/bin
RELAX := $(CURDIR)/.venv/relax/bin
# The tests need only its CPU build. It is kept apart, because TVM imports it if it can, which takes seconds.
TORCH ?= torch==2.13.0
PYTEST := -m pytest -q -n 2 --dist worksteal

# Without this, TVM 0.19 tries to download tuning logs on every build.
export TOPHUB_LOCATION := NONE
export JUPYTER_CONFIG_DIR := $(CURDIR)/.venv/jupyter/config
export JUPYTER_DATA_DIR := $(CURDIR)/.venv/jupyter/data
export IPYTHONDIR := $(CURDIR)/.venv/ipython

.PHONY: lab setup test test-whole test-colab test-torch test-forks test-gpu test-system lint check-extension benchmark real-models generated

lab: setup
	$(LAB)/jupyter lab examples/01-mali-tile-sizes.ipynb

setup: .venv/lab/ready .venv/relay/ready .venv/relax/ready

test: setup
	$(LAB)/python $(PYTEST) -m "not (relay or relax or system or whole)"
	$(RELAY)/python $(PYTEST) -m "relay and not (system or whole)"
	$(RELAX)/python $(PYTEST) -m "relax and not (system or whole)"

test-whole: setup
	$(LAB)/python -m pytest -q -m "whole and not (relay or relax)"
	$(RELAY)/python $(PYTEST) -m "whole and relay"
	$(RELAX)/python $(PYTEST) -m "whole and relax"

test-colab: .venv/relax/ready .venv/colab/ready
	PYTHONPATH=$(CURDIR)/.venv/colab $(RELAX)/python $(PYTEST) -m "relax or not (relay or system)" tests/notebook tests/render/test_widget.py tests/trial/test_isolate.py

test-torch: .venv/torch/ready
	PYTHONPATH=$(CURDIR)/.venv/torch $(RELAX)/python $(PYTEST) -m torch tests/models

test-forks: .venv/lab/ready
	$(LAB)/python -m scripts.try_forks

# Not in CI: it needs an NVIDIA GPU.
test-gpu: .venv/relax/ready
	$(RELAX)/python -m pytest -q tests/kernels/on_a_gpu.py

test-system: setup
	$(LAB)/python -m pytest -q -m "system and not relay and not relax"
	$(RELAY)/python -m pytest -q -m "system and relay"
	$(RELAX)/python -m pytest -q -m "system and relax"

lint: .venv/lab/ready
	$(LAB)/ruff check .
	$(LAB)/ruff format --check .
	$(LAB)/mypy
	$(LAB)/lint-imports

check-extension: .venv/lab/ready
	cd labextension && npm ci --no-audit --no-fund && npm run lint && npm run check-bundle
	cd labextension && PATH="$(LAB):$$PATH" npm run build

benchmark: setup
	-$(RELAY)/python -m benchmarks watching reporting reduce investigate tuning kernels planted_kernels
	-$(RELAX)/python -m benchmarks watching blockers depth profile kernels planted_kernels
	-$(LAB)/python -m benchmarks logs

# These download models from Hugging Face, and take several minutes each.
real-models: setup .venv/torch/ready
	$(RELAY)/pip install -q huggingface_hub
	$(RELAX)/pip install -q transformers xgboost-cpu
	-$(RELAY)/python -m benchmarks.real_models
	-PYTHONPATH=$(CURDIR)/.venv/torch $(RELAX)/python -m benchmarks.real_models
	-$(RELAX)/python -m benchmarks minilm profile_networks against_tuning

generated: .venv/lab/ready
	$(LAB)/python -m scripts.generate

.venv/lab/ready: pyproject.toml
	$(PYTHON) -m venv .venv/lab
	$(LAB)/pip install -q -e ".[lab,test,dev]"
	touch $@

.venv/relay/ready: pyproject.toml | .venv/lab/ready
	$(PYTHON) -m venv .venv/relay
	$(RELAY)/pip install -q -e ".[relay,test]" pyopencl
	$(RELAY)/python -m ipykernel install --prefix .venv/lab --name tvm-relay --display-name "TVM 0.19 (Relay)" --env TOPHUB_LOCATION NONE
	touch $@

.venv/relax/ready: pyproject.toml | .venv/lab/ready
	$(PYTHON) -m venv .venv/relax
	$(RELAX)/pip install -q -e ".[tvm,test]"
	$(RELAX)/python -m ipykernel install --prefix .venv/lab --name tvm-relax --display-name "TVM 0.27 (Relax)"
	touch $@

.venv/colab/ready: tests/colab-requirements.txt | .venv/relax/ready
	$(RELAX)/pip install -q --no-deps --upgrade --target .venv/colab -r $<
	touch $@

.venv/torch/ready: | .venv/relax/ready
	$(RELAX)/pip install -q --upgrade --target .venv/torch $(TORCH)
	touch $@
