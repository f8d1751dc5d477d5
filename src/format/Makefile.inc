noinst_LTLIBRARIES += libformat.la
libformat_la_SOURCES = %D%/json.c %D%/json.h
libformat_la_SOURCES += %D%/json_answer.c %D%/json_answer.h
libformat_la_SOURCES += %D%/json_item.c %D%/json_item.h
libformat_la_SOURCES += %D%/json_text.c %D%/json_text.h
libformat_la_SOURCES += %D%/json_write.c %D%/json_write.h
libformat_la_SOURCES += %D%/npy.c %D%/npy.h
libformat_la_SOURCES += %D%/number.h %D%/number_parse.c %D%/number_print.c

# Data files
libformat_la_SOURCES += %D%/csv_column.c %D%/csv_column.h
libformat_la_SOURCES += %D%/csv_header.c %D%/csv_row.c %D%/csv_row.h
libformat_la_SOURCES += %D%/csv_write.c %D%/csv_write.h
libformat_la_SOURCES += %D%/field.c %D%/field.h
libformat_la_SOURCES += %D%/input.c %D%/input.h
libformat_la_SOURCES += %D%/plain.c %D%/plain.h
libformat_la_SOURCES += %D%/read_csv.c %D%/read_jsonl.c %D%/read_lines.c %D%/read_vectors.c
libformat_la_SOURCES += %D%/formats.c %D%/reader.c %D%/reader.h
