{{ include "hubside.controller" (dict "root" . "flags" (dict
  "api-auth" .Values.apiAuth
  "wake" .Values.wake
  "leaving" .Values.leaving)) }}
