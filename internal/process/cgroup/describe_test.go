package cgroup

import (
	"strings"
	"testing"
)

func TestDescribe(t *testing.T) {
	const uid = "3f2c9a10-77b4-4e0d-9c55-0a1b2c3d4e5f"
	id, static := strings.Repeat("0123456789abcdef", 4), strings.Repeat("ab12", 8)
	fill := strings.NewReplacer("POD_UID", strings.ReplaceAll(uid, "-", "_"), "PODUID", uid, "STATIC", static, "ID", id)
	for _, c := range []struct{ path, unit, container, pod string }{
		{"", "", "", ""},
		{"/", "", "", ""},
		{"/init.scope", "init.scope", "", ""},
		{"/system.slice", "", "", ""},
		{"/system.slice/nginx.service", "nginx.service", "", ""},
		{"/system.slice/systemd-udevd.service/udev", "systemd-udevd.service", "", ""},
		{"/system.slice/boot-efi.mount", "boot-efi.mount", "", ""},
		{"/system.slice/system-getty.slice/getty@tty1.service", "getty@tty1.service", "", ""},
		{"/user.slice/user-1000.slice/user@1000.service/app.slice/dbus.service", "dbus.service", "", ""},
		{"/system.slice/docker-ID.scope", "docker-ID.scope", id, ""},
		{"/docker/ID", "", id, ""},
		{"/system.slice/docker-ID.scope/system.slice/cron.service", "cron.service", id, ""},
		{"/machine.slice/libpod-ID.scope/container", "libpod-ID.scope", id, ""},
		{"/machine.slice/libpod-conmon-ID.scope", "libpod-conmon-ID.scope", "", ""},
		{"/system.slice/web.service/libpod-payload-ID", "web.service", id, ""},
		{"/lxc.payload.web.example/init.scope", "init.scope", "web.example", ""},
		{"/lxc.monitor.web", "", "", ""},
		{"/kubepods/burstable/podPODUID/ID", "", id, uid},
		{"/kubepods/podSTATIC/ID", "", id, static},
		{"/kubepods.slice/kubepods-podPOD_UID.slice/crio-ID.scope", "crio-ID.scope", id, uid},
		{"/kubepods.slice/kubepods-podPOD_UID.slice/crio-conmon-ID.scope", "crio-conmon-ID.scope", "", uid},
		{"/kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-podPOD_UID.slice/cri-containerd-ID.scope", "cri-containerd-ID.scope", id, uid},
		{"/system.slice/containerd.service/kubepods-burstable-podPOD_UID.slice:cri-containerd:ID", "containerd.service", id, uid},
		{"/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-podPOD_UID.slice/cri-containerd-ID.scope", "cri-containerd-ID.scope", id, uid},
		// Seen from inside another pod's cgroup namespace.
		{"/../../kubepods-burstable-podPOD_UID.slice/cri-containerd-ID.scope", "cri-containerd-ID.scope", id, uid},
		{"/../../podPODUID/ID", "", id, uid},
		{"/tripodPODUID", "", "", ""},
		{"/docker/ID0", "", "", ""},
	} {
		path := fill.Replace(c.path)
		if got, want := *Describe(path), (Info{path, fill.Replace(c.unit), c.container, c.pod}); got != want {
			t.Errorf("%s:\n got %+v\nwant %+v", c.path, got, want)
		}
	}
}
