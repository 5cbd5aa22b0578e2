{{ include "hubside.controllerTest" (dict "root" .) }}
