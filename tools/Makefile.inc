EXTRA_DIST += quickstart %D%/install-packages %D%/packages.txt %D%/unpack-packages
EXTRA_DIST += %D%/python-env

# For tools/lint: `make src/base/arena.c.tidy`. With no cap on nodes, a few loops take minutes.
%.tidy: % config.h $(BUILT_SOURCES)
	clang-tidy-22 --quiet $< -- $(DEFS) $(DEFAULT_INCLUDES) $(AM_CFLAGS) \
		$(subst -I/usr/,-isystem /usr/,$(AM_CPPFLAGS)) \
		-fno-caret-diagnostics -Xclang -analyzer-config -Xclang max-nodes=40000
