# `make fuzz`: one run of libFuzzer for each folder of tests/fuzz/corpus. A finding is left in fuzz-work; once it
# is mended, move it into its folder of the corpus, which the unit tests replay.
FUZZ_SECONDS = 20
FUZZ_TARGETS = $(notdir $(wildcard $(srcdir)/tests/fuzz/corpus/*))

VPATH = $(srcdir)
found = $(sort $(patsubst $(srcdir)/%,%,$(wildcard $(addprefix $(srcdir)/,$(1)))))
folders = src/base src/profile src/query src/query/* src/formats src/formats/* tests/fuzz
headers = $(call found,$(addsuffix /*.h,$(folders)))
sources = $(filter-out src/formats/dump/%,$(sort src/formats/pprof.pb-c.c $(call found,$(addsuffix /*.c,$(folders)))))
flags = -std=gnu11 -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all

fuzz: $(addprefix fuzz-,$(FUZZ_TARGETS))

fuzz-%: fuzz-work/fuzzer
	mkdir -p fuzz-work/$*
	FUZZ_TARGET=$* $< -max_total_time=$(FUZZ_SECONDS) -max_len=8192 -timeout=10 -verbosity=0 -print_funcs=0 \
		-print_final_stats=1 -artifact_prefix=fuzz-work/$*- fuzz-work/$* $(srcdir)/tests/fuzz/corpus/$*

fuzz-work/fuzzer: $(sources:%.c=fuzz-work/%.o)
	@clang $(flags) $^ $(LIBS) -liberty -lm -o $@

fuzz-work/%.o: %.c $(headers)
	@mkdir -p $(@D)
	@echo "  CC       $@"
	@clang $(flags) -D_GNU_SOURCE -include config.h -I. -Isrc -I$(srcdir)/src $(INCLUDES) -c $< -o $@

.PHONY: fuzz
