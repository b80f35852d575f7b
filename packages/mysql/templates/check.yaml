apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Name }}-check
spec:
  backoffLimit: 0
  template:
    metadata:
      {{- include "job-metadata" . | nindent 6 }}
    spec:
      restartPolicy: Never
      {{- include "pod" . | nindent 6 }}
      containers:
        - name: check
          {{- include "container" . | nindent 10 }}
          command:
            - bash
            - -c
            - |
              set -euo pipefail
              base64 -d <<<"$OPTIONS" >/tmp/my.cnf
              mkdir /tmp/data
              mariadbd --defaults-file=/tmp/my.cnf --datadir=/tmp/data --log-error=/tmp/log --help --verbose \
                >/dev/null 2>/tmp/errors && exit
              cat /tmp/errors /tmp/log* 2>/dev/null | grep -v -e '\[Note\]' -e '\[Warning\]' -e 'plugin table' >&2
              exit 1
          env:
            # Encoded, as Kubernetes would expand $(NAME) in plain text.
            - {name: OPTIONS, value: {{ include "options" . | b64enc | quote }}}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          volumeMounts: [{name: tmp, mountPath: /tmp}]
      volumes: [{name: tmp, emptyDir: {}}]
