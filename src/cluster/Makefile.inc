# An archive of its own, so that libcistern needs neither libpq nor libcurl.
noinst_LTLIBRARIES += libcluster.la
libcluster_la_SOURCES = \
	%D%/amend.c %D%/amend.h \
	%D%/call.c %D%/call.h \
	%D%/cluster.h \
	%D%/follow.c %D%/follow.h \
	%D%/inquire.c %D%/inquire.h \
	%D%/inquest.c \
	%D%/moment.c %D%/moment.h \
	%D%/naming.c \
	%D%/node.c %D%/node.h \
	%D%/pins.c %D%/pins.h \
	%D%/read.c \
	%D%/roster.c %D%/roster.h \
	%D%/shard.c %D%/shard.h \
	%D%/tour.c \
	%D%/wire.h \
	src/base/http_client.c src/base/http_client.h \
	src/store/ledger.c src/store/ledger.h src/store/ledger_rows.c \
	src/store/postgres.c src/store/postgres.h \
	src/store/statement.c src/store/statement.h
