package top

import (
	"cmp"
	"context"
	"sync"

	tea "charm.land/bubbletea/v2"
	"github.com/google/pprof/profile"
)

type (
	notice string
	ended  struct{}
)

// Explore takes over the terminal until the user quits or the context ends, and restores it.
func Explore(ctx context.Context, source Source, o Options) error {
	ctx, stop := context.WithCancel(ctx)
	// The caller handles signals, and ends the context when one arrives.
	m := newModel(o)
	program := tea.NewProgram(m, tea.WithoutSignalHandler())
	var senders sync.WaitGroup
	senders.Go(func() {
		_ = feed(ctx, source, o, func(p *profile.Profile) error {
			program.Send(p)
			return nil
		})
		program.Send(ended{})
	})
	senders.Go(func() {
		for {
			select {
			case message := <-source.Notices:
				program.Send(notice(message))
			case <-ctx.Done():
				program.Quit()
				return
			}
		}
	})
	_, err := program.Run()
	stop()
	senders.Wait()
	return cmp.Or(m.failure, err)
}
