package pprof

import (
	"bytes"
	"io"
	"slices"

	"github.com/google/pprof/profile"
	"github.com/klauspost/compress/gzip"
)

// Write writes a profile as a gzipped pprof file. Encoding changes a profile, so nothing else may use it meanwhile.
func Write(w io.Writer, p *profile.Profile) error {
	_, err := w.Write(Pack(p))
	return err
}

// Pack returns the bytes that Write writes.
func Pack(p *profile.Profile) []byte { return Compress(Encode(p)) }

// Encode returns a profile's protocol buffer, uncompressed. Nothing else may use the profile meanwhile.
func Encode(p *profile.Profile) []byte {
	var encoded bytes.Buffer
	_ = p.WriteUncompressed(&encoded) // writing to a Buffer cannot fail
	return encoded.Bytes()
}

// Compress gzips an encoded profile. Every profile that kprof writes or sends is compressed here.
// The result has no spare capacity, because queues keep it for long.
func Compress(encoded []byte) []byte {
	var packed bytes.Buffer
	// Level 4 takes about a quarter less time than the default, for files that are 2% larger.
	packer, _ := gzip.NewWriterLevel(&packed, 4)
	_, _ = packer.Write(encoded) // writing to a Buffer cannot fail
	_ = packer.Close()
	return slices.Clone(packed.Bytes())
}
