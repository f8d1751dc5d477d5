# bench/run compiles its own C files, for the processor that it runs on.
EXTRA_DIST += bench/run bench/requirements.txt bench/harness \
	bench/inverted.c bench/singly.c bench/walk.c
EXTRA_PROGRAMS += bench/hash_speed
