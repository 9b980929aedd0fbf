package elffile

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"hash/crc64"
)

var (
	errXZCutShort = errors.New("the xz data is cut short")
	errXZDamaged  = errors.New("the xz data is damaged")
)

// The limit on blocks must allow for Android, which packs only 16 KiB to a block.
const maxXZBlocks = 1 << 14

type xzStream struct {
	blocks       []xzBlock
	unpackedSize int
}

type xzBlock struct {
	chunks, check            []byte
	dictionary, unpackedSize int
}

// scanXZ reads only the headers of an xz stream, so that its unpacked size is checked before anything is allocated.
func scanXZ(data []byte) (*xzStream, error) {
	const streamHeaderSize = 12
	if len(data) < streamHeaderSize || !bytes.HasPrefix(data, []byte("\xfd7zXZ\x00")) {
		return nil, errors.New("not xz data")
	}
	checkSize := 0
	if kind := data[7] & 0xf; kind != 0 {
		checkSize = 4 << ((kind - 1) / 3)
	}

	var stream xzStream
	for at := streamHeaderSize; at < len(data); {
		if data[at] == 0 { // the index, which follows the last block
			return &stream, nil
		}
		chunksAt := at + (int(data[at])+1)*4
		if chunksAt > len(data) {
			break
		}
		dictionary, err := blockDictionary(data[at:chunksAt])
		if err != nil {
			return nil, err
		}
		packedSize, unpackedSize := measureChunks(data[chunksAt:])
		stream.unpackedSize += unpackedSize
		if stream.unpackedSize > MaxMiniDebugInfo {
			return nil, fmt.Errorf("it unpacks to more than the limit of %d MiB", MaxMiniDebugInfo>>20)
		}
		if len(stream.blocks) == maxXZBlocks {
			return nil, fmt.Errorf("it has more than the limit of %d xz blocks", maxXZBlocks)
		}
		checkAt := (chunksAt + packedSize + 3) &^ 3
		at = checkAt + checkSize
		if at < len(data) {
			stream.blocks = append(stream.blocks, xzBlock{data[chunksAt:][:packedSize], data[checkAt:at], dictionary, unpackedSize})
		}
	}
	return nil, errXZCutShort
}

func blockDictionary(header []byte) (int, error) {
	const hasPackedSize, hasUnpackedSize, moreFilters, lzma2Filter = 0x40, 0x80, 0x03, 0x21
	flags, rest := header[1], header[2:]
	for _, field := range []byte{hasPackedSize, hasUnpackedSize} {
		if _, size := binary.Uvarint(rest); flags&field != 0 && size > 0 {
			rest = rest[size:]
		}
	}
	if len(rest) < 3 || rest[2] > 40 {
		return 0, errXZDamaged
	}
	if flags&moreFilters != 0 || rest[0] != lzma2Filter {
		return 0, errors.New("it uses an xz filter other than LZMA2")
	}
	dictionary := (2 | int(rest[2])&1) << (rest[2]/2 + 11)
	if dictionary > MaxXZDictionary {
		return 0, fmt.Errorf("it asks for a dictionary of %d MiB, over the limit of %d MiB", dictionary>>20, MaxXZDictionary>>20)
	}
	return dictionary, nil
}

// measureChunks adds up the LZMA2 chunks of a block. If they are cut short, packed is at least len(data).
func measureChunks(data []byte) (packed, unpacked int) {
	const endOfBlock, firstPacked, firstWithProperties = 0, 0x80, 0xc0
	field := func(at int) int { return int(binary.BigEndian.Uint16(data[at:])) + 1 }
	for packed+5 <= len(data) && unpacked <= MaxMiniDebugInfo {
		switch control := data[packed]; {
		case control == endOfBlock:
			return packed + 1, unpacked
		case control < firstPacked:
			unpacked += field(packed + 1)
			packed += 3 + field(packed+1)
		default:
			unpacked += int(control&0x1f)<<16 + field(packed+1)
			packed += 5 + field(packed+3)
			if control >= firstWithProperties {
				packed++
			}
		}
	}
	return len(data), unpacked
}

func checkHolds(data, check []byte) bool {
	switch len(check) {
	case crc32.Size:
		return crc32.ChecksumIEEE(data) == little.Uint32(check)
	case crc64.Size:
		return crc64.Checksum(data, crc64.MakeTable(crc64.ECMA)) == little.Uint64(check)
	case sha256.Size:
		return sha256.Sum256(data) == [sha256.Size]byte(check)
	}
	return true
}
