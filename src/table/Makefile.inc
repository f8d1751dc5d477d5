libengine_la_SOURCES += \
	%D%/cells.c %D%/cells.h %D%/cells_search.c \
	%D%/copies.c %D%/copies.h \
	%D%/postings.c %D%/postings.h %D%/postings_count.c %D%/postings_weigh.c \
	%D%/rows.c %D%/rows.h \
	%D%/search.c %D%/search.h \
	%D%/shortlist.c %D%/shortlist.h \
	%D%/tables.c %D%/tables.h %D%/tables_join.c %D%/tables_search.c \
	%D%/workshop.h
