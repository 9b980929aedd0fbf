package elffile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"
)

// MaxPackedFile bounds a packed file, before and after unpacking. The largest kernel modules have about 60 MiB.
const MaxPackedFile = MaxMiniDebugInfo

// OpenPacked is Open for a file that may be packed, as kernel modules are, if its name ends in .xz, .zst or .gz.
func OpenPacked(path string) (*File, error) { return OpenPackedAs(path, filepath.Ext(path)) }

// OpenPackedAs is OpenPacked for a copy that has lost the ending of its name.
func OpenPackedAs(path, ending string) (*File, error) {
	if ending != ".xz" && ending != ".zst" && ending != ".gz" {
		return Open(path)
	}
	file, err := OpenRegular(unix.AT_FDCWD, path, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := readBounded(file)
	if err == nil {
		data, err = unpackFile(ending, data)
	}
	if err != nil {
		return nil, fmt.Errorf("unpack: %w", err)
	}
	return Parse(path, data)
}

func unpackFile(ending string, packed []byte) ([]byte, error) {
	switch ending {
	case ".xz":
		return unpackELF(packed)
	case ".zst":
		decoder, err := zstd.NewReader(bytes.NewReader(packed), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, err
		}
		defer decoder.Close()
		return readBounded(decoder)
	}
	inflater, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return readBounded(inflater)
}

func readBounded(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxPackedFile+1))
	if len(data) > MaxPackedFile {
		return nil, errors.New("it is over the limit of 128 MiB")
	}
	return data, err
}
