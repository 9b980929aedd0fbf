# scripts/build-dist runs nfpm in the folder that it also packs as the archive.
name: kprof
arch: ${ARCH}
version: ${VERSION}
version_schema: none
release: "1"
section: devel
priority: optional
maintainer: The kprof project
homepage: https://github.com/kprof/kprof
license: MIT
description: |
  Linux profiler that charges kernel time to modules, built-in ones too
  It samples kernel and user stacks with BPF, writes pprof profiles and flame
  graphs, and feeds Pyroscope, Parca or an OpenTelemetry collector.
rpm:
  buildhost: localhost
scripts:
  postinstall: ../after-install.sh
  preremove: ../before-remove.sh
  postremove: ../after-remove.sh
contents:
  - {src: kprof, dst: /usr/bin/kprof}
  - {src: kprof.1.gz, dst: /usr/share/man/man1/kprof.1.gz}
  - {src: completions/kprof.bash, dst: /usr/share/bash-completion/completions/kprof}
  - {src: completions/kprof.fish, dst: /usr/share/fish/vendor_completions.d/kprof.fish}
  - {src: completions/kprof.zsh, dst: /usr/share/zsh/vendor-completions/_kprof, packager: deb}
  - {src: completions/kprof.zsh, dst: /usr/share/zsh/site-functions/_kprof, packager: rpm}
  - {src: kprof.service, dst: /usr/lib/systemd/system/kprof.service}
  - {src: perf-paranoid.conf, dst: /usr/lib/systemd/system/kprof.service.d/perf-paranoid.conf, packager: deb}
  - {dst: /etc/kprof, type: dir, file_info: {mode: 0700}}
  - {src: kprof.env, dst: /etc/kprof/kprof.env, type: config|noreplace, file_info: {mode: 0600}}
  - {src: docs, dst: /usr/share/doc/kprof, type: tree}
  - {src: THIRD-PARTY, dst: /usr/share/doc/kprof/THIRD-PARTY}
  - {src: LICENSE, dst: /usr/share/doc/kprof/copyright, packager: deb}
  - {src: LICENSE, dst: /usr/share/licenses/kprof/LICENSE, type: license, packager: rpm}
