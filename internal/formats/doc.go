// Package formats is the stage that reads and writes profiles as files. It has no code of its own.
//
// Each file format has a package: pprof and folded. They know the bytes and names of files, and import no view.
package formats
