#!/bin/sh
# Installing never starts the service. An upgrade restarts one that is running.
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || true
	systemctl try-restart kprof.service || true
fi
