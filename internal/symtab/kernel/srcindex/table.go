package srcindex

import "encoding/binary"

// table is a list of strings: the 32-bit offset of each and of the end, and then their bytes.
type table string

func (t table) len() int { return uint32At(string(t), 0)/4 - 1 }

func (t table) at(i int) string { return string(t[uint32At(string(t), i):uint32At(string(t), i+1)]) }

func encodeTable(items []string) string {
	offset := 4 * (len(items) + 1)
	data := binary.LittleEndian.AppendUint32(nil, uint32(offset))
	for _, item := range items {
		offset += len(item)
		data = binary.LittleEndian.AppendUint32(data, uint32(offset))
	}
	for _, item := range items {
		data = append(data, item...)
	}
	return string(data)
}

func uint16At(data string, i int) int { return int(data[2*i]) | int(data[2*i+1])<<8 }

func uint32At(data string, i int) int { return uint16At(data, 2*i) | uint16At(data, 2*i+1)<<16 }

func appendUint16(data []byte, value int) []byte {
	return binary.LittleEndian.AppendUint16(data, uint16(value))
}
