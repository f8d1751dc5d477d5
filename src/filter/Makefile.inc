libengine_la_SOURCES += \
	%D%/build.c \
	%D%/field.c %D%/field.h \
	%D%/fields.c %D%/fields.h \
	%D%/filter.h \
	%D%/json.c %D%/json.h \
	%D%/parse.c \
	%D%/path.c %D%/path.h \
	%D%/select.c \
	%D%/tree.h \
	%D%/value.h
