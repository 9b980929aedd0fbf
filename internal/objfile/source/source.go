// Package source is what every kind of debug information says of an address.
package source

// Line is a place in the source. Function is the linkage name where there is one.
type Line struct {
	Function, File  string
	Line, StartLine int
}
