# Tests of the daemon through curl. Those that take longest come first. A name that ends in
# -large, -opencl or -cluster is a link, which runs the same tests in that setting.
BATS_FILES += %D%/recall.bats
BATS_FILES += %D%/pitfalls-large-opencl.bats
BATS_FILES += %D%/pitfalls-large.bats
BATS_FILES += %D%/storage.bats
BATS_FILES += %D%/clients.bats
BATS_FILES += %D%/backends.bats
BATS_FILES += %D%/floods.bats
BATS_FILES += %D%/pitfalls.bats
BATS_FILES += %D%/items.bats
BATS_FILES += %D%/limits.bats
BATS_FILES += %D%/search.bats
BATS_FILES += %D%/search-opencl.bats
BATS_FILES += %D%/dedup.bats
BATS_FILES += %D%/dedup-opencl.bats
BATS_FILES += %D%/dedup-cluster.bats
BATS_FILES += %D%/collections.bats
BATS_FILES += %D%/filters.bats
BATS_FILES += %D%/access.bats
BATS_FILES += %D%/operations.bats
BATS_FILES += %D%/readme.bats
EXTRA_DIST += %D%/data.bash %D%/oracle.py %D%/seeded.py
