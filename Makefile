# Short names for the usual jobs; CMakePresets.json holds the build settings. Each job installs what it lacks.
VENV ?= .venv
PREFIX ?= /usr/local
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
BENCH_FLAGS ?=
PYTEST_FLAGS ?=
FUZZ_FLAGS ?=
WHEEL_ARCH ?= $(shell uname -m)
CROSS_TARGETS ?= satu_shared satu_cli

PYTHON = $(abspath $(VENV))/bin/python
# The *.def tables are laid out by hand: clang-format turns their rows into staircases.
C_FILES = $(shell find $(wildcard include src plugins cli compat js python tests bench examples) -name '*.[ch]' -o -name '*.inc')
PYTHON_SOURCE = $(wildcard python/satu bench scripts examples)
QUICK_TESTS = $(PYTHON) -m pytest -m 'not full' -n $(JOBS) --dist loadfile $(PYTEST_FLAGS)
# Python itself is not instrumented, so the runtime is preloaded (with libstdc++, for LiteRT's exceptions).
SANITIZED = LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) libstdc++.so.6" SATU_BUILD=build-sanitize \
  ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1

# $(call compile,PRESET,FOLDER[,CMAKE FLAGS])
compile = cmake --preset $(1) --log-level=WARNING $(3) >/dev/null && cmake --build $(2) -j $(JOBS)

.PHONY: all demo test test-full lint format sanitize sanitize-python sanitize-threads bench install clean with-python environment
.PHONY: amalgamation deb wheel raspberry-pi armv7 macos windows wasm web boards micro-demo bench-micro
.PHONY: fuzz coverage converters
.NOTPARALLEL:

all:
	@scripts/install-packages.sh build
	@$(call compile,release,build)

demo: all
	build/satu run examples/demo/digits.tflite examples/demo/digit.png

test: with-python boards
	ctest --preset release -j $(JOBS)
	$(QUICK_TESTS)

# These run one at a time, since several of them build in the checkout.
test-full: test $(VENV)/requirements-full.txt $(VENV)/requirements-dist.txt
	@scripts/install-packages.sh browser javascript wine
	$(PYTHON) -m pytest -m full $(PYTEST_FLAGS)

lint: with-python
	@scripts/install-packages.sh lint
	@clang-format --dry-run --Werror $(C_FILES)
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m mypy $(PYTHON_SOURCE)
	$(PYTHON) scripts/check_includes.py
	scripts/check-freestanding.sh
	scripts/check-one-unit.sh
	clang-tidy --quiet bench/hide_avx512.c bench/llm/read_memory.c tests/mock_opencl.c -- -D_GNU_SOURCE
	run-clang-tidy -p build -j $(JOBS) -quiet >build/clang-tidy.log 2>&1 || { grep -A 3 error: build/clang-tidy.log; exit 1; }

format: environment
	@scripts/install-packages.sh lint
	@clang-format -i $(C_FILES)
	$(PYTHON) -m ruff check --select I --fix
	$(PYTHON) -m ruff format

# After the C tests, every operator's tests run on the mock plug-in. `make sanitize-python` runs them on all backends.
sanitize: environment
	@$(call compile,sanitize,build-sanitize,-DPython_EXECUTABLE=$(PYTHON))
	ctest --preset sanitize -j $(JOBS)
	SATU_TEST_PLUGIN_ONLY=1 $(SANITIZED) $(QUICK_TESTS) --capture=sys tests/ops tests/test_backends.py tests/test_combinations.py

# ThreadSanitizer fails to start where address randomization is wide, so that is turned off if the system allows it.
THREAD_TESTS = test_control test_executors test_pool test_threads
sanitize-threads: environment
	@cmake --preset sanitize-threads --log-level=WARNING -DPython_EXECUTABLE=$(PYTHON) >/dev/null
	@cmake --build build-sanitize-threads -j $(JOBS) --target $(THREAD_TESTS)
	$$(setarch -R true 2>/dev/null && echo setarch -R) \
	  ctest --test-dir build-sanitize-threads --output-on-failure -R "$$(echo $(THREAD_TESTS) | tr ' ' '|')"

sanitize-python: sanitize
	$(SANITIZED) $(PYTHON) -m pytest -m 'not full' --capture=sys $(PYTEST_FLAGS)

fuzz: with-python
	@scripts/install-packages.sh fuzz
	@$(call compile,fuzz,build-fuzz)
	-test -d .cache/fuzz/seeds || PYTHONPATH=tests $(PYTHON) -m pytest -q --tb=no -m 'not full' -p fuzz.seeds \
	  --seeds=.cache/fuzz/seeds -k 'not (test_firmware or test_arm or test_opencl or test_export_c or compat)'
	$(PYTHON) scripts/fuzz.py $(FUZZ_FLAGS)

coverage: environment
	@$(call compile,coverage,build-coverage,-DPython_EXECUTABLE=$(PYTHON))
	find build-coverage -name '*.gcda' -delete
	ctest --test-dir build-coverage --output-on-failure
	SATU_BUILD=build-coverage $(QUICK_TESTS)
	$(PYTHON) -m gcovr build-coverage --filter src/ --merge-lines --merge-mode-functions separate --fail-under-line 95 \
	  --gcov-ignore-parse-errors all --txt --html-details build-coverage/report/

bench: with-python $(VENV)/requirements-full.txt $(VENV)/requirements-peers.txt
	PYTHONPATH=build/python $(PYTHON) -m bench $(BENCH_FLAGS)

micro-demo: all boards
	@$(MAKE) --no-print-directory -j $(JOBS) -C examples/firmware BOARD=mps2-an386
	@$(MAKE) --no-print-directory -j $(JOBS) -C examples/firmware BOARD=mps3-an547

bench-micro: all boards environment
	$(PYTHON) -m bench.micro $(BENCH_FLAGS)

boards:
	@scripts/install-packages.sh micro

# It takes about an hour, on a machine that does nothing else.
.PHONY: results
results: export CMAKE_ARGS = -DGGML_NATIVE=ON -DLLAVA_BUILD=OFF
results: with-python boards converters $(addprefix $(VENV)/requirements-,full.txt peers.txt llm.txt)
	@scripts/install-packages.sh samples
	PYTHONPATH=build/python $(PYTHON) -m bench.results $(BENCH_FLAGS)

.PHONY: bench-gpu
bench-gpu: with-python
	$(PYTHON) -m pytest -q tests/test_opencl.py -k 'not exported_transformer'
	PYTHONPATH=build/python $(PYTHON) -m bench.gpu $(BENCH_FLAGS)

.PHONY: bench-train
bench-train: with-python $(VENV)/requirements-full.txt
	PYTHONPATH=build/python $(PYTHON) -m bench.train $(BENCH_FLAGS)

.PHONY: bench-quantize
bench-quantize: with-python converters $(VENV)/requirements-full.txt
	@scripts/install-packages.sh samples
	PYTHONPATH=build/python $(PYTHON) -m bench.quantize $(BENCH_FLAGS)

.PHONY: bench-llm
bench-llm: export CMAKE_ARGS = -DGGML_NATIVE=ON -DLLAVA_BUILD=OFF
bench-llm: with-python $(VENV)/requirements-full.txt $(VENV)/requirements-llm.txt
	PYTHONPATH=build/python $(PYTHON) -m bench.llm $(BENCH_FLAGS)

install: all
	cmake --install build --prefix $(PREFIX)

amalgamation:
	python3 scripts/amalgamate.py dist

deb: all
	@scripts/install-packages.sh deb
	cpack --config build/CPackConfig.cmake -B build/deb
	mkdir -p dist && cp build/deb/*.deb dist

# auditwheel checks that the wheel needs nothing newer than glibc 2.28, and names it so.
wheel: environment $(VENV)/requirements-dist.txt
	@scripts/install-packages.sh sources codecs $(if $(filter $(WHEEL_ARCH),$(shell uname -m)),,raspberry-pi)
	@scripts/build-libraries.sh manylinux-$(WHEEL_ARCH)
	rm -rf build/wheel
	_PYTHON_HOST_PLATFORM=linux-$(WHEEL_ARCH) $(PYTHON) -m pip wheel --quiet --disable-pip-version-check --no-deps \
	  --wheel-dir build/wheel -C build-dir=build-wheel-$(WHEEL_ARCH) \
	  -C cmake.args=--toolchain=$(CURDIR)/cmake/manylinux-$(WHEEL_ARCH).cmake .
	PATH="$(dir $(PYTHON)):$$PATH" auditwheel repair --wheel-dir dist build/wheel/*.whl

raspberry-pi:
	@scripts/install-packages.sh build raspberry-pi
	@scripts/make-sysroot.sh arm64 .cache/sysroot-arm64
	@cmake --preset raspberry-pi --log-level=WARNING -DPython_EXECUTABLE=$(PYTHON) >/dev/null
	cmake --build build-raspberry-pi -j $(JOBS) --target $(CROSS_TARGETS)

armv7:
	@scripts/install-packages.sh build armv7
	@scripts/make-sysroot.sh armhf .cache/sysroot-armhf
	@cmake --preset armv7 --log-level=WARNING -DPython_EXECUTABLE=$(PYTHON) >/dev/null
	cmake --build build-armv7 -j $(JOBS) --target $(CROSS_TARGETS)

windows:
	@scripts/install-packages.sh build sources codecs windows
	@scripts/build-libraries.sh windows
	@cmake --preset windows --log-level=WARNING -DPython_EXECUTABLE=$(PYTHON) >/dev/null
	cmake --build build-windows -j $(JOBS) --target $(CROSS_TARGETS)
	cmake --install build-windows --strip --component windows --prefix dist/windows >/dev/null

wasm:
	@scripts/install-packages.sh build sources wasm
	@scripts/build-libraries.sh wasm
	@$(call compile,wasm,build-wasm)

web: wasm
	python3 examples/web/serve.py

macos: environment $(VENV)/requirements-dist.txt
	@scripts/make-sysroot.sh arm64 .cache/sysroot-arm64
	@scripts/make-macos-stubs.sh .cache/sysroot-arm64 .cache/stubs-macos
	@cmake --preset macos --log-level=WARNING -DPython_EXECUTABLE=$(PYTHON) >/dev/null
	cmake --build build-macos -j $(JOBS) --target satu_shared satu_cli

clean:
	rm -rf build build-* dist

with-python: environment
	@$(call compile,release,build,-DPython_EXECUTABLE=$(PYTHON))

environment:
	@scripts/install-packages.sh build test
	@$(MAKE) --no-print-directory --silent $(VENV)/requirements.txt

# The environment keeps a copy of each list that it has installed.
$(VENV)/requirements.txt $(VENV)/requirements-full.txt $(VENV)/requirements-llm.txt $(VENV)/requirements-dist.txt: $(VENV)/%: %
	test -x $(PYTHON) || python3 -m venv $(VENV)
	$(PYTHON) -m pip install --quiet --disable-pip-version-check -r $<
	cp $< $@

converters: .venv-convert/requirements-convert.txt
.venv-convert/requirements-convert.txt: requirements-convert.txt
	python3 -m venv .venv-convert
	.venv-convert/bin/python -m pip install --quiet --disable-pip-version-check -r $<
	cp $< $@

$(VENV)/requirements-peers.txt: requirements-peers.txt
	-grep -v '^#' $< | xargs -n 1 $(PYTHON) -m pip install --quiet --disable-pip-version-check -c requirements.txt
	cp $< $@
