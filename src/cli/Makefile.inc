# The program takes the engine's archive, not libcistern, and so runs from the build folder without
# a wrapper script.
noinst_LTLIBRARIES += libcli.la
libcli_la_SOURCES = %D%/command.c %D%/command.h %D%/message.c %D%/message.h
libcli_la_SOURCES += %D%/devices.c
libcli_la_SOURCES += %D%/serve.c
libcli_la_SOURCES += %D%/client.c %D%/client.h %D%/id_set.c %D%/id_set.h %D%/import.c
libcli_la_SOURCES += %D%/dedup.c %D%/graph.c %D%/link.c
libcli_la_SOURCES += %D%/job.c %D%/job.h %D%/labels.c %D%/labels.h %D%/output.c %D%/output.h
libcli_la_SOURCES += %D%/draft.c %D%/draft.h
libcli_la_SOURCES += %D%/progress.c %D%/progress.h %D%/source.c %D%/source.h

bin_PROGRAMS += cistern
cistern_SOURCES = %D%/main.c
cistern_LDADD = libcli.la
cistern_LDADD += libserver.la libformat.la
cistern_LDADD += libengine.la $(PROGRAM_LIBS)
