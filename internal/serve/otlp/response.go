package otlp

import (
	"net/http"

	"google.golang.org/protobuf/encoding/protowire"
)

// The fields of a response. They are read here because pdata's decoder, pprofileotlp, would link all of gRPC.
// test/otelcol checks them against that package.
const partialSuccess, rejectedProfiles, errorMessage = 1, 1, 2

// IsResponse reports whether some bytes are an export response. That of a full success is empty.
func IsResponse(response []byte) bool {
	return isMessage(response, protowire.BytesType) && isMessage(find(response, partialSuccess).bytes, protowire.VarintType, protowire.BytesType)
}

// isMessage reports whether a message is well formed, and its first fields are of some kinds. Later releases may add others.
func isMessage(message []byte, kinds ...protowire.Type) bool {
	for f := range fieldsOf(message) {
		if f.number == 0 || int(f.number) <= len(kinds) && f.kind != kinds[f.number-1] {
			return false
		}
	}
	return true
}

// Rejected reads a response of success, which may still say that some profiles were not taken, and why.
func Rejected(response []byte) (profiles uint64, why string) {
	partial := find(response, partialSuccess).bytes
	return find(partial, rejectedProfiles).varint, string(find(partial, errorMessage).bytes)
}

// FailureMessage returns the words of a failure over HTTP, whose body is a google.rpc.Status.
func FailureMessage(status []byte) string {
	const message = 2
	return string(find(status, message).bytes)
}

// MayRetry reports whether OTLP lets a client repeat a request that got an HTTP status.
func MayRetry(status int) bool {
	switch status {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return false
}
