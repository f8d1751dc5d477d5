"""Cistern beside its peers on real data. Run it through bench/run."""
