# make test, stress, bench, lint and format. doc/developing.md describes them.
.PHONY: test unit sanitize cli stress bench lint format

# Debian's own Python is the one that sees Debian's pytest.
PYTHON ?= /usr/bin/python3
JOBS ?= $(shell nproc)
# No test may reach a server that the machine names.
unexport DEBUGINFOD_URLS
PYTEST = TRACER='$(CURDIR)/tracer' $(PYTHON) -B -m pytest -c $(srcdir)/tests/pytest.ini

UNIT_SOURCES := $(call find_files,tests/unit,*.c)
UNIT_OBJECTS := $(call objects_of,build/tool,$(UNIT_SOURCES) $(ENGINE_SOURCES))
SANITIZED_OBJECTS := $(call objects_of,build/sanitized,$(UNIT_SOURCES) $(ENGINE_SOURCES))
CRITERION_LIBS = $(shell pkg-config --libs criterion)
SANITIZERS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all

test: deps
	$(MAKE) -j$(JOBS) cross build/unit-tests
	$(MAKE) unit
	$(MAKE) cli

unit: build/unit-tests
	build/unit-tests $(ARGS)

sanitize: build/unit-tests-sanitized
	build/unit-tests-sanitized $(ARGS)

cli: all
	$(PYTEST) -n $(JOBS) -m 'not stress' $(srcdir)/tests/cli $(ARGS)

stress: deps cross
	$(PYTEST) -n $(JOBS) -m stress $(srcdir)/tests/cli $(ARGS)

bench: deps cross
	TRACER='$(CURDIR)/tracer' $(PYTHON) -B $(srcdir)/tests/bench/run.py $(ARGS)

build/unit-tests: $(UNIT_OBJECTS)
	$(call quiet,LINK) $(CC) $(CFLAGS) $(LDFLAGS) $(UNIT_OBJECTS) $(TOOL_LIBS) $(CRITERION_LIBS) -o $@

build/unit-tests-sanitized: $(SANITIZED_OBJECTS)
	$(call quiet,LINK) $(CC) $(SANITIZERS) $(LDFLAGS) $(SANITIZED_OBJECTS) $(TOOL_LIBS) $(CRITERION_LIBS) -o $@

build/sanitized/%.o: $(srcdir)/%.c config.mk
	@mkdir -p $(@D)
	$(call quiet,CC) $(CC) $(TOOL_CFLAGS) $(CPPFLAGS) $(SANITIZERS) -MMD -MP -c $< -o $@

# Debian 12 has no ruff, and its ESLint cannot parse the page.
build/linters/node_modules/.package-lock.json: $(wildcard $(srcdir)/tests/linters/package*.json) | deps
	@mkdir -p build/linters
	cp $^ build/linters
	npm ci --prefix build/linters --ignore-scripts --no-audit --no-fund

lint: deps build/linters/node_modules/.package-lock.json
	NODE_PATH='$(CURDIR)/build/linters/node_modules' JOBS=$(JOBS) \
		TOOL_CFLAGS='$(subst ','\'',$(TOOL_CFLAGS)) -Werror' $(srcdir)/tests/lint.sh $(FILES)

format:
	$(srcdir)/tests/lint.sh --format $(FILES)
