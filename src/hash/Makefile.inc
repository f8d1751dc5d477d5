libengine_la_SOURCES += cl/minhash.h cl/panel.h cl/pooler.h cl/srp.h
libengine_la_SOURCES += %D%/family.c %D%/family.h %D%/model.c %D%/saved.c %D%/words.h
libengine_la_SOURCES += %D%/dense.c %D%/dense.h %D%/matrix.c %D%/matrix.h %D%/train.c %D%/train.h
libengine_la_SOURCES += %D%/srp.c %D%/srp_probe.c %D%/projection.h
libengine_la_SOURCES += %D%/minhash.c %D%/minhash_plan.c %D%/minhash_bins.h
libengine_la_SOURCES += %D%/pooler.c %D%/pooler_train.c %D%/columns.h
libengine_la_SOURCES += cl/forest.h %D%/forest.c %D%/forest.h %D%/forest_saved.c
libengine_la_SOURCES += %D%/planting.c %D%/planting.h %D%/planting_grow.c %D%/planting_finish.c
