PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
AGENT ?= oracle scripted/reencoder scripted/dawdler scripted/impatient
DEMO := results/demo
# The scripted agents take seconds and fail on purpose. An agent of your choice shows its progress and failures.
DEMO_QUIET := $(if $(filter file,$(origin AGENT)),--quiet)
MODEL_SERVERS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/contractbench/model-servers
SURVEYED ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/contractbench/survey
TRAINERS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/contractbench/trainers
BUILT_IN_PACKS := $(patsubst src/contractbench/packs/%/pack.toml,%,$(wildcard src/contractbench/packs/*/pack.toml))

# As root, or with SYSTEM_PACKAGES=1, the test targets install Debian's packages too.
SYSTEM_PACKAGES ?= $(if $(filter 0,$(shell id -u)),1)

# Tests start hundreds of Pythons. With PYTHONDONTWRITEBYTECODE set, each would compile the source again.
COMPILE = @$(BIN)/python -m compileall -q src

.PHONY: demo test test-heavy test-slow test-servers test-training lint check check-levels bench audit-accuracy \
	guard-results survey docs constraints system-packages

demo: $(VENV)/.base  ## Run the suite with no API key, and write a report. AGENT=gpt-5.2 runs a model.
	$(BIN)/contractbench run $(addprefix --agent ,$(AGENT)) --outdir $(DEMO) $(DEMO_QUIET) $(FLAGS)
	$(BIN)/contractbench report $(DEMO) --output $(DEMO)/report.html
	@echo
	@$(BIN)/contractbench report $(DEMO) --format brief
	@echo
	@echo "Every episode is in the report. Open $(DEMO)/report.html"

test: $(VENV)/.dev
	@$(if $(SYSTEM_PACKAGES),scripts/system-packages test)
	$(COMPILE)
	$(BIN)/pytest -n auto -rsfE

test-heavy: $(VENV)/.all  ## Slow tests, containers, Ray and other frameworks.
	@$(if $(SYSTEM_PACKAGES),scripts/system-packages heavy)
	$(COMPILE)
	$(BIN)/pytest -m heavy -n 2 --dist loadfile -rsfE

test-slow: $(VENV)/.all  ## A small real model, the real Harbor and the soak test.
	@$(if $(SYSTEM_PACKAGES),scripts/system-packages heavy)
	$(BIN)/pytest -m slow -rsfE

# The tests run in a network namespace that has only loopback, so that neither server can reach out.
test-servers: $(VENV)/.dev  ## The real llama.cpp and Ollama. Needs micromamba or conda.
	@$(if $(SYSTEM_PACKAGES),scripts/system-packages test)
	scripts/install-model-servers "$(MODEL_SERVERS)"
	MODEL_SERVERS="$$(realpath "$(MODEL_SERVERS)")" bwrap --dev-bind / / --unshare-net --die-with-parent \
		$(BIN)/pytest -m servers -rsfE $(FLAGS) tests/agents/llm/test_real_servers.py

# Each trainer has an environment of its own. Only the model's download reaches beyond loopback.
test-training: $(VENV)/.dev  ## The real TRL, with a small model, and the real verifiers.
	@$(if $(SYSTEM_PACKAGES),scripts/system-packages test)
	$(PYTHON) -m venv "$(TRAINERS)/trl"
	"$(TRAINERS)/trl/bin/pip" install --quiet torch==2.13.0
	"$(TRAINERS)/trl/bin/pip" install --quiet trl==1.21.0 hypothesis pytest pytest-xdist -e .
	HF_HUB_DISABLE_TELEMETRY=1 "$(TRAINERS)/trl/bin/pytest" -m training -rsfE tests/integrations/test_real_trl.py
	$(PYTHON) -m venv "$(TRAINERS)/verifiers"
	"$(TRAINERS)/verifiers/bin/pip" install --quiet verifiers==0.4.0 ./environments/verifiers
	VERIFIERS_VENV="$$(realpath "$(TRAINERS)/verifiers")" bwrap --dev-bind / / --unshare-net --die-with-parent \
		$(BIN)/pytest -m training -rsfE tests/integrations/test_real_verifiers.py

lint: $(VENV)/.all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check: $(VENV)/.dev  ## Prove every built-in task sound.
	set -e; for pack in $(BUILT_IN_PACKS); do $(BIN)/contractbench check --pack $$pack; done

check-levels: $(VENV)/.dev  ## Prove the ladder sound at each of its levels. Outside CI.
	set -e; for level in $$(seq 12); do echo "Level $$level"; \
		$(BIN)/contractbench check --pack ladder --set level=$$level $(FLAGS); done

bench: $(VENV)/.all
	$(BIN)/python -m benchmarks $(FLAGS)

# Like test-servers, it runs where there is only loopback.
guard-results: $(VENV)/.dev  ## The tables of docs/guard-results.md. Installs mini-swe-agent.
	@$(if $(SYSTEM_PACKAGES),scripts/system-packages test)
	$(BIN)/python -m tests.support.mini_swe
	bwrap --dev-bind / / --unshare-net --die-with-parent $(BIN)/python -m benchmarks.guard_effect $(FLAGS)

audit-accuracy: $(VENV)/.dev  ## Hold `audit` against the logs of our own episodes.
	$(BIN)/python -m benchmarks.audit_accuracy $(FLAGS)

survey: $(VENV)/.dev  ## Install and probe well-known frameworks, and write docs/survey.md. Needs npm.
	@$(if $(SYSTEM_PACKAGES),scripts/system-packages test)
	$(BIN)/python -m survey "$(SURVEYED)" $(FLAGS)

docs: $(VENV)/.dev  ## Write the generated pages again.
	$(BIN)/python scripts/catalog.py

constraints:  ## Pin the newest versions that resolve together. Needs uv.
	uv pip compile pyproject.toml --extra all --extra dev --extra frameworks --universal --python-version 3.11 \
		--upgrade --no-header --no-annotate --quiet --output-file constraints.txt

system-packages:
	scripts/system-packages heavy

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "ContractBench needs Python 3.11 or newer. Name one with: make PYTHON=python3.12"; exit 2; }
	$(PYTHON) -m venv $(VENV) || { rm -rf $(VENV); exit 2; }

EXTRAS.dev := [dev,browser,mcp]
EXTRAS.all := [dev,all,frameworks]
$(VENV)/.base $(VENV)/.dev $(VENV)/.all: $(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/python
	@$(BIN)/python -m pip --version >/dev/null 2>&1 || $(BIN)/python -m ensurepip >/dev/null
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e '.$(EXTRAS.$*)'
	@touch $@
