libengine_la_SOURCES += %D%/backend.c %D%/backend.h
