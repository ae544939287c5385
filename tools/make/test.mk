# Tests and linters. No test is listed here: pytest finds them all, and each target selects by the markers that
# pyproject.toml describes. TESTS narrows a target, as in `make test TESTS='tests/cli -k stage'`.

TEST_CACHE = $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/envforge-tests
TOOLCHAIN ?= $(abspath $(BUILD))/toolchain/.envforge/linux-x86_64/prefix
TOOLS ?= $(TEST_CACHE)/tools
TEAM_TOOLS = $(TEST_CACHE)/team-tools
ORACLES = $(TEST_CACHE)/oracles
FRAMEWORKS = $(TEST_CACHE)/frameworks
CPU_FRAMEWORKS = $(TEST_CACHE)/cpu-frameworks
SANITIZED = $(BUILD)/sanitized
LINT_TOOLS = $(BUILD)/lint-tools
FUZZ_CC ?= clang
FUZZ_SECONDS ?= 60

# $(call pytest,ENVFORGE,FORGENET'S BUILD FOLDER,MARKERS)
pytest = ENVFORGE=$(1) FORGENET_BUILD=$(2) SIMULATION=$(BUILD)/simulation TOOLCHAIN='$(TOOLCHAIN)' TOOLS='$(TOOLS)' \
	TEAM_TOOLS='$(TEAM_TOOLS)' ORACLES='$(ORACLES)' FRAMEWORKS='$(FRAMEWORKS)' CPU_FRAMEWORKS='$(CPU_FRAMEWORKS)' \
	$(PYTHON) -m pytest -q -n auto --durations 10 -m '$(3)' $(TESTS)
OFFLINE = not (real or full or windows_only)
# $(call python_environment,FOLDER,PACKAGES). The stamp lists the packages, so a change to them is noticed.
python_environment = tools/need-packages.sh python3-venv && { [ "$$(cat '$(1)/stamp' 2>/dev/null)" = '$(2)' ] || { \
	$(PYTHON) -m venv '$(1)' && '$(1)/bin/pip' install -q --no-cache-dir --no-compile $(2) && echo '$(2)' >'$(1)/stamp'; }; }
# $(call conda_environment,FOLDER,ONE OF ITS PROGRAMS,PACKAGES)
conda_environment = test -x '$(1)/bin/$(2)' || \
	CONDA_OVERRIDE_CUDA=12.9 micromamba create -y -q -p '$(1)' --override-channels -c conda-forge $(3)

.PHONY: test test-slow test-sanitized test-windows test-real test-full lint lint-windows fuzz

test: need-programs
	$(call pytest,$(BUILD)/envforge,$(BUILD),$(OFFLINE) and not slow)

test-slow: need-programs
	$(call pytest,$(BUILD)/envforge,$(BUILD),$(OFFLINE) and slow)

test-sanitized: need-programs
	@$(SUBMAKE) BUILD=$(SANITIZED) test-programs
	$(call pytest,$(SANITIZED)/envforge,$(SANITIZED),$(OFFLINE) and not unsanitized)

test-windows: need-windows
	$(call pytest,$(WINDOWS)/envforge.exe,$(BUILD),windows and not (real or full))

test-real: need-toolchain need-windows need-peers static
	status=0; \
	$(call pytest,$(BUILD)/envforge,$(BUILD),real and not full) --dist loadfile || status=1; \
	$(call pytest,$(STATIC)/envforge,$(BUILD),static and not full) || [ $$? = 5 -a -n "$(TESTS)" ] || status=1; \
	exit $$status

test-full: need-toolchain need-windows need-peers need-frameworks bare-root dist gpu-bundle test-mutants
	$(call pytest,$(BUILD)/envforge,$(BUILD),full)

lint:
	@tools/need-packages.sh lint
	@$(call python_environment,$(LINT_TOOLS),ruff==0.17.8 mypy==2.5.0)
	@PATH="$(abspath $(LINT_TOOLS))/bin:$$PATH" tools/lint/lint.sh

# These are the files that Linux's lint cannot see, or sees only half of.
lint-windows:
	@tools/need-packages.sh lint windows
	@$(SUBMAKE) $(WINDOWS)/libraries.txt $(WINDOWS_STB)
	@git grep -lE '^#if.*(_WIN32|EF_ON_WINDOWS)' -- 'src/*.c' | xargs ls src/common/os/windows/*.c | tr '\n' '\0' | \
		tools/lint/tidy.sh --target=x86_64-w64-mingw32 $(WINDOWS_FLAGS)

# ---- The fuzzers of the readers of programs, of data sets and of Python requirements ----

FUZZ = $(abspath $(BUILD))/fuzz
FUZZ_OPTIONS = -max_total_time=$(FUZZ_SECONDS) -timeout=5 -rss_limit_mb=1024 -artifact_prefix=$(FUZZ)/ -verbosity=0 \
	-print_final_stats=1

$(FUZZ)/binary: src/envforge/catalog/capability.c src/envforge/catalog/platform.c \
	$(filter-out %/loading.c,$(wildcard src/envforge/binary/*.[ch]))
$(FUZZ)/dataset: $(wildcard src/common/dataset/*.[ch] src/common/darknet/*.[ch])
$(FUZZ)/python: $(addprefix src/envforge/,catalog/python_requirement.c catalog/platform.c codec/json.c codec/toml.c \
	codec/url.c python/pylock.c)

# clang 14 does not define the macro by which the arena knows of ASan.
$(FUZZ)/binary $(FUZZ)/dataset $(FUZZ)/python: $(FUZZ)/%: tests/fuzz/%.c $(wildcard src/common/base/*.c src/common/os/*.c)
	@tools/need-packages.sh fuzz
	@mkdir -p $(@D)
	$(SHOW)$(FUZZ_CC) -std=c11 $(INCLUDES) -O1 -g $(SANITIZE) -fsanitize=fuzzer -D__SANITIZE_ADDRESS__ -o $@ \
		$(filter %.c,$^) $(LIBRARIES)

.PHONY: fuzz-binary fuzz-dataset fuzz-python
fuzz: fuzz-binary fuzz-dataset fuzz-python

fuzz-binary: $(FUZZ)/binary
	$(PYTHON) tests/fuzz/seeds.py $(FUZZ)/corpus
	$< $(FUZZ_OPTIONS) $(FUZZ)/corpus

fuzz-dataset: $(FUZZ)/dataset
	rm -rf $(FUZZ)/images
	$(PYTHON) tests/fuzz/dataset_seeds.py $(FUZZ)/annotations $(FUZZ)/images
	cd $(FUZZ)/images && $< $(FUZZ_OPTIONS) $(FUZZ)/annotations

fuzz-python: $(FUZZ)/python
	mkdir -p $(FUZZ)/requirements
	$< $(FUZZ_OPTIONS) $(FUZZ)/requirements tests/fuzz/python_seeds

# ---- Parts of the targets above, which can also be run alone ----

.PHONY: test-trainer test-team test-trainer-real test-models-real test-trainer-full test-installed test-mutants

test-trainer: TESTS = tests/forgenet
test-trainer: test test-slow test-sanitized

test-team: TESTS = tests/team
test-team: need-windows
test-models-real: TESTS = tests/forgenet/test_forgenet_opencv.py
test-trainer-real: TESTS = tests/forgenet
test-trainer-real: $(if $(filter file,$(origin TOOLCHAIN)),need-toolchain)
test-team test-models-real test-trainer-real: need-programs need-peers
	$(call pytest,$(BUILD)/envforge,$(BUILD),real and not full) -rsP

test-trainer-full: TESTS = tests/forgenet/test_forgenet_full.py
test-trainer-full: need-programs
test-installed: TESTS = tests/team
test-installed: bare-root dist gpu-bundle need-toolchain
test-trainer-full test-installed:
	$(call pytest,$(BUILD)/envforge,$(BUILD),full) -rsP

test-mutants:
	@tools/need-packages.sh test
	$(PYTHON) tests/forgenet/mutate.py $(BUILD)/mutants

# ---- Steps that install or build what the tests need ----

.PHONY: need-packages need-programs need-windows need-toolchain need-peers need-frameworks bare-root

# Every Debian package of CI's targets, in one call of apt.
need-packages:
	@tools/need-packages.sh lint test peers windows wine $(STATIC_PACKAGES)

need-programs:
	@tools/need-packages.sh test
	@$(call python_environment,$(TEST_CACHE)/uv,uv==0.14.0)
	@$(SUBMAKE) test-programs

need-windows:
	@tools/need-packages.sh test windows wine
	@$(SUBMAKE) windows $(WINDOWS)/probe.exe

# One real toolchain, fetched by envforge itself, and two tools that only the tests need.
REAL_ENVFORGE = ENVFORGE_HOME='$(TEST_CACHE)/store' $(BUILD)/envforge -C $(BUILD)/toolchain
need-toolchain: need-programs
	@command -v micromamba >/dev/null || { echo "error: the real-package tests need micromamba on PATH" >&2; exit 2; }
	@mkdir -p $(BUILD)/toolchain
	$(REAL_ENVFORGE) init --force --gpu 'GTX 1060' --gpu 'RTX 4090' --driver 575.57.08 --source conda >/dev/null
	$(REAL_ENVFORGE) sync
	@$(call conda_environment,$(TOOLS),cuobjdump,cuda-version=12.9 cuda-cuobjdump cuda-compat=12.9)

# Other people's programs, which read what ours write or give results to compare with.
need-peers:
	@tools/need-packages.sh peers
	@$(call conda_environment,$(TEAM_TOOLS),actionlint,actionlint powershell)
	@$(call python_environment,$(TEAM_TOOLS)/cyclonedx,cyclonedx-python-lib[json-validation])
	@$(call python_environment,$(ORACLES),opencv-python-headless==4.* pycocotools)
	@$(call python_environment,$(CPU_FRAMEWORKS),paddlepaddle setuptools onnxruntime)

need-frameworks:
	@$(call python_environment,$(FRAMEWORKS),torch torchvision)

bare-root:
	@tools/package/bare-root.sh '$(TEST_CACHE)/bare-root'
