package secret

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"strings"

	"github.com/kprof/kprof/internal/base/text"
)

// ReadKeyPair reads a PEM certificate, with any chain, and its PEM key.
func ReadKeyPair(certificateFile, keyFile string) (tls.Certificate, error) {
	certificate, err := readPEM(certificateFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := readPEM(keyFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(certificate, key)
}

// ReadCertificates reads a file of PEM certificates. It fails if the file has none.
func ReadCertificates(path string) (*x509.CertPool, error) {
	certificates, err := readPEM(path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(certificates) {
		return nil, fmt.Errorf("%s has no certificate; give a PEM file", path)
	}
	return pool, nil
}

func readPEM(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	lines, err := text.ReadLines(file)
	return []byte(strings.Join(lines, "\n")), err
}
