# Runs kprof serve on every node. Set the image and the receiver, and make the Secret first:
#   kubectl create secret generic kprof --from-file=token
# The namespace must allow privileged pods.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: kprof
  labels: {app.kubernetes.io/name: kprof}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: kprof}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kprof}
    spec:
      # Processes outside kprof's PID namespace have no names.
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - operator: Exists
      containers:
        - name: kprof
          image: kprof:latest
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --listen=:7071
            - --token-file=/etc/kprof/token
            - --label=host=$(NODE_NAME)
            - --pyroscope=http://pyroscope:4040
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          ports:
            - {name: http, containerPort: 7071}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            initialDelaySeconds: 30
            timeoutSeconds: 5
          resources:
            requests: {cpu: 20m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            # The default profiles forbid reading the /proc entries of other containers and of the host.
            appArmorProfile: {type: Unconfined}
            seLinuxOptions: {type: spc_t}
            capabilities:
              drop: [ALL]
              add:
                - BPF
                - PERFMON
                - SYSLOG
                - SYS_PTRACE
                - DAC_READ_SEARCH
                - CHECKPOINT_RESTORE
                - SYS_NICE
                - IPC_LOCK
                - SYS_RESOURCE # only for Linux 5.10
                - SYS_ADMIN # only where kernel.perf_event_paranoid is above 2, as on Debian and Ubuntu
          volumeMounts:
            - {name: secret, mountPath: /etc/kprof, readOnly: true}
            - {name: modules, mountPath: /lib/modules, readOnly: true}
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
      volumes:
        - name: secret
          secret: {secretName: kprof, defaultMode: 0400}
        - name: modules
          hostPath: {path: /lib/modules}
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
