package secret

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// inEachEncoding runs a test for each way that editors save text. The function save writes a file in that way.
func inEachEncoding(t *testing.T, test func(t *testing.T, save func(contents string) (path string))) {
	for name, as := range map[string]encoding.Encoding{
		"UTF-8":             unicode.UTF8,
		"UTF-8 with a mark": unicode.UTF8BOM,
		"UTF-16LE":          unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":          unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		t.Run(name, func(t *testing.T) {
			test(t, func(contents string) string {
				path := filepath.Join(t.TempDir(), "file")
				encoded, err := as.NewEncoder().Bytes([]byte(contents))
				if err == nil {
					err = os.WriteFile(path, encoded, 0o600)
				}
				if err != nil {
					t.Fatal(err)
				}
				return path
			})
		})
	}
}

func TestTokenFileInAnyEncoding(t *testing.T) {
	inEachEncoding(t, func(t *testing.T, save func(string) string) {
		const token = "0123456789abcdef"
		got, err := Source{File: save(token + "\r\n")}.Read()
		if got != token || err != nil {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

func TestPEMFilesInAnyEncoding(t *testing.T) {
	private := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, private.Public(), private)
	if err != nil {
		t.Fatal(err)
	}
	key, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		t.Fatal(err)
	}
	inEachEncoding(t, func(t *testing.T, save func(string) string) {
		certificateFile := save(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))
		keyFile := save(string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
		if _, err := ReadKeyPair(certificateFile, keyFile); err != nil {
			t.Error(err)
		}
		if _, err := ReadCertificates(certificateFile); err != nil {
			t.Error(err)
		}
	})
}
