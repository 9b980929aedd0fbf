package main

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/serve/export"
	"github.com/kprof/kprof/internal/serve/secret"
)

// exportFlags choose where serve sends its windows.
type exportFlags struct {
	pyroscope, otlp     receiverFlags
	otlpProtocol        string
	tenant, caFile, dir string
	clientKeys          keyPairFlags
	labels, pushLabels  []string
	keep                durationFlag
	keepMB              uint32
}

// receiverFlags are --NAME and --NAME-auth-file.
type receiverFlags struct {
	name, url string
	auth      secret.Source
	open      func(export.Endpoint, export.Labels) (export.Destination, error)
}

func (f *receiverFlags) register(flags *pflag.FlagSet, usage string) {
	f.auth.Variable = "KPROF_" + strings.ToUpper(f.name) + "_AUTH"
	flags.StringVar(&f.url, f.name, "", usage)
	flags.StringVar(&f.auth.File, f.name+"-auth-file", "",
		"`FILE` with 'Bearer TOKEN' or 'Basic USER:PASSWORD' (default: $"+f.auth.Variable+", if set)")
}

func (f *exportFlags) register(flags *pflag.FlagSet) {
	f.keep = durationFlag(24 * time.Hour)
	flags.StringVar(&f.dir, "dir", "", "keep a pprof file for each window in `DIR`")
	flags.Var(&f.keep, "keep", "delete files in --dir after this `TIME`, such as 12h or 7d")
	flags.Uint32Var(&f.keepMB, "keep-mb", 2000, "delete the oldest files in --dir beyond `N` megabytes")
	f.pyroscope = receiverFlags{name: "pyroscope", open: export.NewPyroscope}
	f.pyroscope.register(flags, "push to the Pyroscope at `URL`")
	f.otlp = receiverFlags{name: "otlp"}
	f.otlp.register(flags, "push to the OpenTelemetry collector or Parca at `URL`")
	flags.StringVar(&f.otlpProtocol, "otlp-protocol", "auto", "speak OTLP over this `PROTOCOL`: http/protobuf, grpc, or auto for the one that the receiver takes")
	flags.StringVar(&f.tenant, "tenant", "", "push with this `ID` as X-Scope-OrgID")
	flags.StringVar(&f.caFile, "ca-file", "", "trust the PEM certificates in `FILE` when pushing, in place of the system's")
	f.clientKeys.register(flags, "client", "push")
	flags.StringArrayVar(&f.labels, "label", nil, "add `NAME=VALUE` to every profile; repeatable (default service_name=kprof and host=HOSTNAME)")
	flags.StringSliceVar(&f.pushLabels, "push-labels", export.UsualLabels, "push these `LABELS` of samples; thread and cgroup may be added")
}

func (f *exportFlags) hasDestination() bool { return cmp.Or(f.dir, f.pyroscope.url, f.otlp.url) != "" }

// checkUse refuses a flag that would have no effect, which is likely a mistake.
func (f *exportFlags) checkUse(flags *pflag.FlagSet) error {
	for _, group := range []struct{ needs, value, dependents string }{
		{"--dir", f.dir, "keep keep-mb"},
		{"--pyroscope", f.pyroscope.url, "pyroscope-auth-file"},
		{"--otlp", f.otlp.url, "otlp-auth-file otlp-protocol"},
		{"--pyroscope or --otlp", f.pyroscope.url + f.otlp.url, "tenant ca-file client-cert client-key"},
	} {
		for name := range strings.FieldsSeq(group.dependents) {
			if flags.Changed(name) && group.value == "" {
				return usageErrorf("--%s does nothing without %s; add that", name, group.needs)
			}
		}
	}
	for _, name := range []string{"dir", "pyroscope", "otlp", "token-file", "pyroscope-auth-file", "otlp-auth-file"} {
		if flag := flags.Lookup(name); flag.Changed && flag.Value.String() == "" {
			return usageErrorf("--%s is empty; give it a value or leave it out", name)
		}
	}
	if f.keepMB == 0 {
		return usageErrorf("--keep-mb must be at least 1")
	} else if text.Printable(f.tenant) != f.tenant {
		return usageErrorf("--tenant must be one line of plain text")
	}
	return nil
}

// chooseProtocol takes the values of OpenTelemetry's own setting, http for short, and the schemes grpc and grpcs.
func (f *exportFlags) chooseProtocol() error {
	if strings.HasPrefix(f.otlp.url, "grpc://") || strings.HasPrefix(f.otlp.url, "grpcs://") {
		if f.otlpProtocol != "auto" && f.otlpProtocol != "grpc" {
			return usageErrorf("the URL of --otlp asks for gRPC; leave out --otlp-protocol, or start the URL with http:// or https://")
		}
		f.otlp.url, f.otlpProtocol = "http"+strings.TrimPrefix(f.otlp.url, "grpc"), "grpc"
	}
	switch f.otlpProtocol {
	case "auto":
		f.otlp.open = export.NewCollector
	case "grpc":
		f.otlp.open = export.NewGRPCCollector
	case "http/protobuf", "http":
		f.otlp.open = export.NewHTTPCollector
	default:
		return usageErrorf("--otlp-protocol %q is not one that kprof speaks; give http/protobuf, grpc or auto", f.otlpProtocol)
	}
	return nil
}

func (f *exportFlags) receivers(con *console, flags *pflag.FlagSet) (labels export.Labels, destinations []export.Destination, err error) {
	if err := f.checkUse(flags); err != nil {
		return labels, nil, err
	}
	if err := f.chooseProtocol(); err != nil {
		return labels, nil, err
	}
	host, _ := os.Hostname()
	if labels, err = export.ParseLabels(cmp.Or(host, "unknown"), f.labels, f.pushLabels); err != nil {
		return labels, nil, usageError{err}
	}
	if len(labels.LeftOut) > 0 && cmp.Or(f.pyroscope.url, f.otlp.url) != "" {
		con.warnf("pushed samples have no room for the labels %s; give fewer --label flags, or choose with --push-labels", strings.Join(labels.LeftOut, ", "))
	}
	secure, err := f.clientTLS()
	if err != nil {
		return labels, nil, err
	}
	for _, receiver := range []receiverFlags{f.pyroscope, f.otlp} {
		if receiver.url == "" {
			continue
		}
		address, err := export.ParseURL(receiver.url)
		if err != nil {
			return labels, nil, usageErrorf("--%s: %w", receiver.name, err)
		}
		endpoint := export.Endpoint{URL: address, Auth: receiver.auth, Tenant: f.tenant, TLS: secure}
		destination, err := receiver.open(endpoint, labels)
		if err != nil {
			return labels, nil, fmt.Errorf("--%s-auth-file: %w", receiver.name, err)
		}
		if endpoint.ExposesCredentials() {
			con.warnf("the credentials for --%s will cross the network unencrypted; use https://", receiver.name)
		}
		destinations = append(destinations, destination)
	}
	return labels, destinations, nil
}

func (f *exportFlags) clientTLS() (*tls.Config, error) {
	config := &tls.Config{}
	if f.caFile != "" {
		authorities, err := secret.ReadCertificates(f.caFile)
		if err != nil {
			return nil, fmt.Errorf("--ca-file: %w", err)
		}
		config.RootCAs = authorities
	}
	load, err := f.clientKeys.loader()
	if load != nil {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return load() }
	}
	return config, err
}

func (f *exportFlags) withFolder(con *console, destinations []export.Destination) ([]export.Destination, error) {
	if f.dir == "" {
		return destinations, nil
	}
	folder, err := export.NewFolder(f.dir, export.Retention{Age: time.Duration(f.keep), Bytes: int64(f.keepMB) * 1e6}, con.warnf)
	return append(destinations, folder), err
}
