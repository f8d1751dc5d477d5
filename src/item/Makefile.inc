libengine_la_SOURCES += \
	%D%/digest.c %D%/digest.h \
	%D%/fold.c %D%/fold.h \
	%D%/id.c \
	%D%/point.h \
	%D%/scratch.c %D%/scratch.h \
	%D%/shape.c \
	%D%/shingle.c %D%/shingle.h \
	%D%/sort.c %D%/sort.h \
	%D%/utf8.h
libengine_la_SOURCES += %D%/score.c %D%/score.h
