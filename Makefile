# `implicit` and `vowpalwabbit`, which the benchmarks compare with, have no build for a later Python yet.
PYTHON ?= $(if $(shell python3.14 -V 2>/dev/null),python3.14,python3)
BIN := .venv/bin
IS_NEW_ENOUGH := -c 'import sys; sys.exit(sys.version_info < (3, 14))'

.PHONY: run test lint types benchmark

run: .venv/installed
	$(BIN)/python evaluate.py --env ChoiceRanking-v0 TripAdvisorRanking-v0 TradeoffRanking-v0 RetentionRanking-v0 \
		--agents collaborative user-logistic pooled-logit popularity mou-ucb ranked-linucb random --trials 3000 --seeds 3

# Otherwise both workers would start a thread for every core, and each process of a test might compile the source.
test: lint types
	OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n 2 --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy needs the folders in their installed shape.
types: .venv/installed-dev
	rm -rf build/types && mkdir -p build/types
	cp -R core build/types/mocrb
	cp -R ratings envs agents offline runner build/types/mocrb
	MYPYPATH=build/types $(BIN)/mypy -p mocrb

benchmark: .venv/installed-dev
	$(BIN)/python -m benchmarks

# A .venv that an old Python made, or that has lost its Python or its pip, is made afresh.
.venv/installed: pyproject.toml constraints.txt
	@if ! { $(BIN)/python $(IS_NEW_ENOUGH) && $(BIN)/pip --version; } >/dev/null 2>&1; then \
		$(PYTHON) $(IS_NEW_ENOUGH) || { \
			echo "mocrb needs Python 3.14 or later, which $(PYTHON) is not. Name one: make PYTHON=python3.14" >&2; \
			exit 1; }; \
		$(PYTHON) -m venv --clear .venv; \
	fi
	$(BIN)/pip install --quiet -c constraints.txt -e .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@
