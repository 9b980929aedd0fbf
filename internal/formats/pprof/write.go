package pprof

import (
	"io"

	"github.com/google/pprof/profile"
	"github.com/klauspost/compress/gzip"
)

// Write is Profile.Write with a packer that takes a third of the time.
func Write(w io.Writer, p *profile.Profile) error {
	packer := gzip.NewWriter(w)
	if err := p.WriteUncompressed(packer); err != nil {
		return err
	}
	return packer.Close()
}
