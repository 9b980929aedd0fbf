package sampler

import (
	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/sampler/event"
)

// moduleSource reports modules as they come and go.
func moduleSource(*Config, *kernelSetup) *source {
	as := func(kind event.SideBandKind) decoder {
		return func(record []byte, handler event.Handler) {
			module := view[bpfModuleEvent](record)
			handler.SideBand(&event.SideBand{Time: module.Time, Kind: kind, Name: unix.ByteSliceToString(module.Name[:])})
		}
	}
	return &source{
		sideBand: true, programs: programsNamed(bpfProgModuleLoaded, bpfProgModuleUnloaded),
		optional: "modules loaded from now on will have no names",
		decoders: map[bpfRecordKind]decoder{
			bpfRecordKindRECORD_MODULE_LOAD:   as(event.ModuleLoaded),
			bpfRecordKindRECORD_MODULE_UNLOAD: as(event.ModuleUnloaded),
		},
	}
}
