libengine_la_SOURCES += \
	%D%/arena.c %D%/arena.h \
	%D%/bitset.h \
	%D%/buffer.c %D%/buffer.h \
	%D%/combiner.c %D%/combiner.h \
	%D%/error.c %D%/error.h \
	%D%/machine.c %D%/machine.h \
	%D%/memory.c %D%/memory.h \
	%D%/team.c %D%/team.h \
	%D%/temporary.c %D%/temporary.h \
	%D%/util.h
libengine_la_SOURCES += %D%/sort.c %D%/sort.h
libengine_la_SOURCES += %D%/select.c %D%/select.h
