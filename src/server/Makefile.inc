noinst_LTLIBRARIES += libserver.la
libserver_la_LIBADD = libcluster.la
libserver_la_SOURCES = \
	%D%/access.c %D%/access.h \
	%D%/arguments.c %D%/arguments.h \
	%D%/clients.c %D%/clients.h \
	%D%/collections.c \
	%D%/exchange.c %D%/exchange.h \
	%D%/files.c \
	%D%/handlers.h \
	%D%/http.c %D%/http.h \
	%D%/inspect.c \
	%D%/items.c \
	%D%/learn.c \
	%D%/metrics.c %D%/metrics.h \
	%D%/reply.c \
	%D%/request.c %D%/request.h \
	%D%/routes.c %D%/routes.h \
	%D%/search.c \
	%D%/server.c %D%/server.h \
	%D%/service.h \
	%D%/shard.c \
	%D%/snapshots.c \
	%D%/stats.c \
	%D%/status.c \
	%D%/streams.c \
	%D%/upload.c %D%/upload.h %D%/upload_ndjson.c %D%/upload_npy.c \
	%D%/url.c %D%/url.h

# What files.c serves.
server_files = \
	%D%/openapi.json \
	%D%/console/api.js \
	%D%/console/base.css \
	%D%/console/collection.js \
	%D%/console/content.js \
	%D%/console/create.js \
	%D%/console/csv.js \
	%D%/console/curl.js \
	%D%/console/device.js \
	%D%/console/dom.js \
	%D%/console/duplicates.js \
	%D%/console/format.js \
	%D%/console/icon.svg \
	%D%/console/index.html \
	%D%/console/item.js \
	%D%/console/json.js \
	%D%/console/jsonl.js \
	%D%/console/key.js \
	%D%/console/labels.js \
	%D%/console/layout.css \
	%D%/console/lines.js \
	%D%/console/load.js \
	%D%/console/main.js \
	%D%/console/parts.css \
	%D%/console/plot.js \
	%D%/console/progress.js \
	%D%/console/quality.js \
	%D%/console/records.js \
	%D%/console/sample.js \
	%D%/console/search.js \
	%D%/console/source.js \
	%D%/console/stats.js \
	%D%/console/upload.js \
	%D%/console/welcome.js
EXTRA_DIST += $(server_files)
BUILT_SOURCES += server_files.bin
%D%/files.lo: server_files.bin

server_files.bin: $(server_files)
	$(AM_V_GEN)for file in $(server_files); do \
	  printf '%s\0' "$${file##*/}"; cat "$(srcdir)/$$file"; printf '\0'; \
	done >$@.tmp && mv $@.tmp $@
