package otlp

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net/http"
	"testing"
)

func TestResponses(t *testing.T) {
	for response, want := range map[string]string{
		"":                            "true 0 ",
		"\x0a\x07\x08\x02\x12\x03old": "true 2 old",
		"\x18\x01":                    "true 0 ",
		"\x0a\x07\x08\x02":            "false 0 ",
		"\x0a\x01\x08":                "false 0 ",
		"\x08\x01":                    "false 0 ",
		"<html>":                      "false 0 ",
	} {
		count, why := Rejected([]byte(response))
		expect(t, fmt.Sprint(IsResponse([]byte(response)), " ", count, " ", why), want)
	}
}

func FuzzAnswers(f *testing.F) {
	retryInfo := appendField(appendField(nil, 1, []byte("any/google.rpc.RetryInfo")), 2, []byte("\x0a\x04\x08\x05\x10\x07"))
	f.Add(appendField(nil, 3, retryInfo), "8", "at%20100%25")
	f.Add([]byte("\x0a\x07\x08\x02\x12\x03old"), "0", "")
	f.Add(Frame([]byte("\x0a\x00")), "-1", "%")
	f.Fuzz(func(t *testing.T, body []byte, code, words string) {
		if _, why := Rejected(body); len(why) > len(body) || len(FailureMessage(body)) > len(body) {
			t.Error("there are more words than bytes")
		}
		if IsResponse(body) && !IsResponse(replaceField(body, partialSuccess, nil)) {
			t.Error("a response was taken apart wrongly")
		}
		if message, ok := Unframe(body); ok && !bytes.Equal(Frame(message), body) {
			t.Error("the message is not that of the frame")
		}
		trailer := http.Header{"Grpc-Status": {code}, "Grpc-Message": {words}, "Grpc-Status-Details-Bin": {base64.StdEncoding.EncodeToString(body)}}
		if status, ok := ReadStatus(nil, trailer); status.RetryDelay < 0 || ok && status.Code.String() == "" {
			t.Errorf("got %+v", status)
		}
	})
}
