# Each target installs what it lacks; see scripts/with-tools.

.PHONY: all install demo test test-long lint format sanitize races corpus fuzz bench gpu-kit gpu-check clean

WITH := scripts/with-tools
PYTEST := python -m pytest -q

# $(call build,FOLDER,TOOL SETS,CMAKE OPTIONS,TARGETS)
build = $(WITH) $2 -- sh -c 'cmake -S . -B $1 -G Ninja --log-level=WARNING $3 && cmake --build $1 --target $4'

all:
	@$(call build,build,build,,trainsitter)

PREFIX ?= $(HOME)/.local
install: all
	@$(WITH) build -- cmake --install build --prefix "$(PREFIX)"

demo:
	@$(call build,build,build,,trainsitter diverging-model)
	@scripts/demo

test:
	@$(call build,build,build test,-DTRAINSITTER_TESTS=ON,all)
	@$(WITH) build test -- build/unit-tests --gtest_brief=1
	@$(WITH) views python -- $(PYTEST) -n 3 --dist loadgroup tests/e2e

# The cases that take minutes each. They start Slurm, so they need root.
test-long:
	@$(call build,build,build test,-DTRAINSITTER_TESTS=ON,all)
	@$(WITH) cluster python -- $(PYTEST) -m long tests/e2e

sanitize:
	@$(call build,build-sanitize,build test,-DTRAINSITTER_TESTS=ON -DTRAINSITTER_SANITIZE=ON -DCMAKE_UNITY_BUILD=ON,unit-tests)
	@$(WITH) build test -- build-sanitize/unit-tests --gtest_brief=1

# The end-to-end tests of the parts with threads, under ThreadSanitizer. Each race leaves a file.
# Random bytes take minutes to read under it, so that test is left out.
THREADED := transparency job_comes_first alerts checkpoint_keeping gpu_runs gpu_listing prometheus scontrol nodes trace probe mirror
races:
	@$(call build,build,build test,-DTRAINSITTER_TESTS=ON,stand-ins)
	@$(call build,build-races,build,-DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS="-fsanitize=thread -g1" -DCMAKE_UNITY_BUILD=ON,trainsitter)
	@rm -f build-races/race.*
	@TEST_PROGRAM=$(CURDIR)/build-races/trainsitter TSAN_OPTIONS="log_path=$(CURDIR)/build-races/race exitcode=0" \
	  $(WITH) python -- $(PYTEST) -n 3 -k "not bytes_input" $(THREADED:%=tests/e2e/test_%.py)
	@! cat build-races/race.* 2>/dev/null

lint:
	@$(WITH) build test lint python -- scripts/lint

format:
	@$(WITH) lint python -- scripts/lint --format

CORPUS ?= ../shared/corpus
corpus: all
	@$(WITH) python -- python scripts/score_corpus.py build/trainsitter $(CORPUS)

FUZZ_SECONDS ?= 60
fuzz:
	@$(call build,build-fuzz,build fuzz,-DCMAKE_CXX_COMPILER=clang++-19 -DTRAINSITTER_FUZZ=ON -DTRAINSITTER_SANITIZE=ON -DCMAKE_UNITY_BUILD=ON,fuzzers)
	@scripts/fuzz $(FUZZ_SECONDS) $(FUZZ_TARGETS)

bench:
	@$(call build,build,build test,-DTRAINSITTER_TESTS=ON,trainsitter stand-ins)
	@$(WITH) bench python -- python -m bench $(BENCH)

gpu-kit: all
	@scripts/gpu-kit build/gpu-check

# A kit that was carried here without the rest of the build is used as it is.
PYTHON ?= python3
gpu-check: $(if $(wildcard build/CMakeCache.txt),gpu-kit,$(if $(wildcard build/gpu-check/trainsitter),,gpu-kit))
	@$(PYTHON) build/gpu-check/gpu_check.py

.PHONY: dist dist-check
dist:
	@$(WITH) --release build release -- python -B packaging/make_release.py

dist-check: dist
	@[ "$$(id -u)" = 0 ] || { echo "This needs root, for debootstrap and chroot." >&2; exit 1; }
	@$(WITH) root -- $(WITH) --release audit -- $(PYTEST) packaging/tests

clean:
	rm -rf build build-*
