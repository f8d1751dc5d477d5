libengine_la_SOURCES += \
	%D%/catalog.c %D%/catalog.h \
	%D%/codec.c %D%/codec.h \
	%D%/database.c %D%/database.h \
	%D%/folder.c %D%/folder.h \
	%D%/rebuild.c %D%/rebuild.h \
	%D%/records.c %D%/records.h \
	%D%/snapshot.c %D%/snapshot.h \
	%D%/store.c %D%/store.h \
	%D%/wal.c %D%/wal.h
