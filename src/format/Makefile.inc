noinst_LTLIBRARIES += libformat.la
libformat_la_SOURCES = %D%/json.c %D%/json.h
libformat_la_SOURCES += %D%/json_answer.c %D%/json_answer.h
libformat_la_SOURCES += %D%/json_item.c %D%/json_item.h
libformat_la_SOURCES += %D%/json_text.c %D%/json_text.h
libformat_la_SOURCES += %D%/json_write.c %D%/json_write.h
libformat_la_SOURCES += %D%/npy.c %D%/npy.h
libformat_la_SOURCES += %D%/number.h %D%/number_parse.c %D%/number_print.c
