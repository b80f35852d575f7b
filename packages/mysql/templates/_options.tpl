{{/* The server's option file. Each value is quoted, so that it cannot become another option. */}}
{{- define "options" -}}
{{- $reserved := list "basedir" "bind_address" "datadir" "grant_tables" "init_file" "name_resolve" "networking" "pid_file" "port" "socket" "user" -}}
[mariadbd]
character_set_server = utf8mb4
{{- range $key, $value := .Params.config }}
{{- if not (regexMatch "^[a-z][a-z0-9_-]*$" $key) }}
{{- fail (printf "config: %q is not the name of a server option" $key) }}
{{- end }}
{{- if has (regexReplaceAll "^((loose|skip|enable|disable)_)+" (replace "-" "_" $key) "") $reserved }}
{{- fail (printf "config: %s is set by the package" $key) }}
{{- end }}
{{- if eq (toString $value) "" }}
{{ $key }}
{{- else }}
{{ $key }} = "{{ toString $value | replace "\\" "\\\\" | replace "\"" "\\\"" | replace "\n" "\\n" | replace "\r" "\\r" }}"
{{- end }}
{{- end }}
{{ end }}
