{{ include "hubside.controller" (dict "root" . "flags" (dict
  "api-auth" .Values.apiAuth
  "wake" .Values.wake
  "watch-bindings" (toString .Values.watchBindings)
  "leave-hold" .Values.leaveHold
  "leaving" .Values.leaving)) }}
