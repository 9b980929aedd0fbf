package process

import (
	"runtime"
	"sync"
	"weak"
)

// weakMap finds values for as long as something else keeps them. Goroutines may share it, and its zero value is empty.
type weakMap[K comparable, V any] struct{ entries sync.Map }

func (m *weakMap[K, V]) get(key K) *V {
	if entry, ok := m.entries.Load(key); ok {
		return entry.(weak.Pointer[V]).Value()
	}
	return nil
}

func (m *weakMap[K, V]) put(key K, value *V) {
	entry := weak.Make(value)
	m.entries.Store(key, entry)
	runtime.AddCleanup(value, func(key K) { m.entries.CompareAndDelete(key, entry) }, key)
}
