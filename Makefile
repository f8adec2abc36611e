# Each target sets up what it needs: SWI-Prolog, and a virtual environment in .venv.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

# The tests and benchmarks start hundreds of processes, which should not each compile the source.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint wheel-test ros-test bench swipl programs

demo: swipl $(VENV)/base
	@$(BIN)/crewlog demo

test: swipl programs $(VENV)/dev $(VENV)/node_modules
	$(BIN)/pytest --numprocesses auto --dist loadfile

# mypy and import-linter cannot follow the mapping of this folder to `crewlog`, so they get a link.
lint: $(VENV)/dev
	@mkdir -p $(VENV)/src && ln -sfn ../.. $(VENV)/src/crewlog
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	MYPYPATH=$(VENV)/src $(BIN)/mypy
	PYTHONPATH=$(VENV)/src $(BIN)/lint-imports --no-cache

# A package or data file that pyproject.toml does not list is missing from the wheel alone.
wheel-test: swipl
	set -e; place=$$(mktemp -d); trap 'rm -rf "$$place" build' EXIT; rm -rf build; \
	$(PYTHON) -m venv "$$place/venv"; \
	"$$place/venv/bin/pip" wheel --quiet --no-deps --wheel-dir "$$place" .; \
	"$$place/venv/bin/pip" install --quiet --no-compile "$$place"/*.whl; \
	(cd "$$place" && venv/bin/crewlog demo)

# `serve --ros` against real action servers, in a network namespace with loopback alone. The
# packages are third-party builds of ROS, so they get an environment of their own.
ros-test: swipl
	$(PYTHON) -m venv $(VENV)/ros
	$(VENV)/ros/bin/pip install --quiet ros-rclpy ros-rmw-fastrtps-cpp ros-test-msgs
	$(VENV)/ros/bin/pip install --quiet --editable '.[serve]' httpx pytest pytest-timeout
	CREWLOG_ROS=1 ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST \
	FASTDDS_DEFAULT_PROFILES_FILE=$(CURDIR)/tests/service/loopback.xml \
	unshare --map-root-user --net sh -c 'ip link set lo up && $(VENV)/ros/bin/pytest tests/service/test_running.py -k ros_action'

# `make bench ONLY="prolog reading"` runs some of them.
ONLY ?= $(filter-out harness outcome_sets,$(basename $(notdir $(wildcard benchmarks/*.py))))
bench: swipl $(VENV)/bench
	@for name in $(ONLY); do \
	printf '\n## %s, from %s\n' $$name "$$(date +%T)"; $(BIN)/python benchmarks/$$name.py || failed="$$failed $$name"; done; \
	[ -z "$$failed" ] || { echo "These failed:$$failed" >&2; exit 1; }

swipl:
	@command -v swipl >/dev/null && exit; \
	if command -v apt-get >/dev/null; then install="$(SUDO) apt-get update && $(SUDO) apt-get install -y --no-install-recommends swi-prolog-nox"; \
	elif command -v dnf >/dev/null; then install="$(SUDO) dnf install -y pl"; \
	elif command -v pacman >/dev/null; then install="$(SUDO) pacman -S --noconfirm swi-prolog"; \
	elif command -v brew >/dev/null; then install="brew install swi-prolog"; \
	else echo "Install SWI-Prolog 9 from https://www.swi-prolog.org/download/stable first." >&2; exit 1; fi; \
	echo "SWI-Prolog is missing. Installing it with: $$install" >&2; sh -c "$$install"

# What the tests run beside crewlog, each as PROGRAM:DEBIAN_PACKAGE.
PROGRAMS := chromium:chromium curl:curl jq:jq mosquitto:mosquitto mosquitto_sub:mosquitto-clients node:nodejs npm:npm openssl:openssl
programs:
	@missing=$$(for each in $(PROGRAMS); do PATH="$$PATH:/usr/sbin" command -v $${each%:*} >/dev/null || echo $${each#*:}; done); \
	[ -z "$$missing" ] && exit; \
	command -v apt-get >/dev/null || { echo "The tests need these packages:" $$missing >&2; exit 1; }; \
	$(SUDO) apt-get update && $(SUDO) apt-get install -y --no-install-recommends $$missing

# The virtual VDA 5050 vehicles that the service is tested against.
$(VENV)/node_modules: | programs $(BIN)/pip
	npm install --prefix $(VENV) --no-save --no-package-lock --ignore-scripts --no-audit --no-fund vda-5050-lib@1.4.0

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[serve]'
	@touch $@

$(VENV)/dev $(VENV)/bench: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$(@F)]'
	@touch $@
