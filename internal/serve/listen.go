package serve

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"syscall"

	"golang.org/x/net/netutil"
)

const maxConnections = 128

// Listen opens the port, with TLS unless that is nil.
func Listen(address *net.TCPAddr, secure *tls.Config) (net.Listener, error) {
	network := "tcp"
	if address.IP.To4() != nil {
		network = "tcp4" // or 0.0.0.0 would take IPv6 too
	}
	port, err := net.ListenTCP(network, address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is in use, perhaps by another kprof serve; choose another port with --listen", address)
	} else if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	listener := netutil.LimitListener(port, maxConnections)
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	return listener, nil
}
