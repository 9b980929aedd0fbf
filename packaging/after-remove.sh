#!/bin/sh
# The profiles in /var/lib/kprof are left for their owner.
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || true
fi
