libengine_la_SOURCES += %D%/isa.c %D%/isa.h
libengine_la_SOURCES += %D%/hashing.c %D%/hashing.h %D%/hashing_loops.h
libengine_la_SOURCES += %D%/hashing_avx2.c %D%/hashing_avx512.c %D%/hashing_neon.c
libengine_la_SOURCES += %D%/search.h %D%/search_loops.h %D%/cells_loops.h %D%/postings_loops.h %D%/tile.h
libengine_la_SOURCES += %D%/search_scalar.c %D%/search_neon.c %D%/search_avx2.c %D%/search_avx512.c
libengine_la_SOURCES += %D%/learning.c %D%/learning.h %D%/learning_loops.h
libengine_la_SOURCES += %D%/learning_avx2.c %D%/learning_avx512.c
