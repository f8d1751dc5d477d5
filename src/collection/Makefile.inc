libengine_la_SOURCES += \
	%D%/ask.c %D%/ask.h \
	%D%/batch.c %D%/batch.h \
	%D%/catalog.c %D%/catalog.h \
	%D%/classes.c %D%/classes.h \
	%D%/classifier.c %D%/classifier.h \
	%D%/classify.c \
	%D%/classify_forest.c \
	%D%/classify_neighbours.c \
	%D%/cloud.h \
	%D%/cluster.h \
	%D%/collection.c %D%/collection.h \
	%D%/compare.c \
	%D%/covariance.c \
	%D%/curve.c %D%/curve.h \
	%D%/database.c %D%/database.h \
	%D%/dedup.c \
	%D%/describe.c %D%/describe.h \
	%D%/dimensions.c \
	%D%/hashes.c \
	%D%/items.c \
	%D%/joins.c %D%/joins.h \
	%D%/labels.c %D%/labels.h \
	%D%/leaves.c %D%/leaves.h \
	%D%/load.c %D%/load.h \
	%D%/merge.c %D%/merge.h \
	%D%/merge_policy.c %D%/merge_policy.h \
	%D%/offload.c %D%/offload.h \
	%D%/prepare.c %D%/prepare.h \
	%D%/recall.c \
	%D%/request.c %D%/request.h \
	%D%/restore.c \
	%D%/results.c %D%/results.h \
	%D%/scope.c %D%/scope.h \
	%D%/screen.c %D%/screen.h \
	%D%/search.c \
	%D%/segment.c %D%/segment.h \
	%D%/segment_search.c \
	%D%/settings.c %D%/settings.h \
	%D%/snapshot.c \
	%D%/stats.c \
	%D%/train.c \
	%D%/upkeep.c %D%/upkeep.h \
	%D%/verdicts.h \
	%D%/view.c %D%/view.h \
	%D%/walk.c %D%/walk.h \
	%D%/write.c %D%/write.h
