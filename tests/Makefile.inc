
include tests/storage.am
