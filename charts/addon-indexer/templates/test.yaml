{{ include "hubside.controllerTest" (dict "root" . "path" "/v1/addons") }}
