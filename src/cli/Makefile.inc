# All but main() is an archive, so that tests reach it. The program takes the engine's archive, not
# libcistern, and so runs from the build folder without a wrapper script.
noinst_LTLIBRARIES += libcli.la
libcli_la_SOURCES = %D%/command.c %D%/command.h
libcli_la_SOURCES += %D%/devices.c
libcli_la_SOURCES += %D%/serve.c

EXTRA_PROGRAMS += cistern
cistern_SOURCES = %D%/main.c
cistern_LDADD = libcli.la
cistern_LDADD += libserver.la libformat.la
cistern_LDADD += libengine.la $(PROGRAM_LIBS)
