package otlp

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// GRPCPath is the method that takes profiles over gRPC.
const GRPCPath = "/opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export"

// A gRPC message follows a byte that says whether it is compressed, and four of length.
const prefixSize = 5

// Frame returns the body of a gRPC call with one uncompressed message.
func Frame(message []byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
}

// Unframe undoes Frame, and returns false for any other body.
func Unframe(body []byte) (message []byte, ok bool) {
	if len(body) < prefixSize || body[0] != 0 || int(binary.BigEndian.Uint32(body[1:])) != len(body)-prefixSize {
		return nil, false
	}
	return body[prefixSize:], true
}

// Code is a gRPC status code.
type Code uint32

// The codes that kprof treats apart.
const (
	CodeOK                Code = 0
	codeCancelled         Code = 1
	codeDeadlineExceeded  Code = 4
	CodePermissionDenied  Code = 7
	codeResourceExhausted Code = 8
	codeAborted           Code = 10
	codeOutOfRange        Code = 11
	CodeUnimplemented     Code = 12
	codeUnavailable       Code = 14
	codeDataLoss          Code = 15
	CodeUnauthenticated   Code = 16
)

func (c Code) String() string {
	names := strings.Fields(`OK CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND ALREADY_EXISTS PERMISSION_DENIED
		RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED OUT_OF_RANGE UNIMPLEMENTED INTERNAL UNAVAILABLE DATA_LOSS UNAUTHENTICATED`)
	if int(c) < len(names) {
		return names[c]
	}
	return fmt.Sprint("code ", uint32(c))
}

// Status is how a gRPC call ended.
type Status struct {
	Code    Code
	Message string
	// HasRetryInfo says that the server can recover, after RetryDelay.
	HasRetryInfo bool
	RetryDelay   time.Duration
}

// ReadStatus finds a call's status in its trailer, or in the header of a call that failed at once. It returns false if there is none.
func ReadStatus(header, trailer http.Header) (Status, bool) {
	fields := trailer
	if fields.Get("Grpc-Status") == "" {
		fields = header
	}
	code, err := strconv.ParseUint(fields.Get("Grpc-Status"), 10, 32)
	if err != nil {
		return Status{}, false
	}
	status := Status{Code: Code(code), Message: fields.Get("Grpc-Message")}
	if unescaped, err := url.PathUnescape(status.Message); err == nil {
		status.Message = unescaped
	}
	details, _ := base64.RawStdEncoding.DecodeString(strings.TrimRight(fields.Get("Grpc-Status-Details-Bin"), "="))
	status.RetryDelay, status.HasRetryInfo = readRetryInfo(details)
	return status, true
}

// readRetryInfo looks among the details of a google.rpc.Status.
func readRetryInfo(status []byte) (delay time.Duration, found bool) {
	const details, typeURL, value, retryDelay, seconds, nanos = 3, 1, 2, 1, 1, 2
	for f := range fieldsOf(status) {
		if f.number != details || f.kind != protowire.BytesType || !strings.HasSuffix(string(find(f.bytes, typeURL).bytes), "/google.rpc.RetryInfo") {
			continue
		}
		duration := find(find(f.bytes, value).bytes, retryDelay).bytes
		bounded := func(number protowire.Number) time.Duration {
			return min(max(time.Duration(find(duration, number).varint), 0), math.MaxInt32)
		}
		return bounded(seconds)*time.Second + bounded(nanos), true
	}
	return 0, false
}

// MayRetry reports whether OTLP lets a client repeat the call.
func (s Status) MayRetry() bool {
	switch s.Code {
	case codeCancelled, codeDeadlineExceeded, codeAborted, codeOutOfRange, codeUnavailable, codeDataLoss:
		return true
	}
	return s.Code == codeResourceExhausted && s.HasRetryInfo
}
