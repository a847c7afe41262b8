# `make help` lists the targets. CC, CFLAGS, LDFLAGS, PREFIX and DESTDIR are the user's.

VERSION := 0.1.0
VARIANT ?= release
EXIT_NAME ?= SQDICDCL
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
PREFIX ?= /usr/local
UNIT_DIR ?= $(PREFIX)/lib/systemd/system
JOBS := $(shell nproc)

LIBRARIES := liburing ck libzstd zlib icu-uc libxxhash libconfuse jansson libsystemd libsodium \
	rdkafka libcurl libmicrohttpd
TEST_LIBRARIES := cmocka

WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wsign-conversion -Wformat=2 -Wundef -Wvla \
	-Wstrict-prototypes -Wmissing-prototypes -Wold-style-definition -Wwrite-strings \
	-Wcast-qual -Wpointer-arith -Wimplicit-fallthrough -Wno-missing-field-initializers \
	$(if $(WERROR),-Werror)
LANGUAGE := -std=gnu17 -D_GNU_SOURCE -DWEIR_VERSION='"$(VERSION)"' -I. \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags-only-I $(LIBRARIES)))

release_FLAGS := -D_FORTIFY_SOURCE=2 -fstack-protector-strong -fstack-clash-protection
asan_FLAGS := -O1 -DWEIR_DEBUG -fsanitize=address,undefined -fno-sanitize-recover=all \
	-fno-omit-frame-pointer
fuzz_FLAGS := $(asan_FLAGS) -fsanitize=fuzzer-no-link -w
tsan_FLAGS := -O1 -DWEIR_DEBUG -fsanitize=thread
coverage_FLAGS := -O1 --coverage -fprofile-update=atomic

ifeq ($(RINGS),smallest)
LANGUAGE += -DWEIR_SMALLEST_RINGS
else ifneq ($(RINGS),)
$(error RINGS can only be smallest)
endif

OUT := build/$(RINGS:%=%/)$(VARIANT)
COMPILE := $(CC) $(LANGUAGE) $(WARNINGS) -pthread -fPIE $(CPPFLAGS) $(CFLAGS) $($(VARIANT)_FLAGS)
LINK := $(CC) -pthread -pie -Wl,-z,relro,-z,now,--as-needed $(CFLAGS) $($(VARIANT)_FLAGS) $(LDFLAGS)
LIBS := $(shell $(PKG_CONFIG) --libs $(LIBRARIES)) -lm

under = $(sort $(shell find $(1) -name '$(2)'))
EXIT_SOURCES := $(wildcard pipeline/capture-exit/*.c)
LIBRARY_SOURCES := $(filter-out $(EXIT_SOURCES),$(call under,base ring conf pipeline,*.c))
PROGRAM_SOURCES := $(call under,server,*.c)
TEST_SOURCES := $(wildcard t/*.c)
# Programs that tests and benchmarks run beside weir.
HELPER_SOURCES := $(wildcard t/bin/*.c bench/*.c)
FUZZ_SOURCES := $(wildcard t/fuzz/*.c)
SOURCES := $(LIBRARY_SOURCES) $(EXIT_SOURCES) $(PROGRAM_SOURCES) $(TEST_SOURCES) $(HELPER_SOURCES) \
	$(FUZZ_SOURCES) $(wildcard t/lib/*.c)
HEADERS := $(call under,base ring conf pipeline server t,*.h)

TEST_PROGRAMS := $(TEST_SOURCES:%.c=$(OUT)/%)
HELPERS := $(HELPER_SOURCES:%.c=$(OUT)/%)
TESTS ?= $(TEST_PROGRAMS) $(wildcard t/*.t)

.DELETE_ON_ERROR:
.PHONY: all exit install uninstall deb reference test coverage torture soak fuzz bench scaling format check-format tidy clean help always

all: $(OUT)/weir exit $(if $(filter build/release,$(OUT)),build/weir) ## Build build/weir and the exit

build/weir: build/release/weir
	@ln -f $< $@

$(OUT)/weir: $(PROGRAM_SOURCES:%.c=$(OUT)/%.o) $(OUT)/libweir.a
	@echo "LINK $@"
	@$(LINK) -o $@ $^ $(LIBS)

$(TEST_PROGRAMS) $(HELPERS): %: %.o $(OUT)/libweir.a
	@echo "LINK $@"
	@$(LINK) -o $@ $^ $(LIBS) $(shell $(PKG_CONFIG) --libs $(TEST_LIBRARIES))

# The same program over the tests' back end of the I/O seam.
$(OUT)/t/weir-faulty: $(OUT)/t/lib/faulty_io.o $(PROGRAM_SOURCES:%.c=$(OUT)/%.o) $(OUT)/libweir.a
	@echo "LINK $@"
	@$(LINK) -Wl,--wrap=reallocarray -o $@ $^ $(LIBS)

# Without these, ThreadSanitizer cannot follow librdkafka.
$(OUT)/weir $(OUT)/t/weir-faulty $(OUT)/t/bin/kafka_mock: \
	$(if $(filter tsan,$(VARIANT)),$(OUT)/t/lib/c11_threads.o)

test: $(OUT)/t/jumping_clock.so
$(OUT)/t/jumping_clock.so: t/lib/jumping_clock.c
	@mkdir -p $(@D)
	@echo "LINK $@"
	@$(CC) $(LANGUAGE) $(WARNINGS) $(CFLAGS) -fPIC -shared $(LDFLAGS) -o $@ $<

$(OUT)/libweir.a: $(LIBRARY_SOURCES:%.c=$(OUT)/%.o)
	@rm -f $@
	@$(AR) qcs $@ $^

$(OUT)/%.o: %.c $(OUT)/flags
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(COMPILE) -MMD -MP -c -o $@ $<

# Capture reads fields that it has just written one by one. A vector load of several would have to
# wait until those stores have reached the cache.
$(OUT)/pipeline/capture/%.o $(OUT)/pipeline/ims/%.o: private COMPILE += -fno-tree-slp-vectorize
$(OUT)/pipeline/format/%.o $(OUT)/pipeline/script/%.o: private COMPILE += -fno-tree-slp-vectorize # Likewise.

# The exit runs inside other people's programs, so it needs only libc and exports only its entry
# points. It cannot be unloaded, since threads that end call back into it.
EXIT_OBJECTS := $(patsubst %.c,$(OUT)/pic/%.o,$(filter-out %/entry.c,$(EXIT_SOURCES)) \
	$(addprefix base/,buffer.c clock.c error.c file.c io.c map.c memory.c place.c text.c) \
	$(addprefix pipeline/ims/,change_write.c dialect_write.c framing_write.c log_write.c \
	runs_write.c spool.c spool_rules.c spool_write.c))
COMPILE_PIC := $(filter-out -fPIE,$(COMPILE)) -fPIC -fvisibility=hidden -ffunction-sections \
	-fdata-sections -DXXH_INLINE_ALL

exit: $(OUT)/$(EXIT_NAME).so ## Build the data capture exit; EXIT_NAME=NAME gives it another name

$(OUT)/%.so: pipeline/capture-exit/entry.c $(EXIT_OBJECTS)
	@echo "LINK $@"
	@$(COMPILE_PIC) -DWEIR_EXIT=$* -MMD -MP -MT $@ -MF $@.d -shared $(LDFLAGS) \
		-Wl,-soname,$(@F),--gc-sections,-z,relro,-z,now,-z,nodelete -o $@ $< $(EXIT_OBJECTS)

# The exit over the tests' back end of the I/O seam.
$(OUT)/t/exit-faulty.so: pipeline/capture-exit/entry.c t/lib/faulty_io.c $(EXIT_OBJECTS)
	@mkdir -p $(@D)
	@echo "LINK $@"
	@$(COMPILE_PIC) -DWEIR_EXIT=SQDICDCL -shared $(LDFLAGS) \
		-Wl,--gc-sections,--wrap=reallocarray -o $@ $^

$(EXIT_OBJECTS): $(OUT)/pic/%.o: %.c $(OUT)/flags
	@mkdir -p $(@D)
	@echo "CC $< (PIC)"
	@$(COMPILE_PIC) -MMD -MP -c -o $@ $<

# Rewritten only when the flags change, so that everything is then rebuilt.
$(OUT)/flags: always
	@mkdir -p $(@D)
	@echo '$(COMPILE) $(LINK) $(LIBS)' >$@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi

# The program prints its own man pages. A cross build names one that runs here: a native build of
# the same source, or this one under an emulator.
NATIVE_WEIR ?= $(OUT)/weir
VERBS := $(subst _,-,$(shell sed -n 's/^COMMAND(\(.*\))/\1/p' server/commands.def))
MAN_PAGES := $(patsubst %,$(OUT)/server/%.1,weir $(VERBS:%=weir-%))
print_help = $(NATIVE_WEIR) $(1) >$(2).new && mv -f $(2).new $(2) || { rm -f $(2).new; \
	echo 'Cannot run $(NATIVE_WEIR). In a cross build, set NATIVE_WEIR: see docs/install.md.' >&2; \
	false; }

$(MAN_PAGES): $(OUT)/server/%.1: $(OUT)/weir
	@$(call print_help,--help=man $(patsubst weir-%,%,$(filter weir-%,$*)),$@)

reference: $(OUT)/weir ## Rewrite docs/commands.md from the tables of commands and flags
	@$(call print_help,--help=markdown,docs/commands.md)

DOC_DIR := $(PREFIX)/share/doc/weir
EXAMPLES := $(filter-out examples/demo,$(sort $(shell find examples -type f)))

# Calls $(1) with each file that is installed, and its place.
each_in = $(foreach file,$(2),$(call $(1),$(file),$(3)/$(notdir $(file))))
each_installed = \
	$(call each_in,$(1),$(OUT)/weir,$(PREFIX)/bin) \
	$(call each_in,$(1),$(OUT)/$(EXIT_NAME).so,$(PREFIX)/lib/weir) \
	$(call each_in,$(1),$(wildcard $(addprefix pipeline/capture-exit/,weir_exit.h *.cpy)),$(PREFIX)/include/weir) \
	$(call each_in,$(1),$(MAN_PAGES),$(PREFIX)/share/man/man1) \
	$(call each_in,$(1),server/weir@.service,$(UNIT_DIR)) \
	$(call $(1),server/weir.sysusers,$(PREFIX)/lib/sysusers.d/weir.conf) \
	$(call $(1),server/weir.tmpfiles,$(PREFIX)/lib/tmpfiles.d/weir.conf) \
	$(call $(1),server/completion.bash,$(PREFIX)/share/bash-completion/completions/weir) \
	$(foreach file,README.md CHANGELOG.md LICENSE $(wildcard docs/*.md) $(EXAMPLES), \
		$(call $(1),$(file),$(DOC_DIR)/$(file)))
put = install -D -m $$(test -x $(1) && echo 755 || echo 644) $(1) '$(DESTDIR)$(2)' &&
take = '$(DESTDIR)$(2)'

# PREFIX goes into the unit and through sed, where other characters have meanings.
check_prefix = case '$(PREFIX)' in [!/]* | *[!A-Za-z0-9/._+-]*) \
	echo "PREFIX must be an absolute path of letters, digits and ._+-, not '$(PREFIX)'." >&2; false;; esac

# The unit and the manual are written for /usr. The installed copies name the true places.
install: $(OUT)/weir exit $(MAN_PAGES) ## Install under PREFIX (/usr/local), staged in DESTDIR if given
	@$(check_prefix)
	@echo 'INSTALL $(DESTDIR)$(PREFIX)'
	@$(call each_installed,put) true
	@sed -i -E 's,/usr(/(bin|lib|include|share/doc)/weir),$(PREFIX)\1,g' \
		'$(DESTDIR)$(UNIT_DIR)/weir@.service' '$(DESTDIR)$(PREFIX)/share/man/man1/weir.1' \
		'$(DESTDIR)$(DOC_DIR)'/docs/*.md

uninstall: ## Remove what install put there; sites and the user weir stay
	@$(check_prefix)
	@echo 'UNINSTALL $(DESTDIR)$(PREFIX)'
	@rm -f $(call each_installed,take)
	@for folder in $(foreach d,lib include share/doc,'$(DESTDIR)$(PREFIX)/$(d)/weir'); do \
		[ ! -d "$$folder" ] || find "$$folder" -type d -empty -delete; done

# In a copy, because Debian's tools clean the tree and write into the folder above it.
deb: ## Build the Debian package, as build/weir_VERSION_ARCH.deb
	rm -rf build/deb build/weir_*.deb
	mkdir -p build/deb/weir
	tar -c --exclude=./build --exclude-vcs --exclude=__pycache__ . | tar -x -C build/deb/weir
	cd build/deb/weir && MAKEFLAGS= dpkg-buildpackage --no-sign
	cp build/deb/weir_*.deb build/

# Why tests failed is printed last, beside the summary, where the end of a long log shows it.
test: all $(TEST_PROGRAMS) $(HELPERS) $(OUT)/CAPTURE2.so ## Run the tests; VARIANT=asan or tsan, RINGS=smallest, TESTS=t/NAME.t
	WEIR_BUILD=$(abspath $(OUT)) prove --exec '' -j$(JOBS) $(TESTS) 2>$(OUT)/test.log \
		|| { cat $(OUT)/test.log >&2; false; }

coverage: ## Run the tests, and count the lines of source that they reach
	rm -f $$(find build/coverage -name '*.gcda' 2>/dev/null)
	$(MAKE) VARIANT=coverage test
	t/coverage

test torture: $(OUT)/t/weir-faulty $(OUT)/t/exit-faulty.so $(OUT)/t/bin/exit_caller
torture: all ## Sweep kills, power cuts and failing calls; TORTURE=--help for choices
	WEIR_BUILD=$(abspath $(OUT)) t/torture $(TORTURE)

soak: all ## Run the server under load for 30 minutes, and look for growth; SOAK=--minutes=N
	WEIR_BUILD=$(abspath $(OUT)) t/soak $(SOAK)

bench: all $(HELPERS) ## Time weir against the peer and the floor; BENCH=--help for choices
	WEIR_BUILD=$(abspath $(OUT)) bench/run $(BENCH)

scaling: all $(OUT)/bench/timed ## Measure how time and memory grow at ten times each size
	WEIR_BUILD=$(abspath $(OUT)) bench/scaling $(SCALING)

fuzz: all ## Run the fuzz targets with clang's libFuzzer; FUZZ=--help for choices
	$(MAKE) VARIANT=fuzz CC=clang build/fuzz/fuzzer
	t/fuzz/run build/fuzz/fuzzer $(FUZZ)

$(OUT)/fuzzer: $(patsubst %.c,$(OUT)/%.o,$(FUZZ_SOURCES) $(wildcard server/*/*.c)) $(OUT)/libweir.a
	@$(LINK) -fsanitize=fuzzer -o $@ $^ $(LIBS)

format: ## Lay out the C code with clang-format
	clang-format -i $(SOURCES) $(HEADERS)

check-format:
	clang-format --dry-run --Werror $(SOURCES) $(HEADERS)

tidy: $(SOURCES:%.c=build/tidy/%.ok) ## Run clang-tidy on all the C code

build/tidy/%.ok: %.c $(HEADERS) .clang-tidy
	@mkdir -p $(@D)
	@echo "TIDY $<"
	@clang-tidy --quiet $< -- $(LANGUAGE) -DWEIR_DEBUG 2>$@.log || { cat $@.log; false; }
	@mv $@.log $@

clean: ## Remove everything built
	rm -rf build

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' GNUmakefile | expand -t 12

-include $(SOURCES:%.c=$(OUT)/%.d) $(EXIT_OBJECTS:.o=.d) $(wildcard $(OUT)/*.so.d)
