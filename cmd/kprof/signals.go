package main

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

// onStopSignal returns a channel that is closed at Ctrl-C, SIGTERM or a hang-up.
// Another Ctrl-C kills kprof, unless it comes within a second: sudo and timeout pass the first one on again.
func onStopSignal() <-chan struct{} {
	signals, stop := make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	// A closed pipe then fails that one write, and does not kill kprof with the profile unwritten.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		<-signals
		close(stop)
		time.Sleep(time.Second)
		signal.Reset(syscall.SIGINT)
	}()
	return stop
}
