libengine_la_SOURCES += \
	%D%/buckets.c %D%/buckets.h \
	%D%/cells.c %D%/cells.h %D%/cells_group.c %D%/cells_group.h %D%/cells_need.c \
	%D%/cells_query.c %D%/cells_query.h %D%/cells_reach.h %D%/cells_search.c \
	%D%/cells_sieve.c %D%/cells_sieve.h \
	%D%/copies.c %D%/copies.h \
	%D%/glance.c %D%/glance.h \
	%D%/parity.h \
	%D%/postings.c %D%/postings.h %D%/postings_count.c %D%/postings_find.c %D%/postings_weigh.c \
	%D%/rows.c %D%/rows.h \
	%D%/search.c %D%/search.h \
	%D%/shortlist.c %D%/shortlist.h \
	%D%/sifter.c %D%/sifter.h \
	%D%/tables.c %D%/tables.h %D%/tables_join.c %D%/tables_join.h \
	%D%/tables_search.c %D%/tables_vote.c \
	%D%/workshop.h
