noinst_LTLIBRARIES += libserver.la
libserver_la_SOURCES = \
	%D%/access.c %D%/access.h \
	%D%/arguments.c %D%/arguments.h \
	%D%/clients.c %D%/clients.h \
	%D%/collections.c \
	%D%/exchange.c %D%/exchange.h \
	%D%/handlers.h \
	%D%/http.c %D%/http.h \
	%D%/inspect.c \
	%D%/items.c \
	%D%/metrics.c %D%/metrics.h \
	%D%/reply.c \
	%D%/request.c %D%/request.h \
	%D%/routes.c %D%/routes.h \
	%D%/search.c \
	%D%/server.c %D%/server.h \
	%D%/service.h \
	%D%/snapshots.c \
	%D%/status.c \
	%D%/streams.c \
	%D%/upload.c %D%/upload.h %D%/upload_ndjson.c %D%/upload_npy.c \
	%D%/url.c %D%/url.h
