package recorder

// future is a value that may have to wait for a parked sample. A nil future has the zero value.
type future[T any] struct {
	value   T
	isSet   bool
	waiters []func(T)
}

func (f *future[T]) set(value T) {
	waiters := f.waiters
	f.value, f.isSet, f.waiters = value, true, nil
	for _, waiter := range waiters {
		waiter(value)
	}
}

// then calls a function with the value, at once if that is there.
func (f *future[T]) then(use func(T)) {
	switch {
	case f == nil:
		var zero T
		use(zero)
	case f.isSet:
		use(f.value)
	default:
		f.waiters = append(f.waiters, use)
	}
}
