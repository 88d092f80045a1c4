AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -DLOCALEDIR='"$(localedir)"' \
	-I$(top_srcdir)/src -I$(top_builddir)/src -I$(top_srcdir) $(DEPS_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread -Wall -Wextra -Wconversion
ARFLAGS = cr
PROGRAM_LIBS = libtprof.a $(DEPS_LIBS) -liberty -lm
LDADD = $(PROGRAM_LIBS) $(CMOCKA_LIBS)

bin_PROGRAMS = tprof
tprof_SOURCES = src/cli/main.c
tprof_LDADD = $(PROGRAM_LIBS)

# Everything but main(), so that the tests link what the program links. Its sources are listed last.
noinst_LIBRARIES = libtprof.a
libtprof_a_SOURCES =

# Generated sources: pprof's messages, and the names of the system calls from the kernel's headers.

PPROF_GENERATED = src/formats/pprof.pb-c.c src/formats/pprof.pb-c.h
nodist_libtprof_a_SOURCES = $(PPROF_GENERATED)
BUILT_SOURCES = $(PPROF_GENERATED) src/target/syscall_names.inc
CLEANFILES = $(BUILT_SOURCES)
EXTRA_DIST = bootstrap src/formats/pprof.proto

src/formats/pprof.pb-c.c: src/formats/pprof.proto
	$(AM_V_GEN)$(MKDIR_P) src/formats && $(PROTOC_C) -I$(srcdir)/src --c_out=src $(srcdir)/src/formats/pprof.proto
src/formats/pprof.pb-c.h: src/formats/pprof.pb-c.c
	@test -f $@ || { rm -f src/formats/pprof.pb-c.c && $(MAKE) $(AM_MAKEFLAGS) src/formats/pprof.pb-c.c; }
# BUILT_SOURCES does not hold for `make tprof`. Named through a variable, the objects keep automake's rules.
PPROF_USERS = src/formats/export/pprof.$(OBJEXT) src/formats/import/pprof.$(OBJEXT)
$(PPROF_USERS): src/formats/pprof.pb-c.h

src/target/calls.$(OBJEXT): src/target/syscall_names.inc
# arm64 defines some numbers through other macros, and two that are no calls.
src/target/syscall_names.inc: src/base/compat.h
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(CC) $(CPPFLAGS) -dM -E $< | grep -vE '__NR_(syscalls|arch_specific_syscall) ' | \
		sed -n 's/^.define \(__NR_\([a-z0-9_]*\)\) .*/[\1] = "\2",/p' | sort > $@

# The manual and the completions are written from the program's own tables, so a cross build has none.

GENERATE = src/cli/reference/generate
src_cli_reference_generate_SOURCES = \
	src/cli/reference/completions.c \
	src/cli/reference/main.c \
	src/cli/reference/manual.c \
	src/cli/reference/reference.h
src_cli_reference_generate_LDADD = $(PROGRAM_LIBS)

bashcompletiondir = $(datadir)/bash-completion/completions
zshcompletiondir = $(datadir)/zsh/site-functions
fishcompletiondir = $(datadir)/fish/vendor_completions.d
exampledir = $(docdir)/examples
if !CROSS_COMPILING
noinst_PROGRAMS = src/cli/reference/generate
man1_MANS = doc/tprof.1
bashcompletion_DATA = doc/completions/tprof
zshcompletion_DATA = doc/completions/_tprof
fishcompletion_DATA = doc/completions/tprof.fish
endif
dist_example_DATA = doc/examples/blocked.c doc/examples/deadlock.c doc/examples/endless.c doc/examples/orders.c
EXTRA_DIST += doc/tprof.1.in $(wildcard $(srcdir)/doc/*.md)
CLEANFILES += $(man1_MANS) $(bashcompletion_DATA) $(zshcompletion_DATA) $(fishcompletion_DATA) doc/examples/orders

WHOLE_OR_NOTHING = >$@.new && mv $@.new $@
doc/tprof.1: doc/tprof.1.in $(GENERATE)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(GENERATE) manual <$(srcdir)/doc/tprof.1.in $(WHOLE_OR_NOTHING)
doc/completions/tprof: $(GENERATE)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(GENERATE) bash $(WHOLE_OR_NOTHING)
doc/completions/_tprof: $(GENERATE)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(GENERATE) zsh $(WHOLE_OR_NOTHING)
doc/completions/tprof.fish: $(GENERATE)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(GENERATE) fish $(WHOLE_OR_NOTHING)
doc/examples/orders: doc/examples/orders.c
	$(AM_V_CC)$(MKDIR_P) $(@D) && $(CC) -O2 -g $(srcdir)/doc/examples/orders.c -o $@

# Translations. `make update-po` brings each po/LANGUAGE.po up to date with the sources.

LINGUAS = de
noinst_DATA = $(LINGUAS:%=po/locale/%/LC_MESSAGES/tprof.mo)
EXTRA_DIST += $(LINGUAS:%=po/%.po)
CLEANFILES += $(noinst_DATA) po/tprof.pot

po/locale/%/LC_MESSAGES/tprof.mo: po/%.po
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(MSGFMT) --check -o $@ $<
po/tprof.pot: $(libtprof_a_SOURCES) $(tprof_SOURCES)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && xgettext --from-code=UTF-8 --keyword=_ --keyword=N_ --add-comments=TRANSLATORS \
		--add-location=file --package-name=$(PACKAGE) -D $(srcdir) -o $@ $(libtprof_a_SOURCES) $(tprof_SOURCES)
update-po: po/tprof.pot
	for language in $(LINGUAS); do \
		msgmerge --quiet --add-location=file $(srcdir)/po/$$language.po po/tprof.pot | \
			msgattrib --no-obsolete -o $(srcdir)/po/$$language.po || exit; \
	done

install-data-local: $(noinst_DATA)
	for language in $(LINGUAS); do \
		$(INSTALL_DATA) -D po/locale/$$language/LC_MESSAGES/tprof.mo \
			"$(DESTDIR)$(localedir)/$$language/LC_MESSAGES/tprof.mo" || exit; \
	done
	$(INSTALL_DATA) -D -t "$(DESTDIR)$(docdir)" $(srcdir)/doc/*.md
uninstall-local:
	rm -f "$(DESTDIR)$(localedir)"/*/LC_MESSAGES/tprof.mo "$(DESTDIR)$(docdir)"/*.md

# `$(call build_copy,FOLDER,OPTIONS)` configures a copy of the distribution under build/, since a tree that is
# configured in place allows no second build beside it.

build_copy = $(MKDIR_P) build && $(MAKE) distdir distdir=build/$(1) && $(MKDIR_P) build/$(1)/objects && \
	cd build/$(1)/objects && ../configure --quiet $(2)
clean-local:
	rm -rf build

EXTRA_DIST += src/packaging/make-deb
CLEANFILES += tprof_*.deb
deb:
	+$(call build_copy,deb,--prefix=/usr CC='$(CC)' CFLAGS='$(CFLAGS)') && $(MAKE) install-strip DESTDIR="$$PWD/stage"
	$(srcdir)/src/packaging/make-deb build/deb/objects/stage $(VERSION)

# The static program. src/cli/standalone has what it does in place of the system's files.

if STANDALONE
tprof_SOURCES += src/cli/standalone/accounts.c src/cli/standalone/locale.c src/cli/standalone/standalone.h \
	src/cli/standalone/terminals.c
tprof_LDFLAGS = -static -Wl,--gc-sections $(WRAPPED:%=-Wl,--wrap=%) \
	$(foreach name,$(UNUSED_DECODERS),-Wl,--defsym=$(name)_global_init=abort,--defsym=$(name)_option=abort)
endif
WRAPPED = getenv getgrouplist getpwuid_r __open_nocancel
# capstone's decoders for other processors would be a quarter of the file.
UNUSED_DECODERS = ARM BPF EVM M680X M68K MOS65XX Mips PPC RISCV SH Sparc SystemZ TMS320C64x TRICORE WASM XCore

# Those of Debian's ncurses-base that are in use. `dumb` is there to be refused.
TERMINALS = ansi dumb linux rxvt rxvt-unicode rxvt-unicode-256color screen screen-256color screen.xterm-256color \
	tmux tmux-256color vt100 vt102 vt220 xterm xterm-256color xterm-color
STANDALONE_GENERATED = src/cli/standalone/ctype.inc src/cli/standalone/terminals.inc
CLEANFILES += $(STANDALONE_GENERATED)
STANDALONE_USERS = src/cli/standalone/locale.$(OBJEXT) src/cli/standalone/terminals.$(OBJEXT)
$(STANDALONE_USERS): $(STANDALONE_GENERATED)
src/cli/standalone/ctype.inc: $(firstword $(wildcard /usr/lib/locale/C.*/LC_CTYPE) /usr/lib/locale/C.utf8/LC_CTYPE)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && od -An -v -tu1 $< | sed 's/[0-9]\+/&,/g' $(WHOLE_OR_NOTHING)
src/cli/standalone/terminals.inc: Makefile.am
	$(AM_V_GEN)$(MKDIR_P) $(@D) && for name in $(TERMINALS); do \
		description=$$(infocmp -0 -q -x -Q2 $$name) && echo "{\"$$name\", \"$$description\"}," || exit; \
	done $(WHOLE_OR_NOTHING)

# `$(call build_standalone,FOLDER,ARCH,CFLAGS)` makes build/FOLDER/tprof. Its objects are kept for the next time.
build_standalone = $(MKDIR_P) build/$(1) && $(MAKE) distdir distdir=build/$(1)/source && cd build/$(1) && \
	source/src/packaging/configure-standalone $(2) $(abs_builddir)/build/libraries-$(2) CFLAGS='$(3)' && $(MAKE) tprof
EXTRA_DIST += src/packaging/configure-standalone
CLEANFILES += tprof-static-*
static-amd64 static-arm64: static-%:
	+$(call build_standalone,$@,$*,-O2 -ffunction-sections -fdata-sections) LDFLAGS=-s
	$(INSTALL_PROGRAM) build/$@/tprof tprof-$@

# Tests. doc/development.md says what each target is for.

# The slowest comes first, so that the others run beside it.
check_PROGRAMS = \
	tests/unit/symbols_test \
	tests/unit/access_test \
	tests/unit/account_test \
	tests/unit/arguments_test \
	tests/unit/arithmetic_test \
	tests/unit/base_test \
	tests/unit/control_test \
	tests/unit/debug_files_test \
	tests/unit/decoder_test \
	tests/unit/diff_test \
	tests/unit/findings_test \
	tests/unit/fuzz_test \
	tests/unit/go_test \
	tests/unit/inspect_test \
	tests/unit/jit_test \
	tests/unit/launch_test \
	tests/unit/memory_test \
	tests/unit/names_test \
	tests/unit/pace_test \
	tests/unit/promise_test \
	tests/unit/query_test \
	tests/unit/recording_test \
	tests/unit/report_test \
	tests/unit/runtimes_test \
	tests/unit/search_test \
	tests/unit/skid_test \
	tests/unit/space_test \
	tests/unit/turns_test \
	tests/unit/ui_test \
	tests/unit/unwind_test \
	tests/unit/views_test
TESTS = $(check_PROGRAMS)
symbols_kit_sources = tests/unit/symbols_kit.c tests/unit/symbols_kit.h
tests_unit_debug_files_test_SOURCES = tests/unit/debug_files_test.c $(symbols_kit_sources)
tests_unit_jit_test_SOURCES = tests/unit/jit_test.c $(symbols_kit_sources)
tests_unit_names_test_SOURCES = tests/unit/names_test.c $(symbols_kit_sources)
tests_unit_symbols_test_SOURCES = tests/unit/symbols_test.c $(symbols_kit_sources)
tests_unit_fuzz_test_SOURCES = tests/unit/fuzz_test.c tests/fuzz/readers.c tests/fuzz/readers.h
tests_unit_unwind_test_LDADD = -lunwind-ptrace $(LDADD)

EXTRA_DIST += tests/conftest.py tests/pytest.ini tests/run-all tests/data tests/targets \
	tests/fuzz/corpus tests/fuzz/fuzz.mk tests/fuzz/main.c tests/soak/counter.c tests/soak/pool.c \
	$(wildcard $(addprefix $(srcdir)/tests/,*/*.py system/harness/*.py unit/*.h bench/*.c))

TESTED = tprof
RUN_PY = TPROF=$(abs_builddir)/$(TESTED) PYTHONPATH=$(abs_srcdir)/tests/system PYTHONDONTWRITEBYTECODE=1 $(PYTHON)
RUN_PYTEST = $(RUN_PY) -m pytest
SYSTEM_TESTS = $(srcdir)/tests/system
SANITIZING = -O1 -g -fno-omit-frame-pointer -fno-sanitize-recover=all
AM_TESTS_ENVIRONMENT = export XDG_CACHE_HOME=$(abs_builddir)/build/cache;

check-local: check-TESTS po/tprof.pot
	@sed -n 's/^\[  SKIPPED \] \([a-z_0-9]*\)$$/SKIPPED unit test \1/p' $(TEST_LOGS) | sort -u
	$(RUN_PYTEST) $(SYSTEM_TESTS) $(PYTEST_FLAGS)
# These spend long on a figure or a timeout, in code that other tests run too. The sanitizers leave them out.
LENGTHY_TESTS = (test_accuracy and not pool_that_wakes) or test_brief_work or test_long_sleeps or silent_server or endless \
	or gdb_sees_the_same or gos_own or brief_goroutines or calls_to_c or their_true or fix_in_a_server \
	or diff_finds_a_fix or flight_recorder or javac_has or nodes_own or stripped_interpreter or crowd_of_tasks \
	or gets_little or housekeepers or is_quiet or lightly_loaded or memory_that_stays or running_is_split \
	or impossible or every_view_works or those_of_jstack or owner_is_known or stalls_are_listed or test_real_programs \
	or test_long_io or test_gathering or blocked_thread_has_no_loop or no_wait_is_broken or wherever_it_is or the_rate_the_line \
	or test_java and not (each_wait or core_file or collector_moves) or same_goroutines or cpu_limit_is_named \
	or full_disk_is_an_error_that or stepping_loses or a_reply_is_followed and not epoll or keeps_the_whole_stall \
	or only_got_faster or the_numbers_are_true or no_alarm_at_contention or every_choice_of_frames or split_stack
check-asan:
	+$(call build_copy,asan,CFLAGS='$(SANITIZING) -fsanitize=address -fsanitize=undefined') && \
		$(MAKE) check PYTEST_FLAGS="--ends -k 'not ($(LENGTHY_TESTS))'"
# The tests in which tprof's threads meet. ThreadSanitizer holds back the signal that frees a blocked seize.
THREADED_TESTS = (screen or inspector or counting or started or symbols) and not exec_among_traced
THREADED_UNITS = $(patsubst %,tests/unit/%_test,symbols control inspect jit runtimes)
check-tsan:
	+$(call build_copy,tsan,CFLAGS='$(SANITIZING) -fsanitize=thread') && \
		$(MAKE) check check_PROGRAMS='$(THREADED_UNITS)' PYTEST_FLAGS="--ends -k '$(THREADED_TESTS) and not ($(LENGTHY_TESTS))'"
CONDA = $(abs_builddir)/build/conda
check-pythons: all
	TPROF_PYTHONS="$$(echo $(CONDA)/python*/bin/python)" $(RUN_PYTEST) $(SYSTEM_TESTS)/test_python.py $(PYTEST_FLAGS)
check-package:
	MAKEFLAGS= $(RUN_PYTEST) $(srcdir)/tests/install $(PYTEST_FLAGS)
check-static: TESTED = tprof-$<
check-static: static-$(if $(filter aarch64,$(host_cpu)),arm64,amd64)
	$(RUN_PYTEST) $(srcdir)/tests/static $(PYTEST_FLAGS)
check-guests: all static-arm64
	$(RUN_PYTEST) $(srcdir)/tests/guests $(PYTEST_FLAGS)
check-cross:
	+$(call build_standalone,cross,arm64,-O0 -Werror)
check-all: all
	+$(srcdir)/tests/run-all $(MAKE) check $(BESIDE_TESTS) +check-cross check-asan +check-package check-tsan check-soak

lint: all $(STANDALONE_GENERATED)
	$(srcdir)/.ci/lint $(DEFS) $(DEFAULT_INCLUDES) $(AM_CPPFLAGS) $(AM_CFLAGS)

.PHONY: update-po deb check-asan check-tsan check-pythons check-package check-soak check-all lint bench soak fuzz \
	static-amd64 static-arm64 check-static check-cross check-guests

EXTRA_PROGRAMS = tests/bench/day_bench tests/bench/profile_bench tests/bench/unwind_bench
CLEANFILES += $(EXTRA_PROGRAMS)
bench: all
	$(MAKE) $(EXTRA_PROGRAMS)
	TPROF_CONDA=$(CONDA) $(RUN_PY) $(srcdir)/tests/bench/bench.py $(BENCH_FLAGS)

SOAK_ROUNDS = 1000
SOAK_SEED = $$$$
soak: all
	SOAK_ROUNDS=$(SOAK_ROUNDS) SOAK_SEED=$(SOAK_SEED) $(RUN_PYTEST) $(srcdir)/tests/soak $(PYTEST_FLAGS)
check-soak:
	$(MAKE) soak SOAK_ROUNDS=40 SOAK_SEED=1

fuzz: $(PPROF_GENERATED)
	$(MAKE) -f $(srcdir)/tests/fuzz/fuzz.mk srcdir=$(srcdir) LIBS='$(DEPS_LIBS)' INCLUDES='$(DEPS_CFLAGS)'

# The sources, a list for each folder.

libtprof_a_SOURCES += \
	src/arch/arm64/instruction.c \
	src/arch/arm64/words.h \
	src/arch/decoder.c src/arch/decoder.h \
	src/arch/generated.h \
	src/arch/instruction.h \
	src/arch/machine.h \
	src/arch/patterns.h \
	src/arch/registers.h \
	src/arch/rule.h \
	src/arch/x86_64/decoder.h \
	src/arch/x86_64/instruction.c

if ARCH_ARM64
libtprof_a_SOURCES += \
	src/arch/arm64/conventions.h \
	src/arch/arm64/generated.c \
	src/arch/arm64/machine.h \
	src/arch/arm64/patterns.c \
	src/arch/arm64/pointers.c \
	src/arch/arm64/registers.c \
	src/arch/arm64/successor.c
else
libtprof_a_SOURCES += \
	src/arch/x86_64/conventions.h \
	src/arch/x86_64/generated.c \
	src/arch/x86_64/machine.h \
	src/arch/x86_64/patterns.c \
	src/arch/x86_64/pointers.c \
	src/arch/x86_64/registers.c \
	src/arch/x86_64/successor.c
endif

libtprof_a_SOURCES += \
	src/base/activity.c src/base/activity.h \
	src/base/alloc.h \
	src/base/clock.h \
	src/base/compat.h \
	src/base/dict.c src/base/dict.h \
	src/base/error.c src/base/error.h \
	src/base/frame.h \
	src/base/i18n.h \
	src/base/location.c src/base/location.h \
	src/base/memory.h \
	src/base/phrase.c src/base/phrase.h \
	src/base/random.h \
	src/base/ranges.c src/base/ranges.h \
	src/base/reader.h \
	src/base/shorten.c \
	src/base/strings.c src/base/strings.h \
	src/base/text.c src/base/text.h \
	src/base/thread.c src/base/thread.h \
	src/base/variable.c src/base/variable.h \
	src/base/vec.c src/base/vec.h

libtprof_a_SOURCES += \
	src/cli/arguments.c src/cli/arguments.h \
	src/cli/commands.c src/cli/commands.h \
	src/cli/console.c src/cli/console.h \
	src/cli/files.c src/cli/files.h \
	src/cli/help.c src/cli/help.h \
	src/cli/interrupts.c src/cli/interrupts.h \
	src/cli/options.c src/cli/options.h \
	src/cli/request.c src/cli/request.h \
	src/cli/run.h \
	src/cli/run_doctor.c \
	src/cli/run_dump.c \
	src/cli/run_export.c \
	src/cli/run_record.c \
	src/cli/run_report.c \
	src/cli/run_screen.c \
	src/cli/sampling.c src/cli/sampling.h

libtprof_a_SOURCES += \
	src/control/breakpoint.c src/control/breakpoint.h \
	src/control/entry_points.c src/control/entry_points.h \
	src/control/line_table.c src/control/line_table.h \
	src/control/live_process.c src/control/live_process.h \
	src/control/loader.c src/control/loader.h \
	src/control/loop.h \
	src/control/loop_nap.c src/control/loop_nap.h \
	src/control/loop_place.c src/control/loop_place.h \
	src/control/loop_progress.c src/control/loop_progress.h \
	src/control/loop_script.c src/control/loop_script.h \
	src/control/loop_state.c src/control/loop_state.h \
	src/control/loop_step.c src/control/loop_step.h \
	src/control/loop_watch.c src/control/loop_watch.h \
	src/control/pause.c src/control/pause.h \
	src/control/step.c src/control/step.h \
	src/control/stepper.c src/control/stepper.h

libtprof_a_SOURCES += \
	src/count/counters.c src/count/counters.h \
	src/count/paths.c src/count/paths.h \
	src/count/probes.c src/count/probes.h \
	src/count/uprobes.c src/count/uprobes.h

libtprof_a_SOURCES += \
	src/elf/debug_file.c src/elf/debug_file.h \
	src/elf/eh_frame.c src/elf/eh_frame.h \
	src/elf/elf_file.c src/elf/elf_file.h \
	src/elf/module.c src/elf/module.h \
	src/elf/module_file.c \
	src/elf/module_image.c src/elf/module_image.h \
	src/elf/module_rebuild.c \
	src/elf/module_set.h

libtprof_a_SOURCES += \
	src/formats/export.c src/formats/export.h \
	src/formats/findings/report.c \
	src/formats/findings/words.c src/formats/findings/words.h \
	src/formats/foreign.h \
	src/formats/input.c src/formats/input.h \
	src/formats/merge.c src/formats/merge.h \
	src/formats/output.c src/formats/output.h \
	src/formats/reader.c src/formats/reader.h \
	src/formats/recorder.c src/formats/recorder.h \
	src/formats/wait_words.c src/formats/wait_words.h

libtprof_a_SOURCES += \
	src/formats/dump/json.c \
	src/formats/dump/report.h \
	src/formats/dump/tasks.c \
	src/formats/dump/text.c src/formats/dump/text.h \
	src/formats/dump/verdict.c

libtprof_a_SOURCES += \
	src/formats/export/callgrind.c \
	src/formats/export/data.c src/formats/export/data.h \
	src/formats/export/folded.c \
	src/formats/export/pprof.c \
	src/formats/export/speedscope.c \
	src/formats/export/svg.c

libtprof_a_SOURCES += \
	src/formats/import/builder.c src/formats/import/builder.h \
	src/formats/import/dumps.c \
	src/formats/import/folded.c \
	src/formats/import/gzip.c \
	src/formats/import/perf_script.c \
	src/formats/import/pprof.c \
	src/formats/import/scan.c src/formats/import/scan.h \
	src/formats/import/text.c src/formats/import/text.h

libtprof_a_SOURCES += \
	src/formats/recording/blocks.c src/formats/recording/blocks.h \
	src/formats/recording/loader.c src/formats/recording/loader.h \
	src/formats/recording/read.c \
	src/formats/recording/records.c src/formats/recording/records.h \
	src/formats/recording/wire.c src/formats/recording/wire.h \
	src/formats/recording/writer.c src/formats/recording/writer.h

libtprof_a_SOURCES += \
	src/formats/report/csv.c \
	src/formats/report/frames.c \
	src/formats/report/json.c src/formats/report/json.h \
	src/formats/report/report.c src/formats/report/report.h \
	src/formats/report/text.c \
	src/formats/report/writers.h

libtprof_a_SOURCES += \
	src/inspect/follow.c \
	src/inspect/frames.c \
	src/inspect/inspection.c src/inspect/inspection.h \
	src/inspect/locks.c \
	src/inspect/subject.h \
	src/inspect/survey.c src/inspect/survey.h \
	src/inspect/tasks.c

libtprof_a_SOURCES += \
	src/profile/attachments.c \
	src/profile/circumstances.c \
	src/profile/contents.h \
	src/profile/corrections.c \
	src/profile/holdings.c \
	src/profile/merging.c \
	src/profile/profile.c src/profile/profile.h \
	src/profile/samples.c \
	src/profile/snapshots.c \
	src/profile/store.h \
	src/profile/thinning.c src/profile/thinning.h

libtprof_a_SOURCES += \
	src/query/alignment.c src/query/alignment.h \
	src/query/blocks.c src/query/blocks.h \
	src/query/caches.h \
	src/query/cells.c \
	src/query/columns.c src/query/columns.h \
	src/query/diff.c \
	src/query/finding.h \
	src/query/findings/chain.c \
	src/query/findings/events.c \
	src/query/findings/explainer.h \
	src/query/findings/growth.c \
	src/query/findings/steps.c \
	src/query/findings/symptoms.c \
	src/query/findings/work.c \
	src/query/folds.c src/query/folds.h \
	src/query/inquiry.h \
	src/query/left_out.c \
	src/query/matching.c \
	src/query/memory.c src/query/memory.h \
	src/query/owner_lines.c src/query/owner_lines.h \
	src/query/places.c src/query/places.h \
	src/query/query.c src/query/query.h \
	src/query/query_clone.c \
	src/query/ranking.c \
	src/query/readout.c src/query/readout.h \
	src/query/rows.c \
	src/query/scope.c \
	src/query/selection.c src/query/selection.h \
	src/query/selector_bits.h \
	src/query/selectors.c src/query/selectors.h \
	src/query/sites.c \
	src/query/summary.c src/query/summary.h \
	src/query/sums.c src/query/sums.h \
	src/query/telling.c src/query/telling.h \
	src/query/timelines.c src/query/timelines.h \
	src/query/trust.c \
	src/query/turns.c src/query/turns.h \
	src/query/view_list.h \
	src/query/views.c src/query/views.h \
	src/query/views/stalls.c \
	src/query/walk.c src/query/walk.h

libtprof_a_SOURCES += \
	src/query/views/callers.c \
	src/query/views/calls.c \
	src/query/views/instructions.c \
	src/query/views/lines.c \
	src/query/views/samples.c \
	src/query/views/source.c \
	src/query/views/stacks.c \
	src/query/views/threads.c \
	src/query/views/tree.c \
	src/query/views/waits.c

libtprof_a_SOURCES += \
	src/runtimes/interpreter.h \
	src/runtimes/runtimes.c src/runtimes/runtimes.h \
	src/runtimes/scripts.c src/runtimes/scripts.h

libtprof_a_SOURCES += \
	src/runtimes/beam/beam.c src/runtimes/beam/beam.h \
	src/runtimes/beam/code.c \
	src/runtimes/beam/frames.c

libtprof_a_SOURCES += \
	src/runtimes/go/go.h \
	src/runtimes/go/goroutines.c \
	src/runtimes/go/layout.c \
	src/runtimes/go/stacks.c \
	src/runtimes/go/waits.c \
	src/runtimes/task.h \
	src/runtimes/go/rules.c src/runtimes/go/rules.h \
	src/runtimes/go/table.c src/runtimes/go/table.h

libtprof_a_SOURCES += \
	src/runtimes/hotspot/code.c \
	src/runtimes/hotspot/frames.c \
	src/runtimes/hotspot/hotspot.c src/runtimes/hotspot/hotspot.h \
	src/runtimes/hotspot/layout.c \
	src/runtimes/hotspot/locks.c \
	src/runtimes/hotspot/methods.c \
	src/runtimes/hotspot/objects.c \
	src/runtimes/hotspot/sources.c \
	src/runtimes/hotspot/threads.c

libtprof_a_SOURCES += \
	src/runtimes/jit/code.c src/runtimes/jit/code.h \
	src/runtimes/jit/files.c src/runtimes/jit/files.h

libtprof_a_SOURCES += \
	src/runtimes/libc/locks.c src/runtimes/libc/locks.h

libtprof_a_SOURCES += \
	src/runtimes/python/code.c \
	src/runtimes/python/frames.c \
	src/runtimes/python/locks.c \
	src/runtimes/python/objects.c \
	src/runtimes/python/python.c src/runtimes/python/python.h \
	src/runtimes/python/tasks.c \
	src/runtimes/python/values.c
EXTRA_DIST += src/runtimes/python/layouts.inc src/runtimes/python/make-layouts.py

libtprof_a_SOURCES += \
	src/runtimes/v8/code.c \
	src/runtimes/v8/frames.c \
	src/runtimes/v8/functions.c \
	src/runtimes/v8/maglev.c \
	src/runtimes/v8/objects.c \
	src/runtimes/v8/v8.c src/runtimes/v8/v8.h

libtprof_a_SOURCES += \
	src/sampler/account.c src/sampler/account.h \
	src/sampler/below.c src/sampler/below.h \
	src/sampler/capture.c src/sampler/capture.h \
	src/sampler/crowd.c src/sampler/crowd.h \
	src/sampler/family.c src/sampler/family.h \
	src/sampler/feed.c src/sampler/feed.h \
	src/sampler/lanes.c src/sampler/lanes.h \
	src/sampler/ledger.c src/sampler/ledger.h \
	src/sampler/lineage.c src/sampler/lineage.h \
	src/sampler/look.c src/sampler/look.h \
	src/sampler/memory/fault_stacks.c src/sampler/memory/fault_stacks.h \
	src/sampler/memory/faults.c src/sampler/memory/faults.h \
	src/sampler/memory/pages.c src/sampler/memory/pages.h \
	src/sampler/options.c src/sampler/options.h \
	src/sampler/pace.c src/sampler/pace.h \
	src/sampler/priority.c src/sampler/priority.h \
	src/sampler/quota.c src/sampler/quota.h \
	src/sampler/sampler.c src/sampler/sampler.h \
	src/sampler/scripting.c src/sampler/scripting.h \
	src/sampler/sleeper.c src/sampler/sleeper.h \
	src/sampler/tasks.c src/sampler/tasks.h \
	src/sampler/watch.h

libtprof_a_SOURCES += \
	src/sampler/engines/engine.c src/sampler/engines/engine.h \
	src/sampler/engines/perf.c \
	src/sampler/engines/perf_ring.c src/sampler/engines/perf_ring.h \
	src/sampler/engines/ptrace.c \
	src/sampler/engines/skid.c src/sampler/engines/skid.h \
	src/sampler/engines/turns.c src/sampler/engines/turns.h

libtprof_a_SOURCES += \
	src/session/aggregator.c src/session/aggregator.h \
	src/session/backlog.c src/session/backlog.h \
	src/session/counts.c src/session/counts.h \
	src/session/deadlocks.c \
	src/session/desk.c src/session/desk.h \
	src/session/dump.c src/session/dump.h \
	src/session/far_ends.c \
	src/session/files.c \
	src/session/gains.c src/session/gains.h \
	src/session/inspector.c src/session/inspector.h \
	src/session/inspector_hold.c src/session/inspector_hold.h \
	src/session/inspector_state.h \
	src/session/inspector_values.c src/session/inspector_values.h \
	src/session/inspector_work.c \
	src/session/intake.c src/session/intake.h \
	src/session/keeper.c src/session/keeper.h \
	src/session/launch.c src/session/launch.h \
	src/session/live.c \
	src/session/machine.c src/session/machine.h \
	src/session/processes.c src/session/processes.h \
	src/session/requests.c src/session/requests.h \
	src/session/session.c src/session/session.h \
	src/session/state.h \
	src/session/symbolizer.c src/session/symbolizer.h \
	src/session/troubles.c src/session/troubles.h \
	src/session/vitals.c

libtprof_a_SOURCES += \
	src/symbols/background.c src/symbols/background.h \
	src/symbols/cache.c src/symbols/cache.h \
	src/symbols/debug_info.c src/symbols/debug_info.h \
	src/symbols/die_names.c src/symbols/die_names.h \
	src/symbols/download.c src/symbols/download.h \
	src/symbols/dwarf_image.c src/symbols/dwarf_image.h \
	src/symbols/elf_module.c src/symbols/elf_module.h \
	src/symbols/elf_names.c src/symbols/elf_names.h \
	src/symbols/inflate.c src/symbols/inflate.h \
	src/symbols/jit_module.c src/symbols/jit_module.h \
	src/symbols/line_program.c src/symbols/line_program.h \
	src/symbols/line_tables.c src/symbols/line_tables.h \
	src/symbols/names.c src/symbols/names.h \
	src/symbols/scopes.c src/symbols/scopes.h \
	src/symbols/source.c src/symbols/source.h \
	src/symbols/symbol_table.c src/symbols/symbol_table.h \
	src/symbols/symbols.c src/symbols/symbols.h

libtprof_a_SOURCES += \
	src/target/access.c src/target/access.h \
	src/target/calls.c src/target/calls.h \
	src/target/cgroup.c src/target/cgroup.h \
	src/target/core.c src/target/core.h \
	src/target/core_notes.c src/target/core_notes.h \
	src/target/file_memory.c src/target/file_memory.h \
	src/target/kernel.c src/target/kernel.h \
	src/target/memory.c src/target/memory.h \
	src/target/memory_cache.c src/target/memory_cache.h \
	src/target/memory_copy.c src/target/memory_copy.h \
	src/target/mend.c src/target/mend.h \
	src/target/pagemap.c src/target/pagemap.h \
	src/target/perf_buffer.c src/target/perf_buffer.h \
	src/target/proc.c src/target/proc.h \
	src/target/promise.c src/target/promise.h \
	src/target/recall.c src/target/recall.h \
	src/target/rights.c src/target/rights.h \
	src/target/space.c src/target/space.h \
	src/target/space_layout.c src/target/space_layout.h \
	src/target/space_place.c \
	src/target/stop_effect.c src/target/stop_effect.h \
	src/target/terminal.c src/target/terminal.h \
	src/target/thread_image.c src/target/thread_image.h \
	src/target/tracee.c src/target/tracee.h \
	src/target/tracer.c src/target/tracer.h \
	src/target/transfer.c src/target/transfer.h

libtprof_a_SOURCES += \
	src/unwind/calls.c \
	src/unwind/cfi.c src/unwind/cfi.h \
	src/unwind/crossing.c \
	src/unwind/debug_frame.c src/unwind/debug_frame.h \
	src/unwind/evaluator.c \
	src/unwind/explore.c src/unwind/explore.h \
	src/unwind/functions.c src/unwind/functions.h \
	src/unwind/infer.c \
	src/unwind/learn.c \
	src/unwind/link.c \
	src/unwind/rules.c src/unwind/rules.h \
	src/unwind/search.c \
	src/unwind/step.c \
	src/unwind/unwind.c src/unwind/unwind.h \
	src/unwind/walk.h

libtprof_a_SOURCES += \
	src/values/arguments.c src/values/arguments.h \
	src/values/call_sites.c src/values/call_sites.h \
	src/values/containers.c src/values/containers.h \
	src/values/expression.c src/values/expression.h \
	src/values/frame_scope.c src/values/frame_scope.h \
	src/values/lock_names.c src/values/lock_names.h \
	src/values/object.c src/values/object.h \
	src/values/operands.c src/values/operands.h \
	src/values/place.c src/values/place.h \
	src/values/types.c src/values/types.h \
	src/values/value_text.c src/values/value_text.h \
	src/values/variables.c src/values/variables.h

libtprof_a_SOURCES += \
	src/waits/call_text.c src/waits/call_text.h \
	src/waits/cycles.c src/waits/cycles.h \
	src/waits/deadlock_watch.c src/waits/deadlock_watch.h \
	src/waits/descriptors.c \
	src/waits/details.c \
	src/waits/glimpse.c src/waits/glimpse.h \
	src/waits/holders.c src/waits/holders.h \
	src/waits/resumed.c src/waits/resumed.h \
	src/waits/sockets.c src/waits/sockets.h \
	src/waits/thread_ids.c src/waits/thread_ids.h \
	src/waits/wait.h \
	src/waits/wait_call.c src/waits/wait_call.h \
	src/waits/waits.c src/waits/waits.h

libtprof_a_SOURCES += \
	ui/actions.c ui/actions.h \
	ui/browser.c ui/browser.h \
	ui/column_chooser.c ui/column_chooser.h \
	ui/draw.c ui/draw.h \
	ui/editor.c ui/editor.h \
	ui/findings_page.c \
	ui/flame_page.c \
	ui/frames.c ui/frames.h \
	ui/grid.c ui/grid.h \
	ui/grid_layout.c \
	ui/header.c \
	ui/help.c ui/help.h \
	ui/inspector.c ui/inspector.h \
	ui/inspector_draw.c \
	ui/inspector_view.h \
	ui/list.c ui/list.h \
	ui/mouse.c ui/mouse.h \
	ui/output_pane.c ui/output_pane.h \
	ui/page.c ui/page.h \
	ui/page_actions.c \
	ui/picker.c ui/picker.h \
	ui/prompt.c ui/prompt.h \
	ui/scope.c \
	ui/screen.c ui/screen.h \
	ui/screen_draw.c \
	ui/screen_keys.c \
	ui/search.c \
	ui/source_page.c \
	ui/source_pane.c ui/source_pane.h \
	ui/stack_pages.c \
	ui/table_pages.c \
	ui/theme.c ui/theme.h \
	ui/threads_page.c \
	ui/transcript.c ui/transcript.h \
	ui/tty.c ui/tty.h \
	ui/ui.c ui/ui.h \
	ui/view.h
