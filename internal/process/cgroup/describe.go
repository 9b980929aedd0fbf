package cgroup

import "strings"

// Info is what a cgroup's path says. A field is empty where it does not apply.
type Info struct {
	Path, SystemdUnit, Container, PodUID string
}

// Describe reads the names that systemd, container runtimes and the kubelet give their cgroups. The innermost wins.
func Describe(path string) *Info {
	info := &Info{Path: path}
	for part := range strings.SplitSeq(path, "/") {
		stem := part
		if dot := strings.LastIndexByte(part, '.'); dot > 0 {
			stem = part[:dot]
			switch part[dot:] {
			case ".service", ".scope", ".socket", ".mount", ".swap":
				info.SystemdUnit = part
			}
		}
		// docker-ID.scope, cri-containerd-ID.scope and a bare ID; conmon only watches the container.
		last := stem[strings.LastIndexAny(stem, "-:")+1:]
		if id := part[strings.LastIndexByte(part, ':')+1:]; isContainerID(id) {
			info.Container = id
		} else if isContainerID(last) && !strings.Contains(stem, "conmon") {
			info.Container = last
		}
		if name, ok := strings.CutPrefix(part, "lxc.payload."); ok {
			info.Container = name
		}
		// podUID, or kubepods-CLASS-podUID.slice. Inside a cgroup namespace, the parts above it may be hidden.
		if pod := strings.LastIndex(stem, "pod"); pod == 0 || pod > 0 && strings.Contains(stem, "kubepods") {
			if uid := strings.ReplaceAll(stem[pod+len("pod"):], "_", "-"); isPodUID(uid) {
				info.PodUID = uid
			}
		}
	}
	return info
}

func isHex(s string) bool { return strings.Trim(s, "0123456789abcdef") == "" }

func isContainerID(s string) bool { return len(s) == 64 && isHex(s) }

// A static pod's UID has no dashes.
func isPodUID(s string) bool {
	digits := strings.ReplaceAll(s, "-", "")
	return len(digits) == 32 && isHex(digits)
}
