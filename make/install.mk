# Three ways to deliver btprof: `make install`, `make deb` and `make static`.
PREFIX ?= /usr/local
# Debian's zsh looks in a different folder under each prefix.
ZSH_FUNCTIONS ?= $(PREFIX)/share/zsh/$(if $(filter /usr,$(PREFIX)),vendor-completions,site-functions)
INSTALLED = $(PREFIX)/bin/btprof $(PREFIX)/share/man/man1/btprof.1 \
	$(PREFIX)/share/bash-completion/completions/btprof $(ZSH_FUNCTIONS)/_btprof

.PHONY: install uninstall deb static
install: $(BUILD)/btprof $(BUILD)/btprof.1
	install -D $(BUILD)/btprof "$(DESTDIR)$(PREFIX)/bin/btprof"
	install -D -m 644 $(BUILD)/btprof.1 "$(DESTDIR)$(PREFIX)/share/man/man1/btprof.1"
	install -D -m 644 packaging/btprof.bash \
		"$(DESTDIR)$(PREFIX)/share/bash-completion/completions/btprof"
	install -D -m 644 packaging/btprof.zsh "$(DESTDIR)$(ZSH_FUNCTIONS)/_btprof"

uninstall:
	rm -f $(INSTALLED:%="$(DESTDIR)%")

$(BUILD)/btprof.1: packaging/btprof.1.in packaging/manual.awk $(BUILD)/btprof
	awk -f packaging/manual.awk -v btprof=$(BUILD)/btprof -v version=$(VERSION) $< > $@

DEB_ROOT = $(BUILD)/deb/debian/tmp
deb: $(BUILD)/btprof $(BUILD)/btprof.1
	rm -rf $(BUILD)/deb
	umask 022 && $(MAKE) install DESTDIR=$(DEB_ROOT) PREFIX=/usr
	install -d $(DEB_ROOT)/DEBIAN $(DEB_ROOT)/usr/share/doc/btprof/docs
	install -m 644 $(wildcard README.md CHANGELOG.md) $(DEB_ROOT)/usr/share/doc/btprof
	install -m 644 $(wildcard docs/*.*) $(DEB_ROOT)/usr/share/doc/btprof/docs
	strip --strip-debug $(DEB_ROOT)/usr/bin/btprof
	gzip -9n $(DEB_ROOT)/usr/share/man/man1/btprof.1
	cp packaging/control $(BUILD)/deb/debian
	printf 'btprof (%s) unstable; urgency=medium\n\n  * See CHANGELOG.md.\n\n -- %s  %s\n' \
		$(VERSION) "$$(sed -n 's/^Maintainer: //p' packaging/control)" "$$(date -R)" \
		> $(BUILD)/deb/debian/changelog
	cd $(BUILD)/deb && dpkg-shlibdeps debian/tmp/usr/bin/btprof && dpkg-gencontrol
	dpkg-deb --root-owner-group --build $(DEB_ROOT) $(BUILD)

static: $(BUILD)/btprof-static

$(BUILD)/btprof-static: $(OBJECTS) $(BUILD)/packaging/static.o $(BUILD)/zydis/libZydis.a
	$(CC) $(CFLAGS) $(LDFLAGS) -static-pie -Wl,--strip-debug,--wrap=dlopen -o $@ $^ \
		-Wl,--start-group $(shell $(PKG_CONFIG) --static --libs $(PACKAGES)) -liberty -lm \
		-Wl,--end-group

$(BUILD)/zydis/libZydis.a:
	CC='$(CC)' packaging/build-zydis $(@D)
