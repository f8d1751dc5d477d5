# What `make install` adds to the program, the library and its header; and `make deb`.
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = %D%/cistern.pc

completionsdir = $(datadir)/bash-completion/completions
dist_completions_DATA = %D%/completions/cistern

# The page quotes the program's --help, so it needs a program that runs here.
if NATIVE
man1_MANS = cistern.1
endif
CLEANFILES += cistern.1

cistern.1: cistern$(EXEEXT) $(srcdir)/%D%/make-manual $(srcdir)/%D%/cistern.1.in
	$(AM_V_GEN)$(AWK) -f $(srcdir)/%D%/make-manual -v program=./cistern$(EXEEXT) \
		-v version=$(VERSION) $(srcdir)/%D%/cistern.1.in >$@.tmp && mv $@.tmp $@

EXTRA_DIST += %D%/cistern.1.in %D%/make-manual debian docs examples
EXTRA_DIST += CHANGELOG.md CONTRIBUTING.md LICENSE

# Builds from the tarball, in ./deb, so that the source folder stays clean.
.PHONY: deb
deb: dist
	rm -rf deb
	mkdir deb
	tar -x -f $(distdir).tar.gz -C deb
	cd deb/$(distdir) && env -u MAKEFLAGS -u MFLAGS dpkg-buildpackage --build=binary --no-sign
	rm -rf deb/$(distdir)

clean-local:
	rm -rf deb
