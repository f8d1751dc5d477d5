libengine_la_SOURCES += %D%/backend.c %D%/backend.h %D%/devices.c %D%/devices.h
libengine_la_SOURCES += %D%/custody.h %D%/dispatch.c %D%/lodging.c
libengine_la_SOURCES += %D%/opencl.c %D%/opencl.h %D%/self_test.c
libengine_la_SOURCES += %D%/steps.h %D%/hash_cpu.c %D%/hash_step.c %D%/train_step.c
libengine_la_SOURCES += %D%/errand.c %D%/errand.h %D%/resident.c %D%/resident.h cl/quest.h
libengine_la_SOURCES += %D%/trip.c %D%/cells_step.c %D%/postings_step.c %D%/search_exam.c
libengine_la_SOURCES += %D%/forest_step.c %D%/forest_step.h %D%/forest_exam.c

# The OpenCL program is these files end to end, each after those that it includes.
opencl_files = $(srcdir)/cl/portable.h $(srcdir)/cl/mix.h $(srcdir)/cl/panel.h \
	$(srcdir)/cl/srp.h $(srcdir)/cl/minhash.h $(srcdir)/cl/pooler.h \
	$(srcdir)/cl/dense.cl $(srcdir)/cl/sparse.cl $(srcdir)/cl/quest.h \
	$(srcdir)/cl/shortlist.cl $(srcdir)/cl/cells.cl $(srcdir)/cl/postings.cl \
	$(srcdir)/cl/forest.h $(srcdir)/cl/forest.cl
EXTRA_DIST += cl/forest.cl cl/dense.cl cl/sparse.cl cl/shortlist.cl cl/cells.cl cl/postings.cl
BUILT_SOURCES += program.cl
%D%/opencl.lo: program.cl

program.cl: $(opencl_files)
	$(AM_V_GEN)sed '/^#include "/d' $(opencl_files) >$@.tmp && mv $@.tmp $@
