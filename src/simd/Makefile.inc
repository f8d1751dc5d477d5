libengine_la_SOURCES += %D%/isa.c %D%/isa.h
