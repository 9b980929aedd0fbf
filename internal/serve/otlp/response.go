package otlp

import "google.golang.org/protobuf/encoding/protowire"

// Rejected reads a response of success, which may still say that some profiles were not taken, and why.
// A response that cannot be read rejects none.
//
// The three fields are read here because pdata's decoder of responses, pprofileotlp, would link all of gRPC.
// test/otelcol checks this function against that package.
func Rejected(response []byte) (profiles uint64, why string) {
	const partialSuccess, rejectedProfiles, errorMessage = 1, 1, 2
	partial, _ := protowire.ConsumeBytes(findField(response, partialSuccess, protowire.BytesType))
	profiles, _ = protowire.ConsumeVarint(findField(partial, rejectedProfiles, protowire.VarintType))
	why, _ = protowire.ConsumeString(findField(partial, errorMessage, protowire.BytesType))
	return profiles, why
}

// findField returns the encoded value of a message's field, or nil.
func findField(message []byte, field protowire.Number, kind protowire.Type) []byte {
	for len(message) > 0 {
		number, itsKind, size := protowire.ConsumeField(message)
		if size < 0 {
			break
		}
		if number == field && itsKind == kind {
			_, _, tagSize := protowire.ConsumeTag(message)
			return message[tagSize:size]
		}
		message = message[size:]
	}
	return nil
}
