{{ include "hubside.controller" (dict "root" . "flags" (dict
  "api-auth" .Values.apiAuth
  "wake" .Values.wake
  "watch-bindings" (.Values.watchBindings | default nil)
  "leaving" .Values.leaving)) }}
