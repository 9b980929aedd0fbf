#!/bin/sh
# dpkg says "remove" and rpm "0"; anything else is an upgrade.
case $1 in
remove | 0)
	if [ -d /run/systemd/system ]; then
		systemctl disable --now kprof.service || true
	fi
	;;
esac
